package watcher

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/demo"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
	"github.com/taskwire/taskwire/services/watcher/internal/logtail"
)

// startupPollInterval is how often a new leader looks whether its watches have started.
const startupPollInterval = 10 * time.Millisecond

// newTerm prepares the watches to resume from the positions that the writer found. In a dry run the writer is nil.
func (w *watcher) newTerm(f *feed.Feed, writer *journal.Writer) *feed.Term {
	term := &feed.Term{Writer: writer}
	if w.cfg.Demo {
		return term
	}

	var stored journal.Positions
	relist := false
	if writer != nil {
		stored = writer.Start
		// If records expired before they were folded, the state has holes that resuming would not fill.
		relist = writer.Discontinuity == journal.Expired
	}
	term.Watches = f.NewWatches(w.cluster, w.scope(), stored, relist)
	return term
}

// lead runs the watches, or the demo, along with the readers of logs and the timers, until ctx ends or one of them
// fails.
func (w *watcher) lead(ctx context.Context, f *feed.Feed, term *feed.Term) error {
	group, ctx := errgroup.WithContext(ctx)

	if !w.cfg.Demo && w.cfg.LogLines > 0 {
		fetches := w.process.Metrics.LogFetches
		fetchLogs := f.UseLogs(logtail.New(w.cluster.Client, w.coreConfig.Scanner, w.cfg.LogLines, w.cfg.Log, fetches))
		group.Go(func() error {
			fetchLogs(ctx)
			return nil
		})

		prober := logtail.NewProber(w.cluster.Client, w.cfg.Log, w.process.Metrics.LogProbes)
		group.Go(func() error {
			prober.Run(ctx, f)
			return nil
		})
	}
	group.Go(func() error { return f.ReviewStallDetectors(ctx) })
	if w.cfg.Demo {
		group.Go(func() error { return demo.Play(ctx, f) })
	} else {
		group.Go(func() error { return term.Watches.Run(ctx) })
	}

	w.process.Metrics.SetTerm(term)
	defer w.process.Metrics.SetTerm(nil)

	ready := &leaderReadiness{term: term}
	w.status.Use(ready.check)
	group.Go(func() error {
		ready.waitUntilStored(ctx)
		return nil
	})

	sendsHeartbeats := func() bool {
		isDryRun := term.Writer == nil
		return !isDryRun && term.Check() == nil
	}
	group.Go(func() error { return f.RunTimers(ctx, sendsHeartbeats) })

	return group.Wait()
}

// leaderReadiness decides whether a leader is ready. Being ready promises that a crash from now on loses nothing. So
// it is not enough that the watches have started: the positions of their first lists must also have been stored.
type leaderReadiness struct {
	term             *feed.Term
	firstListsStored atomic.Bool
}

func (r *leaderReadiness) check() error {
	if err := r.term.Check(); err != nil {
		return err
	}
	if !r.firstListsStored.Load() {
		return errors.New("storing the first lists")
	}
	return nil
}

// waitUntilStored waits for the watches to start, and then for the journal to store all that they have appended.
func (r *leaderReadiness) waitUntilStored(ctx context.Context) {
	for r.term.Check() != nil {
		if err := retry.Sleep(ctx, startupPollInterval); err != nil {
			break
		}
	}

	isDryRun := r.term.Writer == nil
	if isDryRun || r.term.Writer.Sync(ctx) == nil {
		r.firstListsStored.Store(true)
	}
}
