package notifier

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
)

// The keys of the notifier's positions in the journal. They are stored, and must not change.
const (
	// eventsCursorKey holds the cursor of the last message that the core was given.
	eventsCursorKey = "events"
	// firstStartKey holds the cursor at which a notifier first led on this stream. See backlogCutoff.
	firstStartKey = "first-start"
	// sinkCursorPrefix is followed by a sink's name, and holds that sink's cursor.
	sinkCursorPrefix = "sink/"
)

// drainTimeout is how long the writer may take to store what is queued when a term ends. Together with sendGrace, it
// keeps a shutdown well under four seconds.
const drainTimeout = 1500 * time.Millisecond

// term is one period in which this replica is the leader.
type term struct {
	*notifier
	writer *journal.Writer

	// mu guards the two fields below. It is held from a call to the core until that call's records are appended,
	// so that records are stored in the order in which the core made them.
	mu   sync.Mutex
	core *alerting.Core
	// sinkCursors is keyed by the sink's name.
	sinkCursors map[string]journal.Cursor

	// workers is keyed by the sink's name too. It has a lock of its own, so that /metrics answers if the core is stuck.
	workersMu sync.Mutex
	workers   map[string]*runningWorker

	// lastRead is the last message that the core was given, and backlog is how many were waiting behind it.
	lastRead atomic.Pointer[journal.Cursor]
	backlog  atomic.Uint64
}

// standByAndLead follows the leader's records until the role is free, takes it, and leads until ctx ends or there is
// an error. The error wraps [journal.ErrDeposed] if the role was lost.
func (n *notifier) standByAndLead(ctx context.Context) error {
	core := n.newCore()
	follower := n.stream.Follow(notifierRole, core)
	n.status.Use(follower.Check)
	stopWatching := n.watchdog.Watch("standby", follower.Progress)
	writer, err := follower.Lead(ctx, alwaysLead)
	stopWatching()
	if err != nil {
		return err
	}
	defer drainAndClose(ctx, writer)
	defer n.watchdog.Watch("store", writer.StoreProgress)()
	defer n.watchdog.Watch("snapshot", writer.SnapshotProgress)()
	n.cfg.Log.Info().Msg("deciding on alerts")

	t := &term{
		notifier:    n,
		writer:      writer,
		core:        core,
		sinkCursors: parseSinkCursors(writer.Start),
		workers:     map[string]*runningWorker{},
	}
	t.lastRead.Store(new(journal.ParseCursor(writer.Start[eventsCursorKey])))
	n.currentTerm.Store(t)
	defer n.currentTerm.Store(nil)
	return t.lead(ctx)
}

// alwaysLead and neverLead tell [journal.Follower.Lead] whether it may take a role that is free.
func alwaysLead() bool { return true }
func neverLead() bool  { return false }

// drainAndClose stores what the writer has queued and gives up the role, even if ctx has ended.
func drainAndClose(ctx context.Context, writer *journal.Writer) {
	drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	writer.Close(drainCtx, nil)
}

// lead puts the rules in force, and then runs the leader's loops until one of them fails or ctx ends.
func (t *term) lead(ctx context.Context) error {
	firstStart := cmp.Or(t.writer.Start[firstStartKey], t.writer.Since.String())
	t.writer.Append(nil, journal.Positions{firstStartKey: firstStart})
	loaded := t.loaded.Load()
	t.applyRules(loaded, t.writer.Since)
	if err := t.writer.Sync(ctx); err != nil {
		return err
	}
	t.status.Use(t.writer.Check)

	firstStartedAt := storedAt(journal.ParseCursor(firstStart))
	eval := newEvaluator(t.core, firstStartedAt.Add(-backlogCutoff), t.writer.Start)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.superviseWorkers(ctx, group, loaded) })
	group.Go(func() error { return t.pingDeadMansSwitch(ctx) })
	group.Go(func() error { return t.consume(ctx, eval) })
	group.Go(func() error { return t.watchWriter(ctx) })
	return group.Wait()
}

// watchWriter returns the writer's error when it stops, which ends the term's other loops.
func (t *term) watchWriter(ctx context.Context) error {
	select {
	case <-t.writer.Done():
		return t.writer.Err()
	case <-ctx.Done():
		return nil
	}
}

// appendRecords queues the core's records to be stored together with some positions. The caller must hold t.mu.
func (t *term) appendRecords(records []record.Record, positions journal.Positions) {
	t.writer.Append(records, positions)
	for _, rec := range records {
		if rec.Event != nil {
			t.metrics.alerts.WithLabelValues(rec.Event.Type.Verb()).Inc()
		}
	}
}

// storedAt returns when the message at a cursor was stored.
func storedAt(cursor journal.Cursor) time.Time {
	return time.Unix(0, cursor.Stamp)
}
