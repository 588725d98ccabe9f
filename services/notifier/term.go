package notifier

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// The keys of the notifier's positions.
const (
	cursorKey     = "events"
	firstStartKey = "first-start"
	sinkKeyPrefix = "sink/"
)

// drainTimeout, with lastWords, keeps a stop well under four seconds.
const drainTimeout = 1500 * time.Millisecond

// term is one spell as the leader.
type term struct {
	*notifier
	*journal.Writer

	// mu guards what follows, and keeps the core's records in the order in which it made them.
	mu      sync.Mutex
	core    *alerting.Core
	cursors map[string]journal.Cursor // by sink
	shifts  map[string]*shift

	// read is the last message decided on, and pending how many were behind it.
	read    atomic.Pointer[journal.Cursor]
	pending atomic.Uint64
}

// standByAndLead stands by, works for as long as it can, and steps aside.
func (n *notifier) standByAndLead(ctx context.Context) error {
	core := n.newCore()
	follower := n.stream.Follow(role, core)
	n.status.Use(follower.Check)
	writer, err := follower.Lead(ctx, func() bool { return true })
	if err != nil {
		return err
	}
	defer func() {
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		writer.Close(drain, nil)
	}()
	n.cfg.Log.Info().Msg("deciding on alerts")
	t := &term{notifier: n, Writer: writer, core: core, cursors: map[string]journal.Cursor{}, shifts: map[string]*shift{}}
	t.read.Store(new(journal.ParseCursor(writer.Start[cursorKey])))
	n.leading.Store(t)
	defer n.leading.Store(nil)
	return t.lead(ctx)
}

func (t *term) lead(ctx context.Context) error {
	firstStart := cmp.Or(t.Start[firstStartKey], t.Since.String())
	t.Append(nil, journal.Positions{firstStartKey: firstStart})
	current := t.setup.Load()
	t.resumeCursors()
	t.use(current, t.Since)
	if err := t.Sync(ctx); err != nil {
		return err
	}
	t.status.Use(t.Check)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.deliver(ctx, group, current) })
	group.Go(func() error { return t.pingDeadMan(ctx) })
	group.Go(func() error {
		return t.follow(ctx, decider{t.core, time.Unix(0, journal.ParseCursor(firstStart).Stamp).Add(-oldNews)})
	})
	group.Go(func() error {
		select {
		case <-t.Done():
			return t.Err()
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

// follow reads the stream into the core.
func (t *term) follow(ctx context.Context, d decider) error {
	reported := t.Discontinuity != ""
	if reported {
		from := time.Unix(0, t.read.Load().Stamp)
		if t.read.Load().Stamp == 0 {
			from = cmp.Or(t.LastActive, time.Unix(0, t.Since.Stamp))
		}
		if err := t.missed(ctx, t.Discontinuity, from, time.Unix(0, t.Since.Stamp)); err != nil {
			return err
		}
	}
	reader := t.stream.Read(*t.read.Load())
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 256)
		if err == nil {
			err = t.WaitForRoom(ctx)
		}
		if err != nil {
			return err
		}
		for i := range batch {
			msg := &batch[i]
			if msg.Discontinuity != "" && !reported {
				if err := t.missed(ctx, msg.Discontinuity, time.Unix(0, t.read.Load().Stamp), msg.Stored()); err != nil {
					return err
				}
			}
			reported = false
			t.mu.Lock()
			if records := t.decide(d, msg); len(records) > 0 || i == len(batch)-1 {
				t.store(records, journal.Positions{cursorKey: msg.Cursor.String()})
			}
			if i == len(batch)-1 {
				t.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(t.core.Dump()) })
			}
			t.read.Store(new(msg.Cursor))
			t.mu.Unlock()
			t.pending.Store(msg.Pending)
		}
	}
}

// store appends records. The caller holds mu.
func (t *term) store(records []record.Record, positions journal.Positions) {
	t.Append(records, positions)
	for _, r := range records {
		if r.Event != nil {
			t.metrics.alerts.WithLabelValues(r.Event.Type.Verb()).Inc()
		}
	}
}

// missed deals with events that the decider will never see.
func (t *term) missed(ctx context.Context, why journal.Discontinuity, from, to time.Time) error {
	if err := t.reportGap(ctx, "notifier", "The notifier may have missed events: "+string(why)+".", from, to); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.store(t.core.ExpireAfterGap(to), nil)
	return nil
}

// reportGap comes before the cursor moves on, so that no crash can hide the gap.
func (t *term) reportGap(ctx context.Context, reader, reason string, from, to time.Time) error {
	t.metrics.breaks.Inc()
	t.cfg.Log.Warn().Time("from", from).Time("to", to).Msg(reason)
	return retry.Until(ctx, t.cfg.Log, "NATS to store a gap", func() error {
		return t.stream.ReportGap(ctx, reader, "stream", reason, from, to)
	})
}
