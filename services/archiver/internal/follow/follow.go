// Package follow hands the archive's events to many followers at once, in order.
//
// One goroutine ([Hub.Run]) polls the end of the event log, and keeps the newest pages in memory (recent.go). A
// follower is only a cursor: [Hub.Next] serves it from those pages, or from Postgres while it is behind them. Nothing
// is queued for it, so a slow one costs no memory and holds up nobody.
//
// Polling, unlike LISTEN, works through PgBouncer, and shows the same on a replica that is not ingesting.
package follow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// pollInterval is how often the log is checked while anyone follows it. It is most of a follower's delay.
	pollInterval = 50 * time.Millisecond
	// retryInterval takes its place after a failure.
	retryInterval = time.Second
)

// ErrStopped says that the archiver is shutting down.
var ErrStopped = errors.New("the archiver is shutting down")

// Hub is what the followers of one archiver share.
type Hub struct {
	db     *store.Store
	log    zerolog.Logger
	recent *recentPages

	followers atomic.Int64
	// joined wakes Run when a follower comes.
	joined chan struct{}
	// stopped is closed when Run returns.
	stopped chan struct{}
	dropped prometheus.Counter
}

// New returns a hub, which must then be run.
func New(db *store.Store, log zerolog.Logger, metrics prometheus.Registerer) *Hub {
	h := &Hub{
		db:      db,
		log:     log,
		recent:  newRecentPages(),
		joined:  make(chan struct{}, 1),
		stopped: make(chan struct{}),
	}
	factory := promauto.With(metrics)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "taskwire_archiver_followers",
		Help: "Event streams that are open on this process.",
	}, func() float64 { return float64(h.followers.Load()) })
	h.dropped = factory.NewCounter(prometheus.CounterOpts{
		Name: "taskwire_archiver_followers_dropped_total",
		Help: "Event streams that this process ended because they were read too slowly.",
	})
	return h
}

// Run reads the log's new pages while there are followers, until ctx ends. That also ends every follower.
func (h *Hub) Run(ctx context.Context) {
	defer close(h.stopped)
	for h.awaitFollower(ctx) {
		wait := pollInterval
		if err := h.readNewPages(ctx); err != nil {
			// With no pages in memory each follower asks Postgres itself, and learns what this means for it.
			h.log.Debug().Err(err).Msg("lost the end of the event log")
			h.recent.restartAt(store.LogCursor{})
			wait = retryInterval
		}
		if retry.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// awaitFollower waits until there is a follower. It returns false if ctx ends first.
func (h *Hub) awaitFollower(ctx context.Context) bool {
	for h.followers.Load() == 0 {
		h.recent.restartAt(store.LogCursor{})
		select {
		case <-h.joined:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// readNewPages brings the pages in memory up to the end of the log.
func (h *Hub) readNewPages(ctx context.Context) error {
	present, err := h.db.Tail().Present(ctx)
	if err != nil {
		return err
	}
	end := h.recent.end()
	if end == (store.LogCursor{}) {
		h.recent.restartAt(present)
		return nil
	}

	caughtUp := end.Segment == present.Segment && end.Seq == present.Seq
	for !caughtUp {
		page, err := h.db.Tail().Read(ctx, h.recent.end(), store.Query{})
		if err != nil {
			return err
		}
		h.recent.add(page)
		caughtUp = page.CaughtUp
	}
	return nil
}

// Join counts a follower, until leave is called. Only a follower that has joined may call Next.
func (h *Hub) Join() (leave func()) {
	h.followers.Add(1)
	select {
	case h.joined <- struct{}{}:
	default: // Run has been woken already.
	}
	return func() { h.followers.Add(-1) }
}

// CountDropped counts a follower that was dropped for being slow.
func (h *Hub) CountDropped() { h.dropped.Inc() }

// Next waits for the next page after a cursor that has something for the query and the caller's scope. If none
// comes within the time-out, it returns an empty page, whose Next says how far it has looked.
//
// The cursor must come from a page, since a client's own is checked only by [store.LogReader.Read].
func (h *Hub) Next(
	ctx context.Context, from store.LogCursor, q store.Query, timeout time.Duration,
) (store.LogPage, error) {
	timedOut := time.After(timeout)
	for {
		// This comes before the read, so that no change in between is missed.
		changed := h.recent.changes()
		page, err := h.read(ctx, from, q)
		if err != nil || !page.IsEmpty() {
			return page, err
		}
		from = page.Next

		if !page.CaughtUp {
			changed = alreadyClosed
		}
		select {
		case <-changed:
		case <-timedOut:
			return page, nil
		case <-ctx.Done():
		case <-h.stopped:
		}
	}
}

// alreadyClosed is a channel that nobody has to wait for.
var alreadyClosed = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// read returns the page after a cursor, from memory if it is there.
func (h *Hub) read(ctx context.Context, from store.LogCursor, q store.Query) (store.LogPage, error) {
	select {
	case <-ctx.Done():
		return store.LogPage{}, ctx.Err()
	case <-h.stopped:
		return store.LogPage{}, ErrStopped
	default:
	}

	if page, found := h.recent.after(from); found {
		return page.Filter(ctx, from, q), nil
	}
	return h.db.Backlog().Read(ctx, from, q)
}
