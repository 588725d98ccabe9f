// Package keyedheap is a priority queue whose values can be replaced and removed by
// key. It suits timers: the key says what a timer is for, setting it again moves it,
// and the first value is the next timer to fire.
package keyedheap

import "container/heap"

// Map holds one value for each key. First takes constant time, and Put and Delete
// logarithmic time. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	heap indexedHeap[K, V]
}

// New returns an empty Map that orders its values by compare. If compare leaves
// ties, which of the tied values is first depends on the order of earlier calls.
func New[K comparable, V any](compare func(a, b V) int) *Map[K, V] {
	return &Map[K, V]{
		heap: indexedHeap[K, V]{compare: compare, indexOf: map[K]int{}},
	}
}

// Put adds or replaces the key's value.
func (m *Map[K, V]) Put(key K, value V) {
	if i, ok := m.heap.indexOf[key]; ok {
		m.heap.entries[i].value = value
		heap.Fix(&m.heap, i)
		return
	}
	heap.Push(&m.heap, entry[K, V]{key: key, value: value})
}

// Has reports whether the key has a value.
func (m *Map[K, V]) Has(key K) bool {
	_, ok := m.heap.indexOf[key]
	return ok
}

// Delete removes the key's value, if it has one.
func (m *Map[K, V]) Delete(key K) {
	if i, ok := m.heap.indexOf[key]; ok {
		heap.Remove(&m.heap, i)
	}
}

// First returns the value that sorts first, without removing it. It returns the zero
// value and false if the Map is empty or nil.
func (m *Map[K, V]) First() (V, bool) {
	if m == nil || len(m.heap.entries) == 0 {
		var zero V
		return zero, false
	}
	return m.heap.entries[0].value, true
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// indexedHeap is a heap.Interface that keeps track of where each key is.
type indexedHeap[K comparable, V any] struct {
	compare func(a, b V) int
	entries []entry[K, V]
	// indexOf gives each key's index in entries.
	indexOf map[K]int
}

func (h *indexedHeap[K, V]) Len() int {
	return len(h.entries)
}

func (h *indexedHeap[K, V]) Less(i, j int) bool {
	return h.compare(h.entries[i].value, h.entries[j].value) < 0
}

func (h *indexedHeap[K, V]) Swap(i, j int) {
	h.entries[i], h.entries[j] = h.entries[j], h.entries[i]
	h.indexOf[h.entries[i].key] = i
	h.indexOf[h.entries[j].key] = j
}

func (h *indexedHeap[K, V]) Push(item any) {
	added := item.(entry[K, V])
	h.indexOf[added.key] = len(h.entries)
	h.entries = append(h.entries, added)
}

// Pop removes the last entry. It returns nil rather than the entry, which no caller
// wants and which would cost an allocation.
func (h *indexedHeap[K, V]) Pop() any {
	last := len(h.entries) - 1
	delete(h.indexOf, h.entries[last].key)
	h.entries[last] = entry[K, V]{} // Let the garbage collector have what it points to.
	h.entries = h.entries[:last]
	return nil
}
