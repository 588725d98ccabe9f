package keyedheap

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestFirstIsTheLeastValue applies the same random puts and deletes to a Map and to
// a plain map, and compares them after each.
func TestFirstIsTheLeastValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	queue := New[int](cmp.Compare[int])
	plain := map[int]int{}

	for range 5000 {
		key := random.IntN(12)
		if random.IntN(2) == 0 {
			queue.Delete(key)
			delete(plain, key)
		} else {
			value := random.IntN(100)
			queue.Put(key, value)
			plain[key] = value
		}

		got, ok := queue.First()
		if ok != (len(plain) > 0) {
			t.Fatalf("First() = %d, %v, but the values are %v", got, ok, plain)
		}
		if !ok {
			continue
		}
		if want := slices.Min(slices.Collect(maps.Values(plain))); got != want {
			t.Fatalf("First() = %d, want %d; the values are %v", got, want, plain)
		}
	}
}
