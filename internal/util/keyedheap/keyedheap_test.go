package keyedheap

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFirstIsTheLeastOfAPlainMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	m, plain := New[int](cmp.Compare[int]), map[int]int{}
	for range 5000 {
		if key := rng.IntN(12); rng.IntN(2) == 0 {
			m.Delete(key)
			delete(plain, key)
		} else {
			plain[key] = rng.IntN(100)
			m.Put(key, plain[key])
		}
		got, ok := m.First()
		if ok != (len(plain) > 0) || ok && got != slices.Min(slices.Collect(maps.Values(plain))) {
			t.Fatalf("First() = %d, %v with %v", got, ok, plain)
		}
	}
}
