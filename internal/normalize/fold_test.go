package normalize

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// Every step packs all pods and tasks, so that a change that the shelf would lose shows.
func init() { keptUnpacked = 0 }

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
		if r.Private == nil {
			continue
		}
		memo, _ := json.Marshal(r.Private)
		if err := c.Fold(stored, memo); err != nil {
			t.Fatal(err)
		}
	}
}

// stateOf is everything that a core's future depends on.
func stateOf(c *Core, now time.Time) []any {
	c.step.now = now
	c.forgetExpired()
	worst := map[string]string{}
	for id, pods := range c.pods.troubledByTask {
		p, _ := pods.First()
		worst[id] = p.Pod.UID
	}
	pods, tasks := map[string]*pod{}, map[string]*task{}
	for p := range c.pods.byUID.All() {
		pods[p.Pod.UID] = p
	}
	for t := range c.tasks.byID.All() {
		tasks[t.Task.ID] = t
	}
	return []any{pods, tasks, c.owners.byUID, c.nodes.byName, c.kubeEvents.byUID, c.hints.bySubject, c.queues.byUID, c.runs.byKey, c.namespaces.byName, c.services.byKey, c.endpoints.byService, c.resources.byUID, c.queues.uidByAbout, c.tasks.idByGang, c.pods.uidByAlias, c.pods.liveByNode, c.tasks.unseenOwners, worst, c.Due()}
}

func checkSameState(t *testing.T, live, refolded *Core, now time.Time) {
	t.Helper()
	if a, b := stateOf(live, now), stateOf(refolded, now); !sameState(a, b) {
		t.Fatalf("(-live +refolded)\n%s", cmp.Diff(a, b, cmp.AllowUnexported(pod{}, task{}, taskPrivate{}, node{}, service{}, metadataObject{}, unseenOwner{})))
	}
}

// checkSnapshot holds that a dump loads as the state that it was made from.
func checkSnapshot(t *testing.T, live *Core, now time.Time) {
	t.Helper()
	loaded := New(live.cfg)
	fold(t, loaded, slices.Collect(live.Dump()))
	// The timer for counts starts anew, and is the last of a state's parts.
	if a, b := stateOf(live, now), stateOf(loaded, now); !sameState(a[:len(a)-1], b[:len(b)-1]) || live.Due().IsZero() != loaded.Due().IsZero() {
		t.Fatalf("(-live +loaded)\n%s", cmp.Diff(a, b, cmp.AllowUnexported(pod{}, task{}, taskPrivate{}, node{}, service{}, metadataObject{}, unseenOwner{})))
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
				now = times.Latest(now, to.Truncate(time.Millisecond))
			}
			for _, item := range corpus.Interleave(c.Items, seed) {
				advance(item.Time)
				store(live.Observe(Observation{Object: item.Object, Deleted: item.Deleted}, now), now)
			}
			checkSnapshot(t, live, now)
			for _, known := range live.Find(func(KnownObject) bool { return true }) {
				store(live.MarkGone(known, now), now)
			}
			advance(now.Add(48 * time.Hour))

			// All state has an end.
			if empty := stateOf(New(Config{}), now); !sameState(stateOf(live, now), empty) {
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
			now = times.Latest(now, item.Time)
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
				if again := core.Observe(Observation{Object: item.Object, Deleted: item.Deleted}, core.step.now); len(again) > 0 {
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

// lastWords is the final record of every pod and task.
func lastWords(stored []record.Record) (last map[string]string, repeats int) {
	last = map[string]string{}
	ids := map[string]bool{}
	for _, r := range stored {
		e := r.Event
		if e == nil {
			continue
		}
		if ids[e.ID] {
			repeats++
		}
		ids[e.ID] = true
		switch cause := ptr.Deref(e.Data.Cause, events.Cause{}); e.Type.Kind() {
		case events.KindPod:
			last["pod "+e.Data.Pod.UID] = fmt.Sprint(e.Data.Pod.State, cause.Code, e.Data.Pod.Restarts, e.Data.Pod.DeletedAt.IsZero())
		case events.KindTask:
			last["task "+e.Data.Task.ID] = fmt.Sprint(e.Data.Task.State, cause.Code, cause.Pod, e.Data.Task.DeletedAt.IsZero())
		case events.KindEvent:
			last[e.ID] = e.Data.Event.Reason
		}
	}
	return last, repeats
}

// watchWithCrashes plays items as a watcher whose appends take a random number
// of steps, and which loses those not yet stored whenever it crashes. The next
// one starts from a snapshot or from the beginning, and from the stored position.
func watchWithCrashes(t *testing.T, items []recording.Item, rng *rand.Rand, crashes int) (stored []record.Record) {
	cfg := Config{Cluster: "test"}
	core, position := New(cfg), 0
	var queued, snapshot []record.Record
	var snapshotAt int
	var now time.Time
	for next := 0; next < len(items); {
		now = times.Latest(now, items[next].Time)
		for due := core.Due(); !due.IsZero() && !due.After(now); due = core.Due() {
			queued = append(queued, core.Tick(now)...)
		}
		object := items[next].Object
		for ref := core.MissingOwner(object); ref != nil; ref = core.MissingOwner(object) {
			owner := slices.IndexFunc(items, func(item recording.Item) bool { return string(item.Object.GetUID()) == ref.UID })
			queued = append(queued, core.Observe(Observation{Object: items[owner].Object}, now)...)
		}
		queued = append(queued, core.Observe(Observation{Object: object, Deleted: items[next].Deleted}, now)...)
		switch next++; rng.IntN(8) {
		case 0:
			if crashes--; crashes >= 0 {
				core, queued, next = New(cfg), nil, position
				fold(t, core, snapshot)
				fold(t, core, stored[snapshotAt:])
			}
		case 1:
			stored, queued, position = append(stored, queued...), nil, next
			snapshot, snapshotAt = slices.Collect(core.Dump()), len(stored)
		case 2, 3:
			if len(queued) > 0 { // A position with no records is stored only later.
				stored, queued, position = append(stored, queued...), nil, next
			}
		}
	}
	return slices.Concat(stored, queued, core.Flush())
}

func TestAnyBatchesCrashPointsAndInterleavingGiveTheSameFinalRecords(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		want, _ := lastWords(watchWithCrashes(t, c.Items, rand.New(rand.NewPCG(0, 0)), 0))
		for seed := range uint64(24) {
			got, repeats := lastWords(watchWithCrashes(t, corpus.Interleave(c.Items, seed), rand.New(rand.NewPCG(seed, 1)), 10))
			if diff := cmp.Diff(want, got); diff != "" || repeats > 0 {
				t.Fatalf("seed %d: %d repeats (-in order +with crashes)\n%s", seed, repeats, diff)
			}
		}
	})
}
