package packedmap

import (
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

func TestAShelfBehavesAsAMap(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0.4).NumElements(0, 2).Funcs(func(at *time.Time, c randfill.Continue) {
		*at = time.Unix(c.Int63n(1<<33), c.Int63n(1e9)).UTC()
	})
	random := rand.New(rand.NewPCG(1, 1))
	shelf, model := New[events.Data](), map[string]events.Data{}
	for range 3000 {
		switch key := strconv.Itoa(random.IntN(20)); random.IntN(5) {
		case 0:
			var value events.Data
			fill.Fill(&value)
			model[key] = value
			shelf.Put(key, &value)
		case 1:
			delete(model, key)
			shelf.Delete(key)
		case 2:
			if value := shelf.Get(key); value != nil {
				value.Revision++
				changed := model[key]
				changed.Revision++
				model[key] = changed
			}
		case 3:
			shelf.Pack(random.IntN(3))
		default:
			want, known := model[key]
			if got := shelf.Peek(key); (got != nil) != known || known && !reflect.DeepEqual(*got, want) {
				t.Fatalf("%s is %+v, want %+v", key, got, want)
			}
		}
		if got, want := slices.Sorted(shelf.Keys()), slices.Sorted(maps.Keys(model)); !slices.Equal(got, want) {
			t.Fatalf("keys %v, want %v", got, want)
		}
	}
}

type named struct{ Name string }

func names(values func(func(*named) bool)) (found []string) {
	for value := range values {
		found = append(found, value.Name)
	}
	slices.Sort(found)
	return found
}

func TestACopyStaysAsItWas(t *testing.T) {
	shelf := New[named]()
	shelf.Put("1", &named{"gpu-1"})
	shelf.Put("2", &named{"cpu-2"})
	copied := shelf.Copy()
	shelf.Delete("1")
	shelf.Get("2").Name = "gpu-2"
	if got := names(copied); !slices.Equal(got, []string{"cpu-2", "gpu-1"}) {
		t.Errorf("the copy holds %v", got)
	}
	if got := names(shelf.MayContain("gpu")); !slices.Equal(got, []string{"gpu-2"}) {
		t.Errorf("before it is packed, found %v", got)
	}
	shelf.Pack(0)
	if got := names(shelf.MayContain("cpu")); got != nil {
		t.Errorf("after it is packed, found %v", got)
	}
}
