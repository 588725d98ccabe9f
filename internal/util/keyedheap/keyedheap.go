// Package keyedheap is a map that also knows its first value.
package keyedheap

import (
	"container/heap"
)

// Map holds one value per key and finds the first in constant time.
type Map[K comparable, V any] struct {
	h entries[K, V]
}

// New returns an empty Map in the order of compare, which should break every
// tie if results are to be repeatable.
func New[K comparable, V any](compare func(a, b V) int) *Map[K, V] {
	return &Map[K, V]{entries[K, V]{compare: compare, index: map[K]int{}}}
}

// Put adds or replaces the key's value.
func (m *Map[K, V]) Put(key K, value V) {
	if i, ok := m.h.index[key]; ok {
		m.h.list[i].value = value
		heap.Fix(&m.h, i)
		return
	}
	heap.Push(&m.h, entry[K, V]{key, value})
}

// Has reports whether the key has a value.
func (m *Map[K, V]) Has(key K) bool {
	_, ok := m.h.index[key]
	return ok
}

// Delete removes the key's value, if it has one.
func (m *Map[K, V]) Delete(key K) {
	if i, ok := m.h.index[key]; ok {
		heap.Remove(&m.h, i)
	}
}

// First returns the value that sorts first. A nil Map is empty.
func (m *Map[K, V]) First() (value V, ok bool) {
	if m == nil || len(m.h.list) == 0 {
		return value, false
	}
	return m.h.list[0].value, true
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// entries is a heap.Interface that keeps track of where each key is.
type entries[K comparable, V any] struct {
	compare func(a, b V) int
	list    []entry[K, V]
	index   map[K]int
}

func (h *entries[K, V]) Len() int { return len(h.list) }

func (h *entries[K, V]) Less(i, j int) bool { return h.compare(h.list[i].value, h.list[j].value) < 0 }

func (h *entries[K, V]) Swap(i, j int) {
	h.list[i], h.list[j] = h.list[j], h.list[i]
	h.index[h.list[i].key], h.index[h.list[j].key] = i, j
}

func (h *entries[K, V]) Push(x any) {
	e := x.(entry[K, V])
	h.index[e.key] = len(h.list)
	h.list = append(h.list, e)
}

func (h *entries[K, V]) Pop() any {
	last := len(h.list) - 1
	delete(h.index, h.list[last].key)
	h.list[last] = entry[K, V]{}
	h.list = h.list[:last]
	return nil
}
