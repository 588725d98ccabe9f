package feed

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// maxRetryPause is the longest pause after an error, and maxForbiddenPause the longest after a 403.
	maxRetryPause     = time.Second
	maxForbiddenPause = 30 * time.Second
	// resetBackoffAfter is how long a read must last for the pauses to start short again.
	resetBackoffAfter = time.Second
)

// These are the RBAC verbs that a warning about a missing permission can name.
const (
	verbList  = "list"
	verbWatch = "watch"
)

// resourceWatch lists and watches one kind, in one namespace or in all. It does the job of a client-go informer, which
// will not do here: an informer always starts with a list, and cannot resume from a stored position.
type resourceWatch struct {
	watches *Watches
	feed    *Feed

	// resource is the kind as it was first found. Its version may have been dropped since, so requests go by served.
	resource  cluster.Resource
	served    atomic.Pointer[cluster.Resource]
	namespace string // empty for all
	selector  string
	// key names this watch's position in the journal. See position.go.
	key   string
	stage stage
	added addedWhen

	// Only the goroutine in run uses the fields in this group.
	resumeCheck resumeCheck
	// wasSilent says that the last watch request fell silent. The next must deliver something to count as working.
	wasSilent bool

	// mu guards the fields in this group. It is held until a position made from them has been appended. Only the
	// goroutine in run changes version and replay, so it reads those two without the lock.
	mu sync.Mutex
	// version is the last resourceVersion that has been read. It is empty before the first list.
	version string
	replay  replay
	held    heldChanges

	// releases counts the goroutines that wait for the owners of held changes.
	releases sync.WaitGroup
	// heldSince is when the oldest held change was read, or nil.
	heldSince atomic.Pointer[time.Time]
	// fetchSlots has one unit for each request for an owner of this watch's kind that may be in flight.
	fetchSlots *semaphore.Weighted

	// currentAsOfMillis is a time, in Unix milliseconds, before which every change has been read.
	currentAsOfMillis atomic.Int64
	// started is closed once the watch has a position that it can trust, or is known not to get one soon.
	started      chan struct{}
	closeStarted sync.Once
	// failingSince is nil unless requests are failing.
	failingSince atomic.Pointer[time.Time]
	// forbidden is set while we lack the permission to list or watch.
	forbidden atomic.Bool
	progress  watchProgress
}

func (w *Watches) newResourceWatch(resource cluster.Resource, namespace string, when addedWhen) *resourceWatch {
	selector := w.scope.selectorFor(resource)
	rw := &resourceWatch{
		watches:     w,
		feed:        w.feed,
		resource:    resource,
		namespace:   namespace,
		selector:    selector,
		key:         positionKey(resource, namespace, selector),
		stage:       stageOf(resource),
		added:       when,
		resumeCheck: checkAfterFailover,
		held:        heldChanges{groupByUID: map[types.UID]*heldGroup{}},
		fetchSlots:  semaphore.NewWeighted(maxOwnerFetches),
		started:     make(chan struct{}),
	}
	rw.served.Store(&resource)
	if w.relist {
		rw.resumeCheck = mustRelist
	}
	// Later in the term, a stored position would be one that this leader has already left behind.
	if when == addedAtStart {
		rw.loadPosition(w.stored[rw.key])
	}
	return rw
}

// selectorFor returns the label selector to watch a kind with.
func (s Scope) selectorFor(resource cluster.Resource) string {
	if resource.MetadataOnly {
		return ""
	}
	switch resource.Kind.String() {
	case "Node":
		return s.NodeSelector
	case "Pod":
		return s.Selector
	}
	return ""
}

// clientFor returns the client for a namespace, in the version that the cluster serves now.
func (rw *resourceWatch) clientFor(namespace string) cluster.Client {
	return rw.served.Load().ClientFor(namespace)
}

func (rw *resourceWatch) isPods() bool { return rw.resource.Name == "pods" }

// covers reports whether an object is of the kind and in the namespace that this watch reads.
func (rw *resourceWatch) covers(object normalize.KnownObject) bool {
	sameKind := object.Kind == rw.resource.Kind && object.MetadataOnly == rw.resource.MetadataOnly
	inNamespace := rw.namespace == "" || rw.namespace == object.Namespace
	return sameKind && inNamespace
}

// run lists and watches until the term ends, or until the kind is removed from the cluster. It retries all errors of
// the API server.
func (rw *resourceWatch) run(ctx context.Context) error {
	defer rw.feed.Watchdog.Watch("watch "+rw.key, rw.checkProgress)()

	retryBackoff := retry.Backoff(maxRetryPause)
	forbiddenBackoff := retry.Backoff(maxForbiddenPause)
	for {
		began := time.Now()
		verb, err := rw.readAndConfirmRefusal(ctx)
		if ctx.Err() != nil || errors.Is(err, journal.ErrDeposed) {
			return errors.Join(ctx.Err(), err)
		}

		lasted := time.Since(began) > resetBackoffAfter
		if lasted {
			retryBackoff.Reset()
			forbiddenBackoff.Reset()
		}

		// Go straight on after a list, or after a watch that ran for a while. A watch that the server closed at once
		// is followed by a pause even if there was no error, so that this loop cannot spin.
		madeProgress := verb == verbList || lasted
		if err == nil && madeProgress {
			rw.progress.Advance()
			continue
		}
		rw.progress.SetObstacle(err)

		backoff := retryBackoff
		switch {
		case apierrors.IsForbidden(err):
			rw.markForbidden(verb)
			backoff = forbiddenBackoff
		case apierrors.IsNotFound(err) && rw.resource.Custom:
			if removed := rw.rediscover(ctx); removed {
				return rw.retire(ctx)
			}
		case err != nil:
			rw.markFailing(err)
		}
		if err := retry.Sleep(ctx, backoff.NextBackOff()); err != nil {
			return err
		}
	}
}

// readAndConfirmRefusal is read, except that it does not believe the first 403. An API server that is starting refuses
// everyone, so it asks again once the server is ready.
func (rw *resourceWatch) readAndConfirmRefusal(ctx context.Context) (verb string, err error) {
	verb, err = rw.read(ctx)
	isNewRefusal := apierrors.IsForbidden(err) && !rw.forbidden.Load()
	if !isNewRefusal {
		return verb, err
	}
	if err := rw.watches.cluster.Ready(ctx); err != nil {
		return verb, err
	}
	return rw.read(ctx)
}

// read makes the first list, or else runs one watch request to its end. It returns the RBAC verb of its last request.
func (rw *resourceWatch) read(ctx context.Context) (verb string, err error) {
	if rw.version == "" {
		return verbList, rw.firstList(ctx)
	}
	if err := rw.verifyPosition(ctx); err != nil {
		return verbList, err
	}

	err = rw.watch(ctx)
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return verbList, rw.relistAfter410(ctx, err)
	}
	if cluster.IsTooLarge(err) {
		return verbList, rw.relistAfterOversizedChange(ctx)
	}
	if err != nil {
		return verbWatch, err
	}
	return verbWatch, rw.markUnseenOwnersGone(ctx)
}
