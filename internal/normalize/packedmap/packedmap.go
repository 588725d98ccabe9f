// Package packedmap is a map for many large values of which few are in use at a
// time, such as the watcher's pods and tasks.
//
// A value that is not in use is packed into one string. That takes a quarter of the
// memory, and holds no pointers for the garbage collector to follow. [Map.Get]
// unpacks a value, and it stays unpacked until the map's owner calls [Map.Pack].
// This file has the map, codec.go packs a type by reflection, and primitives.go
// packs single strings and numbers.
//
// This is a measured optimization. `make bench BENCH=Largest` gives the watcher's
// peak memory with 150,000 pods and 5,000 nodes, and docs/performance.md has the
// target and the current figure, which rests on this package. Run that benchmark
// before and after changing this package, or replacing it with a plain map.
package packedmap

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxKeptBufferBytes is the largest packing buffer that is kept for reuse, so that
// one huge value does not hold on to its memory.
const maxKeptBufferBytes = 64 << 10

// Map holds one *T for each key. It is not safe for concurrent use.
//
// T may be built of bool, int, int64, uint64, float64, string, time.Time in UTC,
// map[string]string, map[string]float64, pointers, slices of anything but pointers,
// and structs whose fields are all exported or embedded.
type Map[T any] struct {
	codec codec
	// packed has every key. Its value is out of date while the key is also in unpacked.
	packed map[string]string
	// unpacked has the values that are in use.
	unpacked map[string]*T
	buffer   []byte
}

// New returns an empty map. It panics if T cannot be packed.
func New[T any]() *Map[T] {
	return &Map[T]{
		codec:    codecFor(reflect.TypeFor[T]()),
		packed:   map[string]string{},
		unpacked: map[string]*T{},
	}
}

// Get returns a key's value, or nil for an unknown key. The caller may change the
// value until the next call of Pack or Copy; a later change can be lost.
func (m *Map[T]) Get(key string) *T {
	if value := m.unpacked[key]; value != nil {
		return value
	}
	packed, ok := m.packed[key]
	if !ok {
		return nil
	}

	value := m.unpack(packed)
	m.unpacked[key] = value
	return value
}

// Peek is Get for reading many values. It leaves a packed value packed and returns
// a copy, so a change to the result can be lost.
func (m *Map[T]) Peek(key string) *T {
	if value := m.unpacked[key]; value != nil {
		return value
	}
	if packed, ok := m.packed[key]; ok {
		return m.unpack(packed)
	}
	return nil
}

// Put adds or replaces a key's value.
func (m *Map[T]) Put(key string, value *T) {
	// A key in use is known to be in packed, which spares a lookup in the larger map.
	if m.unpacked[key] == nil {
		if _, known := m.packed[key]; !known {
			m.packed[key] = "" // Pack will fill it in.
		}
	}
	m.unpacked[key] = value
}

// Delete removes a key, if it is there.
func (m *Map[T]) Delete(key string) {
	delete(m.packed, key)
	delete(m.unpacked, key)
}

// Pack packs all the values in use, if there are more than limit of them.
func (m *Map[T]) Pack(limit int) {
	if len(m.unpacked) <= limit {
		return
	}

	for key, value := range m.unpacked {
		// Store the key and the value in one string. The caller's key may be a slice of
		// an older packed value, and would keep all of that alive.
		m.buffer = append(m.buffer[:0], key...)
		m.buffer = m.codec.pack(m.buffer, reflect.ValueOf(value).Elem())
		entry := string(m.buffer)
		m.packed[entry[:len(key)]] = entry[len(key):]
	}
	clear(m.unpacked)

	if len(m.buffer) > maxKeptBufferBytes {
		m.buffer = nil
	}
}

// Keys yields the keys in no particular order.
func (m *Map[T]) Keys() iter.Seq[string] {
	return maps.Keys(m.packed)
}

// All yields the values in no particular order, as Peek gives them.
func (m *Map[T]) All() iter.Seq[*T] {
	return m.MayContain("")
}

// MayContain yields every value that has text in one of its strings, and possibly
// others, which the caller must filter out. It searches the packed bytes, which is
// many times faster than unpacking each value.
func (m *Map[T]) MayContain(text string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for key, packed := range m.packed {
			// The packed form of a value in use is out of date, and cannot rule it out.
			isCandidate := m.unpacked[key] != nil || strings.Contains(packed, text)
			if isCandidate && !yield(m.Peek(key)) {
				return
			}
		}
	}
}

// Copy packs every value, and returns the values as they are now. The result can be
// read later and from any goroutine, because packed strings never change.
func (m *Map[T]) Copy() iter.Seq[*T] {
	m.Pack(0)
	snapshot := slices.AppendSeq(make([]string, 0, len(m.packed)), maps.Values(m.packed))

	return func(yield func(*T) bool) {
		for _, packed := range snapshot {
			if !yield(m.unpack(packed)) {
				return
			}
		}
	}
}

func (m *Map[T]) unpack(packed string) *T {
	value := new(T)
	m.codec.unpack(packed, reflect.ValueOf(value).Elem())
	return value
}
