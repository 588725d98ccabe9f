package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/demo"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
	"github.com/taskwire/taskwire/services/watcher/internal/lease"
	"github.com/taskwire/taskwire/services/watcher/internal/logtail"
)

const (
	drainTimeout   = 3 * time.Second
	releaseTimeout = time.Second
)

// errUnfit ends a term in which the Lease was lost.
var errUnfit = fmt.Errorf("%w: the Lease was not renewed", journal.ErrDeposed)

// term stands by, leads for as long as it can, and steps aside. It returns
// journal.ErrDeposed if the watcher should stand by again.
func (w *watcher) term(parent context.Context) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	core := normalize.New(w.core)
	follower := w.stream.Follow(w.role(), core)
	w.status.Use(follower.Check)

	// A leader that cannot store or cannot watch stops renewing the Lease.
	var leading atomic.Pointer[feed.Term]
	permitted, lost, release := w.campaign(follower.Vacant, end, func() bool {
		if term := leading.Load(); term != nil {
			return term.Writer.Check() == nil && (term.Watches == nil || term.Watches.Broken() == nil)
		}
		return follower.CaughtUp()
	})
	writer, err := follower.Lead(ctx, permitted)
	if err != nil {
		release()
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() { // Drain, free the Lease, and then the marker, which standbys watch.
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		writer.Close(drain, release)
	}()

	go func() {
		select {
		case <-ctx.Done():
		case <-writer.Done():
			end(writer.Err())
		case <-lost:
			// If NATS is away for everyone, no successor can publish either, and what
			// is read meanwhile would be lost. So read on until it is stored or refused.
			for writer.Err() == nil && writer.Check() != nil && retry.Sleep(ctx, 100*time.Millisecond) == nil {
			}
			end(cmp.Or(writer.Sync(ctx), errUnfit))
		}
	}()

	w.cfg.Log.Info().Str("name", w.process.Name).Msg("elected leader")
	f := feed.New(w.process, core, writer)
	f.Announce(events.WatcherElected, nil)
	if lost := cmp.Or(writer.Discontinuity, w.lost); lost != "" {
		f.Gap("stream", "Stored events were lost: "+string(lost)+".", writer.LastActive)
	}
	err = w.read(ctx, f, writer, leading.Store)
	w.lost = journal.DiscontinuityIn(writer.Err())
	return cmp.Or(context.Cause(ctx), err)
}

// campaign runs for the Lease, if the watcher uses one.
func (w *watcher) campaign(vacant <-chan struct{}, fail func(error), fit func() bool) (held func() bool, lost <-chan struct{}, release func()) {
	if !w.usesLease() {
		return func() bool { return true }, nil, func() {}
	}
	c := lease.Start(lease.Config{
		Client: w.cluster.Client, Namespace: cmp.Or(w.cfg.LeaseNamespace, w.cluster.Namespace, "default"), Name: w.cfg.LeaseName,
		Identity: w.process.Name, Fit: fit, Ready: w.cluster.Ready, Vacant: vacant, Fail: fail, Log: w.cfg.Log,
	})
	return c.Held, c.Lost, func() {
		ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
		defer cancel()
		c.Release(ctx)
	}
}

// read feeds the core until ctx ends. There is no writer in a dry run, and
// nobody to tell that the term has begun.
func (w *watcher) read(ctx context.Context, f *feed.Feed, writer *journal.Writer, begun func(*feed.Term)) error {
	group, ctx := errgroup.WithContext(ctx)
	stored, holes, storing := journal.Positions{}, false, func() error { return nil }
	if writer != nil {
		stored, holes, storing = writer.Start, writer.Discontinuity == journal.Expired, writer.Check
	}
	term, check := &feed.Term{Writer: writer}, storing
	if !w.cfg.Demo && w.cfg.LogLines > 0 {
		f.Logs = logtail.New(w.cluster.Client, w.cfg.LogLines, w.cfg.Log, w.process.Metrics.Logs)
		group.Go(func() error { f.FetchLogs(ctx); return nil })
	}
	if w.cfg.Demo {
		group.Go(func() error { return demo.Play(ctx, f) })
	} else {
		term.Watches = f.Watch(w.cluster, w.scope(), stored, holes)
		check = func() error { return cmp.Or(storing(), term.Watches.Check()) }
		group.Go(func() error { return term.Watches.Run(ctx) })
	}
	if begun != nil {
		begun(term)
	}
	w.process.Metrics.SetTerm(term)
	defer w.process.Metrics.SetTerm(nil)

	// Ready means that a crash from now on loses nothing, so the positions of the
	// first lists must have been stored.
	var safe atomic.Bool
	w.status.Use(func() error {
		if err := check(); err != nil || safe.Load() {
			return err
		}
		return errors.New("storing the first lists")
	})
	group.Go(func() error {
		for check() != nil && retry.Sleep(ctx, 10*time.Millisecond) == nil {
		}
		safe.Store(writer == nil || writer.Sync(ctx) == nil)
		return nil
	})
	group.Go(func() error { return f.KeepTime(ctx, func() bool { return writer != nil && check() == nil }) })
	return group.Wait()
}
