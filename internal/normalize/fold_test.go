package normalize

// This file checks that a Core's state can be rebuilt from its records, and from a
// snapshot. fakeCluster runs the same checks in every test that uses it.

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// In tests, every step packs all pods and tasks. A change that packing would lose then
// shows up as a difference between the live state and the rebuilt one.
func init() { podsKeptUnpacked, tasksKeptUnpacked = 0, 0 }

// fold applies records after a trip through JSON, as they would come back from the stream.
func fold(t *testing.T, core *Core, records []record.Record) {
	t.Helper()
	for _, r := range records {
		var event *events.Event
		if r.Event != nil {
			decoded, err := events.Decode(toJSON(t, r.Event))
			if err != nil {
				t.Fatal(err)
			}
			event = &decoded
		}
		if r.Private == nil {
			continue
		}
		if err := core.Fold(event, toJSON(t, r.Private)); err != nil {
			t.Fatal(err)
		}
	}
}

// coreState is everything that a Core's future depends on.
type coreState struct {
	// Maps holds the parts' stored values and indexes, by name.
	Maps      map[string]any
	NextTimer time.Time
}

// stateOf returns a Core's state, once it has forgotten what has expired by now.
func stateOf(core *Core, now time.Time) coreState {
	core.step.now = now
	core.forgetExpired()

	worstPodByTask := map[string]string{}
	for taskID, troubled := range core.pods.troubledByTask {
		worst, _ := troubled.First()
		worstPodByTask[taskID] = worst.Pod.UID
	}
	firstEntryByAbout := map[string]*queueEntry{}
	for about, entries := range core.queues.byAbout {
		firstEntryByAbout[about], _ = entries.First()
	}
	pods := map[string]*pod{}
	for p := range core.pods.byUID.All() {
		pods[p.Pod.UID] = p
	}
	uidsByTask := map[string][]string{}
	for taskID, uids := range core.pods.uidsByTask {
		uidsByTask[taskID] = slices.Sorted(slices.Values(uids))
	}
	tasks := map[string]*task{}
	for t := range core.tasks.byID.All() {
		tasks[t.Task.ID] = t
	}

	return coreState{
		Maps: map[string]any{
			"pods.byUID":          pods,
			"pods.uidByAlias":     core.pods.uidByAlias,
			"pods.uidsByTask":     uidsByTask,
			"pods.liveByNode":     core.pods.liveByNode,
			"pods.troubledByTask": worstPodByTask,
			"pods.downByTask":     core.pods.downByTask,
			"tasks.byID":          tasks,
			"tasks.idByGang":      core.tasks.idByGang,
			"tasks.unseenOwners":  core.tasks.unseenOwners,
			"nodes.byName":        core.nodes.byName,
			"services.byKey":      core.services.byKey,
			"resources.byUID":     core.resources.byUID,
			"endpoints.byService": core.endpoints.byService,
			"owners.byUID":        core.owners.byUID,
			"kubeEvents.byUID":    core.kubeEvents.byUID,
			"hints.bySubject":     core.hints.bySubject,
			"queues.byUID":        core.queues.byUID,
			"queues.byAbout":      firstEntryByAbout,
			"runs.byKey":          core.runs.byKey,
			"namespaces.byName":   core.namespaces.byName,
			"stalls.byTask":       core.stalls.byTask,
			"claims.byUID":        core.claims.byUID,
			"claims.uidsByPod":    core.claims.uidsByPod,
		},
		NextTimer: core.Due(),
	}
}

// diffStates describes how two states differ, for a failure's message.
func diffStates(a, b coreState) string {
	return cmp.Diff(a, b,
		cmp.AllowUnexported(pod{}, task{}, taskPrivate{}, node{}, service{}, metadataObject{}, unseenOwner{}))
}

// checkSameState checks that a Core which has folded all of live's records has its state.
func checkSameState(t *testing.T, live, rebuilt *Core, now time.Time) {
	t.Helper()
	want := stateOf(live, now)
	got := stateOf(rebuilt, now)
	if !sameState(want, got) {
		t.Fatalf("the records give another state (-live +rebuilt):\n%s", diffStates(want, got))
	}
}

// checkSnapshot checks that a snapshot loads as the state that it was made from.
func checkSnapshot(t *testing.T, live *Core, now time.Time) {
	t.Helper()
	loaded := New(live.cfg)
	fold(t, loaded, slices.Collect(live.Dump()))
	want := stateOf(live, now)
	got := stateOf(loaded, now)

	// The timer for a task's pod counts starts anew when a snapshot is loaded. So the
	// next timer's time may differ, but not whether there is one.
	timersAgree := want.NextTimer.IsZero() == got.NextTimer.IsZero()
	if !sameState(want.Maps, got.Maps) || !timersAgree {
		t.Fatalf("the snapshot gives another state (-live +loaded):\n%s", diffStates(want, got))
	}
}

func TestTheRebuiltStateEqualsTheLiveOneAfterEveryStep(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		for seed := range uint64(6) {
			t.Logf("interleaving the watches with seed %d", seed)
			replayAndRebuild(t, corpus.Interleave(c.Items, seed))
		}
	})
}

// replayAndRebuild plays a recording, and compares the live state with the rebuilt one
// after every step. Then it removes every object, and checks that no state is left.
func replayAndRebuild(t *testing.T, items []recording.Item) {
	live := New(Config{Cluster: "test"})
	rebuilt := New(Config{Cluster: "test"})
	var now time.Time

	store := func(records []record.Record, at time.Time) {
		fold(t, rebuilt, records)
		checkSameState(t, live, rebuilt, at)
	}
	advanceTo := func(target time.Time) {
		for hasTimerDue(live, target) {
			due := live.Due()
			store(live.Tick(due), due)
		}
		now = times.Latest(now, target.Truncate(time.Millisecond))
	}

	for _, item := range items {
		advanceTo(item.Time)
		store(live.Observe(observationOf(item), now), now)
	}
	checkSnapshot(t, live, now)

	for _, object := range live.Find(anyObject) {
		store(live.MarkGone(object, now), now)
	}
	advanceTo(now.Add(48 * time.Hour))
	empty := stateOf(New(Config{}), now)
	if left := stateOf(live, now); !sameState(left, empty) {
		t.Fatalf("state is left after every object has gone (-empty +left):\n%s", diffStates(empty, left))
	}
}

func observationOf(item recording.Item) Observation {
	return Observation{Object: item.Object, Deleted: item.Deleted}
}

func TestANewerFormatIsRefused(t *testing.T) {
	err := New(Config{}).Fold(nil, []byte(`{"v":99}`))
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want %v", err, errors.ErrUnsupported)
	}
}
