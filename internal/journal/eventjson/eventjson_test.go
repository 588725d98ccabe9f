package eventjson

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/pkg/events"
)

func pick[T any](from ...T) func(*T, randfill.Continue) {
	return func(to *T, c randfill.Continue) { *to = from[c.Intn(len(from))] }
}

func TestAnyEventIsWrittenAndReadAsEncodingJSONDoes(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0.3).NumElements(0, 3).Funcs(
		pick("", "", "a", "gpu-1", `"\`, "<b>&", "line\nbreak\x00\x7f", "界\u2028", "\xff"),
		pick(0, 0, 1, -137, math.MaxInt), pick[int64](0, 1<<40),
		pick(0, 0.1, -2, 68719476736, 1e-7, 1e21, 1e20),
		pick(time.Time{}, time.Unix(1800000000, 0).UTC(), time.Unix(1800000000, 120000000).In(time.FixedZone("", 3600))),
	)
	valid := 0
	for range 2000 {
		var e events.Event
		fill.Fill(&e)
		e.SpecVersion, e.Type = "1.0", events.PodFailed
		want, _ := AppendValue([]byte("before"), &e)
		got, err := Append([]byte("before"), &e)
		if string(got) != string(want) || err != nil {
			t.Fatalf("wrote\n%s\nwant\n%s\n%v", got, want, err)
		}
		if checkDecode(t, got[len("before"):]) {
			valid++
		}
	}
	if valid < 200 {
		t.Errorf("only %d events were valid", valid)
	}
}

func TestWhatJSONCannotHoldIsAnError(t *testing.T) {
	for _, e := range []events.Event{
		{Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
		{Data: events.Data{Pod: &events.Pod{Requests: map[string]float64{"cpu": math.NaN()}}}},
	} {
		if body, err := Append(nil, &e); err == nil {
			t.Errorf("wrote %s", body)
		}
	}
}

func checkDecode(t *testing.T, body []byte) (valid bool) {
	t.Helper()
	want, wantErr := events.Decode(body)
	got, err := Decode(body)
	shown := string(body)
	clear(body) // The event must not share it.
	if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (wantErr == nil) {
		t.Fatalf("%q gave %v, want %v\n%s", shown, err, wantErr, diff)
	}
	return err == nil
}

func FuzzDecode(f *testing.F) {
	const head = `{"specversion":"1.0","id":"1","type":"taskwire.pod.failed","time":"2026-01-01T00:00:00Z","data":{"cluster":"c","pod":{"uid":"u"`
	for _, tail := range []string{`}}}`, `}}`, `}}} x`, `,"rank":"3"}}}`, `,"new":[{"a":null}],"name":"\ud800` + "\xff" + `"}}}`, `,"name":"` + "\n" + `"}}}`, `,"rank":1e3}}}`} {
		f.Add([]byte(head + tail))
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkDecode(t, append([]byte{}, body...)) })
}
