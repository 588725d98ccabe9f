package eventjson

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/pkg/events"
)

// oneOf makes randfill fill every value of type T with one of choices.
func oneOf[T any](choices ...T) func(*T, randfill.Continue) {
	return func(value *T, random randfill.Continue) { *value = choices[random.Intn(len(choices))] }
}

// newAwkwardFiller fills structs with the values that an encoder is likely to get wrong.
func newAwkwardFiller() *randfill.Filler {
	return randfill.NewWithSeed(1).NilChance(0.3).NumElements(0, 3).Funcs(
		oneOf("", "", "a", "gpu-1", `"\`, "<b>&", "line\nbreak\x00\x7f", "界\u2028", "\xff"),
		oneOf(0, 0, 1, -137, math.MaxInt),
		oneOf[int64](0, 1<<40),
		oneOf(0, 0.1, -2, 68719476736, 1e-7, 1e21, 1e20),
		oneOf(
			time.Time{},
			time.Unix(1800000000, 0).UTC(),
			time.Unix(1800000000, 120000000).In(time.FixedZone("", 3600)),
		),
	)
}

// checkDecodersAgree fails the test unless Decode and events.Decode give the same event, or
// both refuse body. It reports whether they accepted it.
func checkDecodersAgree(t *testing.T, body []byte) bool {
	t.Helper()
	want, wantErr := events.Decode(body)

	scratch := bytes.Clone(body)
	got, err := Decode(scratch)
	clear(scratch) // This shows in the diff if the event shares memory with its input.

	if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (wantErr == nil) {
		t.Fatalf("%q gave %v, want %v\n%s", body, err, wantErr, diff)
	}
	if err != nil && !errors.Is(err, events.ErrMalformed) {
		t.Fatalf("%q gave %v, which is not ErrMalformed", body, err)
	}
	return err == nil
}

func TestAnyEventIsWrittenAndReadAsEncodingJSONDoes(t *testing.T) {
	const prefix = "already in the buffer"
	filler := newAwkwardFiller()
	validEvents := 0
	for range 2000 {
		var event events.Event
		filler.Fill(&event)
		event.SpecVersion = "1.0"
		event.Type = events.PodFailed

		want, _ := AppendValue([]byte(prefix), &event)
		got, err := Append([]byte(prefix), &event)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("wrote\n%s\nwant\n%s\n%v", got, want, err)
		}
		if checkDecodersAgree(t, got[len(prefix):]) {
			validEvents++
		}
	}
	if validEvents < 200 {
		t.Errorf("only %d events were valid, which is too few to test decoding", validEvents)
	}
}

func TestAValueThatJSONCannotHoldIsAnError(t *testing.T) {
	tests := map[string]events.Event{
		"a year of five digits": {Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
		"NaN":                   {Data: events.Data{Pod: &events.Pod{Requests: map[string]float64{"cpu": math.NaN()}}}},
	}
	for name, event := range tests {
		if body, err := Append(nil, &event); err == nil {
			t.Errorf("%s: wrote %s", name, body)
		}
	}
}

func FuzzDecode(f *testing.F) {
	const unfinishedEvent = `{"specversion":"1.0","id":"1","type":"taskwire.pod.failed",` +
		`"time":"2026-01-01T00:00:00Z","data":{"cluster":"c","pod":{"uid":"u"`
	endings := []string{
		`}}}`,                       // valid
		`}}`,                        // cut off
		`}}} x`,                     // followed by something else
		`,"rank":"3"}}}`,            // a string for a number
		`,"rank":1e3}}}`,            // a float for an integer
		`,"name":"` + "\n" + `"}}}`, // a raw newline in a string
		`,"new":[{"a":null}],"name":"\ud800` + "\xff" + `"}}}`, // an unknown field, and bad Unicode
	}
	for _, ending := range endings {
		f.Add([]byte(unfinishedEvent + ending))
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkDecodersAgree(t, body) })
}

// FuzzAppend compares the encoder with encoding/json. The fuzzer chooses the event's shape, and the text, numbers and
// time that fill it.
func FuzzAppend(f *testing.F) {
	f.Add([]byte{}, "gpu-1", int64(1800000000000000), 0.5, 0)
	f.Add([]byte("any bytes give some shape"), "\"\\<\x7f\u2028\xff", int64(-1), 1e21, 3600)
	f.Add([]byte{1, 2, 3, 4, 5, 6, 7, 8}, "", int64(math.MaxInt64), math.Inf(1), 0)
	f.Add([]byte{8, 7, 6, 5, 4, 3, 2, 1}, "a", int64(0), math.Copysign(0, -1), -100_000)

	f.Fuzz(func(t *testing.T, shape []byte, text string, integer int64, float float64, zoneOffset int) {
		filler := randfill.NewFromGoFuzz(shape).NilChance(0.3).NumElements(0, 3).Funcs(
			oneOf("", "a", text),
			oneOf(0, int(integer)),
			oneOf(0, integer),
			oneOf(0, float),
			oneOf(time.Time{}, time.UnixMicro(integer).In(time.FixedZone("", zoneOffset))),
		)
		var event events.Event
		filler.Fill(&event)

		want, wantErr := AppendValue(nil, &event)
		got, err := Append(nil, &event)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", err, wantErr)
		}
		if err == nil && !bytes.Equal(got, want) {
			t.Fatalf("wrote\n%s\nwant\n%s", got, want)
		}
	})
}
