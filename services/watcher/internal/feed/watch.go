package feed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// The API server is asked to close each watch after minWatchTimeout and a random part of watchTimeoutJitter. The
	// time is short so that a watch which has silently died is replaced well inside the server's 75 seconds of history.
	minWatchTimeout    = 20 * time.Second
	watchTimeoutJitter = 10 * time.Second
	// timeoutTolerance is how far from that time the server may close a watch for it to count as a normal end.
	timeoutTolerance = time.Second
	// caughtUpAfter is how long a watch must have had no change before its end to show that it has no backlog.
	caughtUpAfter = time.Second

	// silenceGrace is how long we wait for a watch that should have ended and delivers nothing.
	silenceGrace         = 5 * time.Second
	silenceCheckInterval = 2 * time.Second

	// workingAfter is how long a watch must stay open to count as working. A refusal can come as the first event of a
	// watch that opened well.
	workingAfter = 100 * time.Millisecond

	// deadConnectionTime is how long a connection can be dead before its HTTP/2 pings show it.
	deadConnectionTime = 10 * time.Second
)

var errSilent = errors.New("the watch has fallen silent")

// watch opens a watch request at the present position, and handles its changes until it ends. It returns nil if the
// server closed it, and errSilent if the server should have and did not.
func (rw *resourceWatch) watch(ctx context.Context) error {
	// Giving up on a silent request cancels only requestCtx. The changes are handled under ctx.
	requestCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	giveUp := func() { cancel(errSilent) }

	timeout := minWatchTimeout + rand.N(watchTimeoutJitter).Truncate(time.Second)
	stream, err := rw.openWatch(requestCtx, timeout, giveUp)
	if err != nil {
		return err
	}
	defer stream.Stop()
	activity := &watchActivity{openedAt: time.Now(), timeout: timeout}

	var monitors sync.WaitGroup
	if !rw.wasSilent {
		monitors.Go(func() { rw.markWorkingIfStillOpen(requestCtx) })
	}
	monitors.Go(func() { activity.giveUpWhenSilent(requestCtx, giveUp) })
	defer func() {
		cancel(nil)
		monitors.Wait()
	}()

	lastChange := activity.openedAt
	for {
		rw.progress.setListening(true)
		change, open := stream.Next()
		rw.progress.setListening(false)
		if errors.Is(context.Cause(requestCtx), errSilent) {
			rw.wasSilent = true
			return errSilent
		}
		if !open {
			rw.handleClose(activity, lastChange)
			return nil
		}

		activity.markBusy()
		if err := rw.handleChange(ctx, change); err != nil {
			return err
		}
		activity.markIdle()

		// The server sends a bookmark just before it closes a watch, so a bookmark is no sign of a backlog.
		if change.Type != watch.Bookmark {
			lastChange = time.Now()
		}
		if rw.wasSilent {
			rw.wasSilent = false
			rw.markWorking()
		}
	}
}

// openWatch sends the watch request. It calls giveUp if not even the response's headers arrive.
func (rw *resourceWatch) openWatch(
	ctx context.Context, timeout time.Duration, giveUp func(),
) (cluster.WatchStream, error) {
	noAnswer := time.AfterFunc(deadConnectionTime, giveUp)
	defer noAnswer.Stop()

	return rw.clientFor(rw.namespace).Watch(ctx, metav1.ListOptions{
		LabelSelector:       rw.selector,
		ResourceVersion:     rw.version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(timeout.Seconds())),
	})
}

func (rw *resourceWatch) markWorkingIfStillOpen(requestCtx context.Context) {
	if retry.Sleep(requestCtx, workingAfter) == nil {
		rw.markWorking()
	}
}

// handleChange passes one event of the watch to the core, and moves the position past it.
func (rw *resourceWatch) handleChange(ctx context.Context, change watch.Event) error {
	if change.Type == watch.Error {
		return apierrors.FromObject(change.Object)
	}
	object, ok := change.Object.(metav1.Object)
	if !ok {
		return fmt.Errorf("the watch gave a %T", change.Object)
	}

	version := object.GetResourceVersion()
	asOf := earliestTimeOfChange(object)
	if change.Type == watch.Bookmark || rw.replay.isStored(version) {
		rw.storePosition(version, asOf)
		return nil
	}

	obs := normalize.Observation{Object: object, Deleted: change.Type == watch.Deleted}
	return rw.observe(ctx, objectVersion{obs: obs, version: version, asOf: asOf})
}

// handleClose draws conclusions from the time at which the server closed a watch.
func (rw *resourceWatch) handleClose(activity *watchActivity, lastChange time.Time) {
	// A watch that ends early or late may have lost its server, which may come back from a backup.
	offSchedule := (time.Since(activity.openedAt) - activity.timeout).Abs()
	if offSchedule > timeoutTolerance {
		rw.requireResumeCheck(checkAfterOutage)
		return
	}

	// A watch that ran its full time and had nothing more to deliver is current, even if nothing ever changes.
	if time.Since(lastChange) > caughtUpAfter {
		rw.storePosition(rw.version, time.Now().Add(-caughtUpAfter))
		rw.wasSilent = false
	}
}

// watchActivity tells a watch request that has silently died from one that we are merely slow to read.
type watchActivity struct {
	openedAt time.Time
	// timeout is how long after openedAt the server should close the watch.
	timeout time.Duration

	// busy is set while a change is being handled, which can take long if the journal is full.
	busy atomic.Bool
	// idleSince is when the last change had been handled, as a time.Duration since openedAt.
	idleSince atomic.Int64
}

func (a *watchActivity) markBusy() { a.busy.Store(true) }

func (a *watchActivity) markIdle() {
	a.idleSince.Store(int64(time.Since(a.openedAt)))
	a.busy.Store(false)
}

// isSilent reports whether silenceGrace has passed since both the watch's timeout and its last change.
func (a *watchActivity) isSilent() bool {
	if a.busy.Load() {
		return false
	}
	idleSince := time.Duration(a.idleSince.Load())
	return time.Since(a.openedAt) > max(a.timeout, idleSince)+silenceGrace
}

func (a *watchActivity) giveUpWhenSilent(requestCtx context.Context, giveUp func()) {
	for retry.Sleep(requestCtx, silenceCheckInterval) == nil {
		if a.isSilent() {
			giveUp()
		}
	}
}
