package normalize

// These tests check that a watcher which takes over from another loses no event and
// repeats none. They play every recording in the corpus.

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestABacklogThatWasAlreadyStoredWritesNothingAgain(t *testing.T) {
	corpus.Kubelet.Each(t, func(t *testing.T, c corpus.Case) {
		core := New(Config{Cluster: "test"})
		var now time.Time
		for _, item := range c.Items {
			now = times.Latest(now, item.Time)
			core.Observe(observationOf(item), now)
		}
		core.Flush()

		// A stored position is never behind an observation that had records, so
		// what can come again is each object's last version.
		repeated := map[types.UID]bool{}
		for _, item := range slices.Backward(c.Items) {
			uid := item.Object.GetUID()
			if repeated[uid] {
				continue
			}
			repeated[uid] = true
			if records := core.Observe(observationOf(item), core.step.now); len(records) > 0 {
				t.Errorf("seeing %s again wrote %+v", item.Object.GetName(), records[0])
			}
		}
	})
}

func TestAnyBatchesCrashPointsAndInterleavingGiveTheSameFinalRecords(t *testing.T) {
	const maxCrashes = 10
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		want := finalStates(watchWithCrashes(t, c.Items, rand.New(rand.NewPCG(0, 0)), 0))

		for seed := range uint64(24) {
			items := corpus.Interleave(c.Items, seed)
			stored := watchWithCrashes(t, items, rand.New(rand.NewPCG(seed, 1)), maxCrashes)
			if diff := cmp.Diff(want, finalStates(stored)); diff != "" {
				t.Fatalf("seed %d: the final states differ (-in order +with crashes):\n%s", seed, diff)
			}
			if ids := repeatedEventIDs(stored); len(ids) > 0 {
				t.Fatalf("seed %d: these events were stored more than once: %v", seed, ids)
			}
		}
	})
}

// finalStates sums up the last event about each pod and each task, and lists every
// Kubernetes Event that was published.
func finalStates(stored []record.Record) map[string]string {
	final := map[string]string{}
	for _, r := range stored {
		if r.Event == nil {
			continue
		}
		data := r.Event.Data
		cause := ptr.Deref(data.Cause, events.Cause{})
		switch r.Event.Type.Kind() {
		case events.KindPod:
			final["pod "+data.Pod.UID] = fmt.Sprintf("state=%s cause=%s restarts=%d deleted=%t",
				data.Pod.State, cause.Code, data.Pod.Restarts, !data.Pod.DeletedAt.IsZero())
		case events.KindTask:
			final["task "+data.Task.ID] = fmt.Sprintf("state=%s cause=%s pod=%s deleted=%t",
				data.Task.State, cause.Code, cause.Pod, !data.Task.DeletedAt.IsZero())
		case events.KindEvent:
			final[r.Event.ID] = data.Event.Reason
		}
	}
	return final
}

func repeatedEventIDs(stored []record.Record) []string {
	var repeated []string
	seen := map[string]bool{}
	for _, r := range stored {
		if r.Event == nil {
			continue
		}
		if seen[r.Event.ID] {
			repeated = append(repeated, r.Event.ID)
		}
		seen[r.Event.ID] = true
	}
	return repeated
}

// watchWithCrashes plays a recording, and returns the records that reach the stream.
// After each item the watcher may, at random, store its records, take a snapshot or crash.
func watchWithCrashes(t *testing.T, items []recording.Item, random *rand.Rand, crashesLeft int) []record.Record {
	w := &fakeWatcher{t: t, items: items, core: New(Config{Cluster: "test"})}
	for w.nextItem < len(items) {
		w.observeNextItem()
		switch random.IntN(8) {
		case 0:
			if crashesLeft > 0 {
				crashesLeft--
				w.crashAndRestart()
			}
		case 1:
			w.storePending()
			w.takeSnapshot()
		case 2, 3:
			// A position that comes with no records is stored only later.
			if len(w.pending) > 0 {
				w.storePending()
			}
		}
	}
	return slices.Concat(w.stored, w.pending, w.core.Flush())
}

// fakeWatcher is a watcher that reads a recording, and the stream that it writes to.
type fakeWatcher struct {
	t     *testing.T
	items []recording.Item
	now   time.Time

	// These are in the watcher's memory, and a crash loses them.
	core     *Core
	nextItem int
	pending  []record.Record

	// These are on the stream. storedPosition is the item at which a new watcher starts.
	stored         []record.Record
	storedPosition int
	// snapshot stands for the first snapshotCovers records of stored.
	snapshot       []record.Record
	snapshotCovers int
}

func (w *fakeWatcher) observeNextItem() {
	item := w.items[w.nextItem]
	w.nextItem++

	w.now = times.Latest(w.now, item.Time)
	for hasTimerDue(w.core, w.now) {
		w.pending = append(w.pending, w.core.Tick(w.now)...)
	}
	w.fetchMissingOwners(item)
	w.observe(observationOf(item))
}

// fetchMissingOwners observes the owners that the Core asks for. A real watcher gets
// them from the API server, and this one takes their first versions in the recording.
func (w *fakeWatcher) fetchMissingOwners(item recording.Item) {
	for {
		missing := w.core.MissingOwner(item.Object)
		if missing == nil {
			return
		}
		first := slices.IndexFunc(w.items, func(candidate recording.Item) bool {
			return string(candidate.Object.GetUID()) == missing.UID
		})
		w.observe(Observation{Object: w.items[first].Object})
	}
}

func (w *fakeWatcher) observe(observation Observation) {
	w.pending = append(w.pending, w.core.Observe(observation, w.now)...)
}

func (w *fakeWatcher) storePending() {
	w.stored = append(w.stored, w.pending...)
	w.storedPosition = w.nextItem
	w.pending = nil
}

func (w *fakeWatcher) takeSnapshot() {
	w.snapshot = slices.Collect(w.core.Dump())
	w.snapshotCovers = len(w.stored)
}

// crashAndRestart drops all that was not stored. The new Core loads the snapshot, if
// there is one, and then the records that came after it.
func (w *fakeWatcher) crashAndRestart() {
	w.core = New(w.core.cfg)
	w.nextItem = w.storedPosition
	w.pending = nil
	fold(w.t, w.core, w.snapshot)
	fold(w.t, w.core, w.stored[w.snapshotCovers:])
}
