package feed

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	tickInterval      = 100 * time.Millisecond
	heartbeatInterval = 10 * time.Second
)

// RunTimers fires the core's timers and takes snapshots until ctx ends. While healthy returns true, it also publishes
// heartbeats.
func (f *Feed) RunTimers(ctx context.Context, healthy func() bool) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()

	lastHeartbeat := time.Now()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}

		if err := f.fireDueTimers(ctx); err != nil {
			return err
		}
		// A snapshot must not show half of a list.
		if !f.isCatchingUp() {
			f.snapshotIfDue()
		}
		if time.Since(lastHeartbeat) >= heartbeatInterval && healthy() {
			f.announce(events.WatcherHeartbeat, nil)
			lastHeartbeat = time.Now()
		}
	}
}

// HoldTimers keeps RunTimers from firing timers and taking snapshots until release is called. It is for the time in
// which a list or a backlog is read: the change that a timer is waiting for may be in there. Holds can overlap.
func (f *Feed) HoldTimers() (release func()) {
	f.catchingUp.Add(1)
	return func() { f.catchingUp.Add(-1) }
}

func (f *Feed) isCatchingUp() bool { return f.catchingUp.Load() > 0 }

func (f *Feed) fireDueTimers(ctx context.Context) error {
	for !f.isCatchingUp() && f.hasDueTimer() {
		if err := f.apply(ctx, nil, f.core.Tick); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) hasDueTimer() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return hasTimerDueBy(f.core, time.Now())
}

func hasTimerDueBy(core *normalize.Core, at time.Time) bool {
	due := core.Due()
	return !due.IsZero() && !due.After(at)
}

func (f *Feed) snapshotIfDue() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.appender.SnapshotIfDue(f.core.Dump)
}

// ApplyAt makes a change as if it were a given time: it first fires the timers that were due by then, each at its own
// time. The demo plays its cluster's past this way.
func (f *Feed) ApplyAt(ctx context.Context, at time.Time, change func(*normalize.Core) []record.Record) error {
	return f.apply(ctx, nil, func(time.Time) []record.Record {
		var records []record.Record
		for hasTimerDueBy(f.core, at) {
			records = append(records, f.core.Tick(f.core.Due())...)
		}
		return append(records, change(f.core)...)
	})
}
