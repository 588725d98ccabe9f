package notifier

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/notifier/internal/delivery"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// sendGrace is how long a call to a sink may go on after the term has ended. A call that finishes in that time moves
// the sink's cursor, so the next leader does not repeat it.
const sendGrace = 1300 * time.Millisecond

// runningWorker is a sink's worker, with the means to stop it.
type runningWorker struct {
	*delivery.Worker
	cancel context.CancelFunc
	// done is closed when the worker has returned.
	done chan struct{}
}

// superviseWorkers keeps one worker running in the group for each sink, until ctx ends. When the rules are reloaded,
// it puts them in force, and restarts only the workers whose sinks have changed.
//
// Only this goroutine changes t.workers, so it may read the map without holding t.workersMu.
func (t *term) superviseWorkers(ctx context.Context, group *errgroup.Group, loaded *loadedRules) error {
	sendCtx := withGracePeriod(ctx, sendGrace)
	limiters := map[string]*delivery.RateLimiter{}
	for {
		for name, target := range loaded.targets {
			if t.workers[name] != nil {
				continue
			}
			if limiters[name] == nil {
				limiters[name] = &delivery.RateLimiter{}
			}
			t.startWorker(ctx, sendCtx, group, t.newWorker(target, limiters[name]))
		}

		select {
		case <-ctx.Done():
			return nil
		case <-t.reloaded:
		}

		loaded = t.loaded.Load()
		t.stopOutdatedWorkers(loaded)
		present, err := t.lastMarker(ctx)
		if err != nil {
			return err
		}
		t.applyRules(loaded, present)
	}
}

// withGracePeriod returns a context that ends some time after its parent does.
func withGracePeriod(parent context.Context, grace time.Duration) context.Context {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx
}

func (t *term) newWorker(target *sink.Target, limiter *delivery.RateLimiter) *delivery.Worker {
	name := target.Settings.Name
	pageURL, _ := t.cfg.pageURL() // The settings have been validated.
	return &delivery.Worker{
		Target:      target,
		Leader:      t,
		Stream:      delivery.JournalStream{Stream: t.stream},
		WebURL:      pageURL,
		Log:         t.cfg.Log.With().Str("sink", name).Logger(),
		Results:     t.metrics.deliveries.MustCurryWith(prometheus.Labels{"sink": name}),
		RateLimiter: limiter,
	}
}

// startWorker runs a worker in the group, from its sink's cursor.
func (t *term) startWorker(ctx, sendCtx context.Context, group *errgroup.Group, worker *delivery.Worker) {
	name := worker.Target.Settings.Name
	workerCtx, cancel := context.WithCancel(ctx)
	running := &runningWorker{Worker: worker, cancel: cancel, done: make(chan struct{})}

	t.workersMu.Lock()
	t.workers[name] = running
	t.workersMu.Unlock()

	t.mu.Lock()
	cursor := t.sinkCursors[name]
	t.mu.Unlock()

	group.Go(func() error {
		defer close(running.done)
		defer t.watchdog.Watch("sink "+name, worker.Progress)()
		err := worker.Run(workerCtx, sendCtx, cursor)
		if workerCtx.Err() != nil {
			return nil // It was told to stop, and that must not end the term.
		}
		return err
	})
}

// stopOutdatedWorkers stops the workers whose sinks the new rules remove or change. It waits for each to finish the
// send in progress, so that its replacement does not repeat that message.
func (t *term) stopOutdatedWorkers(loaded *loadedRules) {
	for name, worker := range t.workers {
		target := loaded.targets[name]
		if target != nil && target.Fingerprint == worker.Target.Fingerprint {
			continue
		}
		worker.cancel()
		<-worker.done

		t.workersMu.Lock()
		delete(t.workers, name)
		t.workersMu.Unlock()
	}
}

// lastMarker returns the cursor of this leader's latest marker, which is at most about two seconds old.
func (t *term) lastMarker(ctx context.Context) (journal.Cursor, error) {
	var cursor journal.Cursor
	err := retry.Until(ctx, t.cfg.Log, "the stream", func() error {
		var err error
		cursor, err = t.stream.Last(ctx, notifierRole.MarkerFilter())
		return err
	})
	return cursor, err
}

// applyRules gives the rules to the core, and makes the stored cursors match their sinks.
//
// A sink that was removed loses its cursor. A new sink starts at the present, so it is not sent old alerts. It still
// hears of those that are open, because the core publishes them again for it.
func (t *term) applyRules(loaded *loadedRules, present journal.Cursor) {
	t.mu.Lock()
	defer t.mu.Unlock()

	changed := journal.Positions{}
	for name := range t.sinkCursors {
		if loaded.targets[name] == nil {
			delete(t.sinkCursors, name)
			changed[sinkCursorPrefix+name] = "" // An empty value removes the position.
		}
	}
	for name := range loaded.targets {
		if _, hasCursor := t.sinkCursors[name]; !hasCursor {
			t.sinkCursors[name] = present
			changed[sinkCursorPrefix+name] = present.String()
		}
	}
	t.writer.Append(nil, changed)

	now := storedAt(*t.lastRead.Load())
	t.appendRecords(t.core.SetRules(loaded.rules, now), nil)
}

// parseSinkCursors returns the sinks' cursors among the stored positions, by the name of the sink.
func parseSinkCursors(positions journal.Positions) map[string]journal.Cursor {
	cursors := map[string]journal.Cursor{}
	for key, value := range positions {
		if name, isSink := strings.CutPrefix(key, sinkCursorPrefix); isSink {
			cursors[name] = journal.ParseCursor(value)
		}
	}
	return cursors
}
