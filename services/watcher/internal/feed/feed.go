// Package feed is the shell around the watcher's core: it runs the watches,
// keeps the time, and hands the core's records to the journal.
package feed

import (
	"context"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/logtail"
)

const (
	tickEvery      = 100 * time.Millisecond
	heartbeatEvery = 10 * time.Second
)

// Sink takes records: the journal's writer, or a printer in a dry run.
type Sink interface {
	Append([]record.Record, journal.Positions)
	WaitForRoom(context.Context) error
	SnapshotIfDue(dump func() iter.Seq[record.Record])
}

// Process is what outlasts a term of leadership.
type Process struct {
	Cluster string
	// Name differs for every process.
	Name    string
	Log     zerolog.Logger
	Metrics *Metrics

	revision atomic.Uint64
}

// Feed lets several watches share one core for one term.
type Feed struct {
	*Process
	// Logs, if set, is asked for the last lines of containers that end badly.
	Logs *logtail.Fetcher
	sink Sink

	mu   sync.Mutex // keeps the core's order on the way to the sink
	core *normalize.Core
	// catchingUp counts the lists and backlogs under way. Timers wait for them:
	// what a timer is waiting for may be in there.
	catchingUp atomic.Int32
}

// New returns a feed from a core, which holds what has been published, to a sink.
func New(p *Process, core *normalize.Core, sink Sink) *Feed {
	return &Feed{Process: p, core: core, sink: sink}
}

// Observe passes on one observation, and the position that holds after it.
func (f *Feed) Observe(ctx context.Context, obs normalize.Observation, after journal.Positions) error {
	return f.step(ctx, after, func(now time.Time) []record.Record {
		records := f.core.Observe(obs, now)
		for _, exit := range f.core.FailedExits() {
			if f.Logs != nil {
				f.Logs.Request(exit)
			}
		}
		return records
	})
}

// FetchLogs publishes containers' last lines until ctx ends.
func (f *Feed) FetchLogs(ctx context.Context) {
	f.Logs.Run(ctx, func(of normalize.FailedExit, lines []string, truncated bool) {
		// It fails only when the term is over.
		_ = f.step(ctx, nil, func(now time.Time) []record.Record { return f.core.ObserveLog(of, lines, truncated, now) })
	})
}

func (f *Feed) step(ctx context.Context, after journal.Positions, change func(now time.Time) []record.Record) error {
	if err := f.sink.WaitForRoom(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	records := change(time.Now())
	f.Metrics.count(records)
	f.sink.Append(records, after)
	return nil
}

// Sweep records that the known objects which match are gone.
func (f *Feed) Sweep(ctx context.Context, gone func(normalize.KnownObject) bool) error {
	return f.each(ctx, schema.GroupKind{}, nil, gone, f.core.MarkGone)
}

// each changes the objects that [normalize.Core.FindAmong] finds.
func (f *Feed) each(ctx context.Context, kind schema.GroupKind, listed map[string]bool, match func(normalize.KnownObject) bool, change func(normalize.KnownObject, time.Time) []record.Record) error {
	f.mu.Lock()
	found := f.core.FindAmong(kind, listed, match)
	f.mu.Unlock()
	return f.changeAll(ctx, found, change)
}

func (f *Feed) changeAll(ctx context.Context, found []normalize.KnownObject, change func(normalize.KnownObject, time.Time) []record.Record) error {
	for _, known := range found {
		if err := f.step(ctx, nil, func(now time.Time) []record.Record { return change(known, now) }); err != nil {
			return err
		}
	}
	return nil
}

// Gap reports that changes since a time could not be read, or were lost.
func (f *Feed) Gap(resource, reason string, from time.Time) {
	to := time.Now().UTC().Truncate(time.Millisecond)
	if from = from.UTC().Truncate(time.Millisecond); from.Unix() <= 0 || from.After(to) {
		from = to
	}
	gap := &events.Gap{Resource: resource, Reason: reason, From: from, To: to, Seconds: to.Sub(from).Seconds()}
	f.Log.Warn().Str("resource", resource).Float64("seconds", gap.Seconds).Str("reason", reason).Msg("a gap; publishing the net changes")
	f.Metrics.gaps.WithLabelValues(resource).Inc()
	f.Announce(events.WatcherGap, gap)
}

// Announce publishes an event about the watcher itself.
func (f *Feed) Announce(t events.Type, gap *events.Gap) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, revision := time.Now().UTC().Truncate(time.Millisecond), f.revision.Add(1)
	e := events.New(record.ID(f.Cluster, f.Name, string(t), strconv.FormatUint(revision, 10)), t, now, events.Data{
		Cluster: f.Cluster, ObservedAt: now, Revision: revision, Watcher: &events.Watcher{Name: f.Name, Gap: gap},
	})
	records := []record.Record{{Event: &e}}
	f.Metrics.count(records)
	f.sink.Append(records, nil)
}

// KeepTime fires the core's timers and takes snapshots until ctx ends. While healthy returns true
// it also publishes heartbeats.
func (f *Feed) KeepTime(ctx context.Context, healthy func() bool) error {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for lastBeat := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		for f.catchingUp.Load() == 0 && f.timerIsDue() {
			if err := f.step(ctx, nil, f.core.Tick); err != nil {
				return err
			}
		}
		if f.catchingUp.Load() == 0 { // A snapshot should not show half a list.
			f.mu.Lock()
			f.sink.SnapshotIfDue(f.core.Dump)
			f.mu.Unlock()
		}
		if time.Since(lastBeat) >= heartbeatEvery && healthy() {
			f.Announce(events.WatcherHeartbeat, nil)
			lastBeat = time.Now()
		}
	}
}

func (f *Feed) timerIsDue() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	due := f.core.Due()
	return !due.IsZero() && !due.After(time.Now())
}
