package packedmap

import (
	"math"
	"reflect"
	"testing"
	"time"

	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/pkg/events"
)

// FuzzPack requires that any value comes back from its packed form unchanged. The fuzzer chooses the value's shape,
// and the text and the numbers that fill about half of its fields.
func FuzzPack(f *testing.F) {
	f.Add([]byte{}, "", int64(0), 0.0)
	f.Add([]byte("any bytes give some shape"), "\x80\x00\xff", int64(-1<<63), 1e-300)
	f.Add([]byte{1, 2, 3, 4, 5, 6, 7, 8}, "gpu-1", int64(1<<63-1), -0.5)

	f.Fuzz(func(t *testing.T, shape []byte, text string, integer int64, float float64) {
		if math.IsNaN(float) {
			return // It would not equal itself.
		}
		filler := randfill.NewFromGoFuzz(shape).NilChance(0.4).NumElements(0, 2).Funcs(
			sometimes(text),
			sometimes(int(integer)),
			sometimes(integer),
			sometimes(uint64(integer)),
			sometimes(float),
			sometimes(time.UnixMicro(integer).UTC()),
		)
		var want events.Data
		filler.Fill(&want)

		values := New[events.Data]()
		values.Put(text, new(want))
		values.Pack(0)
		if got := values.Get(text); !reflect.DeepEqual(got, &want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

// sometimes makes randfill set about half of the fields of type T to a value, and leave the others zero.
func sometimes[T any](value T) func(*T, randfill.Continue) {
	return func(field *T, random randfill.Continue) {
		if random.Bool() {
			*field = value
		}
	}
}
