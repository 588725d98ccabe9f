package packedmap

import (
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/pkg/events"
)

// TestBehavesLikeAPlainMap applies the same random operations to a Map and to a
// plain map. The values are events.Data, for its many nested types.
func TestBehavesLikeAPlainMap(t *testing.T) {
	const (
		opPut = iota
		opDelete
		opChange
		opPack
		opCompare
		opCount
	)
	randomUTCTime := func(at *time.Time, c randfill.Continue) {
		*at = time.Unix(c.Int63n(1<<33), c.Int63n(1e9)).UTC()
	}
	filler := randfill.NewWithSeed(1).NilChance(0.4).NumElements(0, 2).Funcs(randomUTCTime)
	random := rand.New(rand.NewPCG(1, 1))

	packed := New[events.Data]()
	plain := map[string]events.Data{}
	for range 3000 {
		key := strconv.Itoa(random.IntN(20))
		switch random.IntN(opCount) {
		case opPut:
			var value events.Data
			filler.Fill(&value)
			plain[key] = value
			packed.Put(key, &value)
		case opDelete:
			delete(plain, key)
			packed.Delete(key)
		case opChange:
			if value := packed.Get(key); value != nil {
				value.Revision++
				changed := plain[key]
				changed.Revision++
				plain[key] = changed
			}
		case opPack:
			packed.Pack(random.IntN(3))
		case opCompare:
			got := packed.Peek(key)
			want, known := plain[key]
			if (got != nil) != known {
				t.Fatalf("key %s: found is %v, want %v", key, got != nil, known)
			}
			if known && !reflect.DeepEqual(*got, want) {
				t.Fatalf("key %s: got %+v, want %+v", key, *got, want)
			}
		}

		gotKeys := slices.Sorted(packed.Keys())
		wantKeys := slices.Sorted(maps.Keys(plain))
		if !slices.Equal(gotKeys, wantKeys) {
			t.Fatalf("got keys %v, want %v", gotKeys, wantKeys)
		}
	}
}

type node struct{ Name string }

func sortedNames(nodes iter.Seq[*node]) []string {
	var names []string
	for n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

func TestCopyDoesNotSeeLaterChanges(t *testing.T) {
	nodes := New[node]()
	nodes.Put("1", &node{Name: "gpu-1"})
	nodes.Put("2", &node{Name: "cpu-2"})

	copied := nodes.Copy()
	nodes.Delete("1")
	nodes.Get("2").Name = "gpu-2"

	if got := sortedNames(copied); !slices.Equal(got, []string{"cpu-2", "gpu-1"}) {
		t.Errorf("the copy holds %v", got)
	}
}

func TestMayContainSeesTheLatestValues(t *testing.T) {
	nodes := New[node]()
	nodes.Put("1", &node{Name: "gpu-1"})
	nodes.Put("2", &node{Name: "cpu-2"})
	nodes.Pack(0)

	nodes.Delete("1")
	nodes.Get("2").Name = "gpu-2"
	if got := sortedNames(nodes.MayContain("gpu")); !slices.Equal(got, []string{"gpu-2"}) {
		t.Errorf("before the change is packed, a search for the new name finds %v", got)
	}

	nodes.Pack(0)
	if got := sortedNames(nodes.MayContain("cpu")); got != nil {
		t.Errorf("after the change is packed, a search for the old name finds %v", got)
	}
}
