// Package packedmap is a map for many large values of which few are in use at a time.
//
// Values at rest are packed into strings, which take a quarter of the memory
// and which the garbage collector need not look into.
package packedmap

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Map holds one *T for each key. It is not safe for concurrent use.
//
// T may be built of booleans, numbers, strings, times in UTC, pointers, slices,
// maps of strings to strings or floats, and structs with exported fields.
type Map[T any] struct {
	codec codec
	// packed has every key. Its value is out of date while the key is in inUse.
	packed map[string]string
	inUse  map[string]*T
	buf    []byte
}

// New panics if T cannot be packed.
func New[T any]() *Map[T] {
	return &Map[T]{codec: codecOf(reflect.TypeFor[T]()), packed: map[string]string{}, inUse: map[string]*T{}}
}

// Get returns nil for an unknown key. A change to the value is kept if it is
// made before the next Tidy.
func (s *Map[T]) Get(key string) *T {
	if value := s.inUse[key]; value != nil {
		return value
	}
	packed, ok := s.packed[key]
	if !ok {
		return nil
	}
	s.inUse[key] = s.unpack(packed)
	return s.inUse[key]
}

// Put adds or replaces a key's value.
func (s *Map[T]) Put(key string, value *T) {
	if s.inUse[key] == nil {
		if _, known := s.packed[key]; !known {
			s.packed[key] = ""
		}
	}
	s.inUse[key] = value
}

// Delete removes a key, if it is there.
func (s *Map[T]) Delete(key string) {
	delete(s.packed, key)
	delete(s.inUse, key)
}

// Pack packs the values in use, if there are more than limit of them.
func (s *Map[T]) Pack(limit int) {
	if len(s.inUse) <= limit {
		return
	}
	for key, value := range s.inUse {
		// The key shares the value's memory, and so keeps no older value alive.
		s.buf = s.codec.pack(append(s.buf[:0], key...), reflect.ValueOf(value).Elem())
		both := string(s.buf)
		s.packed[both[:len(key)]] = both[len(key):]
	}
	if clear(s.inUse); len(s.buf) > 1<<16 {
		s.buf = nil
	}
}

// Keys yields the keys in no order.
func (s *Map[T]) Keys() iter.Seq[string] { return maps.Keys(s.packed) }

// Peek is Get for a walk through many values: it leaves them packed, and so a
// change to one may be lost.
func (s *Map[T]) Peek(key string) *T {
	if value := s.inUse[key]; value != nil {
		return value
	}
	if packed, ok := s.packed[key]; ok {
		return s.unpack(packed)
	}
	return nil
}

// All yields the values in no order, as Peek gives them.
func (s *Map[T]) All() iter.Seq[*T] { return s.MayContain("") }

// MayContain yields at least the values that hold a text in some string. It is
// many times faster than a look at each.
func (s *Map[T]) MayContain(text string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for key, packed := range s.packed {
			if (s.inUse[key] != nil || strings.Contains(packed, text)) && !yield(s.Peek(key)) {
				return
			}
		}
	}
}

// Copy tidies, and returns the values as they are now. They can be read later
// and from any goroutine.
func (s *Map[T]) Copy() iter.Seq[*T] {
	s.Pack(0)
	all := slices.AppendSeq(make([]string, 0, len(s.packed)), maps.Values(s.packed))
	return func(yield func(*T) bool) {
		for _, packed := range all {
			if !yield(s.unpack(packed)) {
				return
			}
		}
	}
}

func (s *Map[T]) unpack(packed string) *T {
	value := new(T)
	s.codec.unpack(packed, reflect.ValueOf(value).Elem())
	return value
}
