package notifier

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/delivery"
)

// lastWords is how long a send that is under way may take once the term ends.
const lastWords = 1300 * time.Millisecond

// shift is a courier at work.
type shift struct {
	*delivery.Courier
	stop context.CancelFunc
	done chan struct{}
}

func (t *term) resumeCursors() {
	for key, cursor := range t.Start {
		if name, ok := strings.CutPrefix(key, sinkKeyPrefix); ok {
			t.cursors[name] = journal.ParseCursor(cursor)
		}
	}
}

// use puts a setup in force. A sink that is new starts at the present, and the
// core then addresses the open alerts to it. One that was taken away loses its place.
func (t *term) use(s *setup, present journal.Cursor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	moved := journal.Positions{}
	for name := range t.cursors {
		if s.targets[name] == nil {
			delete(t.cursors, name)
			moved[sinkKeyPrefix+name] = ""
		}
	}
	for name := range s.targets {
		if _, known := t.cursors[name]; !known {
			t.cursors[name], moved[sinkKeyPrefix+name] = present, present.String()
		}
	}
	t.Append(nil, moved)
	t.store(t.core.SetRules(s.rules, time.Unix(0, t.read.Load().Stamp)), nil)
}

// deliver keeps one courier at work for each sink, through reloads. Those whose
// settings stay the same are left alone.
func (t *term) deliver(ctx context.Context, group *errgroup.Group, current *setup) error {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, abort) })
	paces := map[string]*delivery.Pace{}
	for {
		for name, target := range current.targets {
			if t.shifts[name] != nil {
				continue
			}
			if paces[name] == nil {
				paces[name] = &delivery.Pace{}
			}
			t.startShift(ctx, sending, group, &delivery.Courier{
				Target: target, Leader: t, Stream: delivery.JournalStream{Stream: t.stream}, WebURL: t.cfg.WebURL, Pace: paces[name],
				Log: t.cfg.Log.With().Str("sink", name).Logger(), Results: t.metrics.deliveries.MustCurryWith(prometheus.Labels{"sink": name}),
			})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-t.reloaded:
		}
		current = t.setup.Load()
		t.endShifts(current)
		var present journal.Cursor
		if err := retry.Until(ctx, t.cfg.Log, "the stream", func() (err error) {
			present, err = t.stream.Last(ctx, delivery.Markers)
			return err
		}); err != nil {
			return err
		}
		t.use(current, present)
	}
}

func (t *term) startShift(ctx, sending context.Context, group *errgroup.Group, courier *delivery.Courier) {
	name := courier.Target.Settings.Name
	for _, result := range []string{"sent", "failed", "refused"} {
		courier.Results.WithLabelValues(result) // So that the first of each shows as a rise.
	}
	ctx, stop := context.WithCancel(ctx)
	s := &shift{courier, stop, make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shifts[name] = s
	after := t.cursors[name]
	group.Go(func() error {
		defer close(s.done)
		if err := courier.Run(ctx, sending, after); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// endShifts stops the couriers that a setup has no use for. Each finishes the
// send that it has begun, so that its successor does not repeat it.
func (t *term) endShifts(next *setup) {
	for name, s := range t.shifts {
		if target := next.targets[name]; target == nil || target.Fingerprint != s.Target.Fingerprint {
			s.stop()
			<-s.done
			t.mu.Lock()
			delete(t.shifts, name)
			t.mu.Unlock()
		}
	}
}

// Advance implements delivery.Leader.
func (t *term) Advance(sink string, to journal.Cursor, keep map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var records []record.Record
	for _, alert := range slices.Sorted(maps.Keys(keep)) {
		records = append(records, t.core.SetSinkState(sink, alert, keep[alert], time.Unix(0, to.Stamp))...)
	}
	t.cursors[sink] = to
	t.store(records, journal.Positions{sinkKeyPrefix + sink: to.String()})
}

// Kept implements delivery.Leader.
func (t *term) Kept(sink, alert string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.core.SinkState(sink, alert)
}

// Open implements delivery.Leader.
func (t *term) Open(sink string) []*events.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.core.OpenAlerts(sink)
}

// Overtaken implements delivery.Leader.
func (t *term) Overtaken(ctx context.Context, sink string, from, to time.Time) error {
	return t.reportGap(ctx, "notifier-"+strings.ReplaceAll(sink, ".", "-"), "Sink "+sink+" may have missed alerts: "+string(journal.Expired)+".", from, to)
}
