// Package feed is the shell around the watcher's pure core, [normalize.Core]. It runs the Kubernetes watches, fires
// the core's timers, and hands the core's records to the journal.
//
// Each change is appended together with its position, the resourceVersion that its watch has reached. So the next
// leader can resume every watch exactly where the stored events end.
//
// Read the files in this order:
//
//   - feed.go: [Feed], which passes one change at a time through the core and on to the journal.
//   - watches.go: [Watches], the set of all watches. discover.go adds custom kinds to it.
//   - resourcewatch.go: the loop for one kind. It lists (list.go and pages.go), and then watches (watch.go).
//   - position.go: what is stored of a watch. resume.go checks a position before it is trusted.
//   - held.go: holds a pod back until its owners are known, while others pass. owners.go fetches those owners.
package feed

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/logtail"
)

// Appender takes a feed's records. It is a [journal.Writer], or a printer in a dry run.
type Appender interface {
	// Append queues records, and the positions that hold once those records are stored.
	Append([]record.Record, journal.Positions)
	// WaitForRoom blocks while too much is queued.
	WaitForRoom(context.Context) error
	// SnapshotIfDue calls dump if it is time to store the whole state.
	SnapshotIfDue(dump func() iter.Seq[record.Record])
}

// Process is what one cluster's watcher keeps from one term of leadership to the next.
type Process struct {
	Cluster string
	// Name differs for every process.
	Name    string
	Log     zerolog.Logger
	Metrics *Metrics
	// Watchdog may be nil.
	Watchdog *monitor.Watchdog

	// revision numbers the events about the watcher itself.
	revision atomic.Uint64
}

// Feed lets the watches, the timers and the log fetcher share one core for one term.
type Feed struct {
	*Process

	appender Appender

	// mu guards the core. It is held until the core's records have been appended, so that they keep their order.
	mu   sync.Mutex
	core *normalize.Core

	// catchingUp counts the lists and backlogs that are being read. See [Feed.HoldTimers].
	catchingUp atomic.Int32
}

// New returns a feed from a core to an appender. The core holds the state that has been published so far.
func New(process *Process, core *normalize.Core, appender Appender) *Feed {
	return &Feed{Process: process, core: core, appender: appender}
}

// apply runs one change on the core, and appends the resulting records along with the positions, which may be nil.
// It fails only if the term is over.
func (f *Feed) apply(ctx context.Context, after journal.Positions, change func(now time.Time) []record.Record) error {
	if err := f.appender.WaitForRoom(ctx); err != nil {
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	records := change(time.Now())
	f.Metrics.countEvents(records)
	f.appender.Append(records, after)
	return nil
}

// storePositions appends positions that have moved with no change to the state.
func (f *Feed) storePositions(positions journal.Positions) {
	f.appender.Append(nil, positions)
}

// observe passes one observation to the core, and stores the position that holds after it.
func (f *Feed) observe(ctx context.Context, obs normalize.Observation, after journal.Positions) error {
	return f.apply(ctx, after, func(now time.Time) []record.Record { return f.core.Observe(obs, now) })
}

// UseLogs has the core ask a fetcher for logs. It must be called before the watches start. The function that it
// returns runs the fetcher until its context ends.
func (f *Feed) UseLogs(fetcher *logtail.Fetcher) (run func(context.Context)) {
	f.core.SetLogReader(fetcher)
	return func(ctx context.Context) {
		fetcher.Run(ctx, func(result normalize.LogResult) {
			// An error means that the term is over, and then Run is about to return.
			_ = f.apply(ctx, nil, func(now time.Time) []record.Record { return f.core.ObserveLog(result, now) })
		})
	}
}

// objectFilter chooses among the objects that the core knows.
type objectFilter = func(normalize.KnownObject) bool

// objectChange is a method of the core that changes one known object, such as MarkGone.
type objectChange = func(normalize.KnownObject, time.Time) []record.Record

// MarkGone records that the known objects which match are gone, although their deletion was not seen.
func (f *Feed) MarkGone(ctx context.Context, match objectFilter) error {
	var everyKind schema.GroupKind
	return f.applyToEach(ctx, f.findKnown(everyKind, nil, match), f.core.MarkGone)
}

// applyToEach changes objects one at a time, so that the other watches get their turns in between.
func (f *Feed) applyToEach(ctx context.Context, objects []normalize.KnownObject, change objectChange) error {
	for _, object := range objects {
		err := f.apply(ctx, nil, func(now time.Time) []record.Record { return change(object, now) })
		if err != nil {
			return err
		}
	}
	return nil
}

// findKnown returns the known objects of a kind that match, except for those with certain UIDs.
func (f *Feed) findKnown(kind schema.GroupKind, skipUIDs map[string]bool, match objectFilter) []normalize.KnownObject {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.core.FindAmong(kind, skipUIDs, match)
}

// unseenOwners is [normalize.Core.UnseenOwners] under the lock.
func (f *Feed) unseenOwners(createdBefore time.Time, match objectFilter) []normalize.KnownObject {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.core.UnseenOwners(createdBefore, match)
}

// missingOwner is [normalize.Core.MissingOwner] under the lock.
func (f *Feed) missingOwner(object metav1.Object) *events.ObjectRef {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.core.MissingOwner(object)
}
