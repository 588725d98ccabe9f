package normalize

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

// fold applies records as they would come back from the stream.
func fold(t *testing.T, c *Core, records []record.Record) {
	t.Helper()
	for _, r := range records {
		var stored *events.Event
		if r.Event != nil {
			body, _ := json.Marshal(r.Event)
			e, err := events.Decode(body)
			if err != nil {
				t.Fatal(err)
			}
			stored = &e
		}
		if r.Memo == nil {
			continue
		}
		memo, _ := json.Marshal(r.Memo)
		if err := c.Fold(stored, memo); err != nil {
			t.Fatal(err)
		}
	}
}

// stateOf is everything that a core's future depends on.
func stateOf(c *Core, now time.Time) []any {
	c.now = now
	c.forgetExpired()
	worst := map[string]string{}
	for id, pods := range c.troubled {
		p, _ := pods.First()
		worst[id] = p.Pod.UID
	}
	return []any{c.pods, c.tasks, c.links, c.nodes, c.occurrences, c.clues, c.tickets, c.runs, c.namespaces, c.services, c.slices, c.plains, c.ticketFor, c.gangs, c.podAliases, c.podsOnNode, worst, c.Due()}
}

func checkSameState(t *testing.T, live, refolded *Core, now time.Time) {
	t.Helper()
	if a, b := stateOf(live, now), stateOf(refolded, now); !same(a, b) {
		t.Fatalf("(-live +refolded)\n%s", cmp.Diff(a, b, cmp.AllowUnexported(pod{}, task{}, node{}, service{}, plain{})))
	}
}

// checkSnapshot holds that a dump loads as the state that it was made from.
func checkSnapshot(t *testing.T, live *Core, now time.Time) {
	t.Helper()
	loaded := New(live.cfg)
	fold(t, loaded, live.Dump())
	// The timer for counts starts anew, and is the last of a state's parts.
	if a, b := stateOf(live, now), stateOf(loaded, now); !same(a[:len(a)-1], b[:len(b)-1]) || live.Due().IsZero() != loaded.Due().IsZero() {
		t.Fatalf("(-live +loaded)\n%s", cmp.Diff(a, b, cmp.AllowUnexported(pod{}, task{}, node{}, service{}, plain{})))
	}
}

func TestTheRefoldedStateEqualsTheLiveOneAfterEveryAppend(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		for seed := range uint64(6) {
			live, refolded := New(Config{Cluster: "test"}), New(Config{Cluster: "test"})
			var now time.Time
			store := func(records []record.Record, at time.Time) {
				fold(t, refolded, records)
				checkSameState(t, live, refolded, at)
			}
			advance := func(to time.Time) {
				for due := live.Due(); !due.IsZero() && !due.After(to); due = live.Due() {
					store(live.Tick(due), due)
				}
				now = later(now, to.Truncate(time.Millisecond))
			}
			for _, item := range corpus.Interleave(c.Items, seed) {
				advance(item.Time)
				store(live.Observe(Observation{Object: item.Object, Deleted: item.Deleted}, now), now)
			}
			checkSnapshot(t, live, now)
			for _, known := range live.Find(func(Known) bool { return true }) {
				store(live.Vanish(known, now), now)
			}
			advance(now.Add(48 * time.Hour))

			// All state has an end.
			if empty := stateOf(New(Config{}), now); !same(stateOf(live, now), empty) {
				t.Fatalf("seed %d: state is left after everything has gone: %+v", seed, stateOf(live, now))
			}
		}
	})
}

func TestABacklogThatWasAlreadyStoredSaysNothingAgain(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		core := New(Config{Cluster: "test"})
		var now time.Time
		for _, item := range c.Items {
			now = later(now, item.Time)
			core.Observe(Observation{Object: item.Object, Deleted: item.Deleted}, now)
		}
		core.Flush()
		// A stored position is never behind an observation that had records, so
		// what can come again is each object's last version.
		seen := map[string]bool{}
		for i := len(c.Items) - 1; i >= 0; i-- {
			item := c.Items[i]
			if uid := string(item.Object.GetUID()); !seen[uid] {
				seen[uid] = true
				if again := core.Observe(Observation{Object: item.Object, Deleted: item.Deleted}, core.now); len(again) > 0 {
					t.Errorf("%s gave %+v", item.Object.GetName(), again[0])
				}
			}
		}
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	if err := New(Config{}).Fold(nil, []byte(`{"v":99}`)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
