package feed

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// maxOwnerFetches bounds the requests in flight for the owners that one watch covers. Each kind has its own, so a
	// kind whose reads hang does not delay another.
	maxOwnerFetches = 8
	// ownerFetchTimeout bounds one try to learn of an owner, with the wait for its turn.
	ownerFetchTimeout = 5 * time.Second
	// ownerRetryTime is how long an owner of a built-in kind is asked for while the API server says that it is ready.
	ownerRetryTime = 30 * time.Second
	// ownerWatchDelay is how long an owner that could not be fetched may take to arrive on its own watch.
	ownerWatchDelay   = time.Second
	ownerPollInterval = 20 * time.Millisecond
	// maxClockSkew is how far the API server's clock can be ahead of ours. A position's time may come from either.
	maxClockSkew = 5 * time.Second
)

var podKind = schema.GroupKind{Kind: "Pod"}

// errOwnerGone says that the API server has no object with an owner's name and UID.
var errOwnerGone = errors.New("the owner is gone")

// learnOwners follows an object's owners upward, such as from a pod to its ReplicaSet and on to the Deployment. It
// stops when the core knows them all, or at the first one that cannot be had. It fails only if the term is over.
// fetchPod is what it does about an owner that is itself a pod.
func (rw *resourceWatch) learnOwners(ctx context.Context, obs normalize.Observation, fetchPod ownerFetch) error {
	lastTriedUID := ""
	for {
		// If the term is ending, an owner may only seem to be missing because its request was canceled.
		if err := ctx.Err(); err != nil {
			return err
		}
		ref := rw.feed.missingOwner(obs.Object)
		if ref == nil || ref.UID == lastTriedUID {
			return nil
		}
		lastTriedUID = ref.UID

		fetch := rw.learnOwner
		if kindOf(ref) == podKind {
			fetch = fetchPod
		}
		if err := fetch(ctx, obs, ref); err != nil {
			return err
		}
	}
}

// ownerFetch tries to get the owner that ref names into the core.
type ownerFetch = func(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error

func fetchNothing(context.Context, normalize.Observation, *events.ObjectRef) error { return nil }

func kindOf(ref *events.ObjectRef) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// learnOwner gets one owner into the core if it can. It fetches only owners whose kind is also watched: the core would
// never hear of the end of any other.
func (rw *resourceWatch) learnOwner(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	fetchCtx, cancel := context.WithTimeout(ctx, ownerFetchTimeout)
	defer cancel()

	namespace := obs.Object.GetNamespace()
	ownerWatch := rw.watches.watchOwnerKind(fetchCtx, kindOf(ref), namespace)
	if ownerWatch == nil {
		rw.watches.warnOnce("the cluster has no kind " + kindOf(ref).String() +
			", which pods name as their owner; judging such tasks by their pods")
		return nil
	}
	if ownerWatch.resource.Custom {
		// The watch may have just been added, and its first list may bring the owner.
		_ = waitUntilClosed(fetchCtx, ownerWatch.started)
	}
	if ownerWatch.forbidden.Load() || !rw.isStillMissing(obs, ref) {
		return nil
	}

	owner, err := ownerWatch.getOwner(fetchCtx, namespace, ref)
	// A custom kind can fail by itself for any length of time, so it gets only one try.
	if mayPass(err) && !ownerWatch.resource.Custom {
		owner, err = rw.retryOwner(ctx, ownerWatch, obs, ref)
	}
	if owner != nil {
		return rw.feed.observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil)
	}
	if apierrors.IsForbidden(err) {
		rw.watches.warnOnce("missing permission: get " + ownerWatch.resource.String() +
			"; a pod that arrives before its owner waits for it instead")
	}
	return rw.waitForOwner(ctx, obs, ref, err)
}

// mayPass reports whether a request for an owner has failed in a way that another try could mend.
func mayPass(err error) bool {
	isFinal := errors.Is(err, errOwnerGone) ||
		apierrors.IsForbidden(err) ||
		apierrors.IsBadRequest(err) ||
		cluster.IsTooLarge(err)
	return err != nil && !isFinal
}

// retryOwner asks again for an owner of a built-in kind. Such a request fails when the API server is away, and a pod
// must not get the wrong task from that. So only the time in which the server is ready counts towards giving up. It
// returns neither an owner nor an error if the owner arrives on its own watch.
func (rw *resourceWatch) retryOwner(
	ctx context.Context, ownerWatch *resourceWatch, obs normalize.Observation, ref *events.ObjectRef,
) (metav1.Object, error) {
	pauses := retry.Backoff(maxRetryPause)
	readySince := time.Now()
	for {
		if err := retry.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return nil, err
		}
		if !rw.isStillMissing(obs, ref) {
			return nil, nil
		}
		owner, err := ownerWatch.getOwner(ctx, obs.Object.GetNamespace(), ref)
		if !mayPass(err) {
			return owner, err
		}

		if rw.watches.claimOutageWarning() {
			rw.feed.Log.Warn().Err(err).Str("resource", ownerWatch.key).Msg("pods are waiting for their owners")
		}
		if !rw.watches.isServerReady(ctx) {
			readySince = time.Now()
		}
		if time.Since(readySince) > ownerRetryTime {
			return nil, err
		}
	}
}

// isServerReady asks the API server once for all the callers that want to know at the same time.
func (w *Watches) isServerReady(ctx context.Context) bool {
	_, err, _ := w.readinessChecks.Do("", func() (any, error) { return nil, w.cluster.Ready(ctx) })
	return err == nil
}

// waitForOwner gives an owner that could not be fetched a moment to arrive on its own watch. The objects of a list do
// not wait, since their owners have been listed before them.
func (rw *resourceWatch) waitForOwner(
	ctx context.Context, obs normalize.Observation, ref *events.ObjectRef, fetchErr error,
) error {
	began := time.Now()
	for isLive(obs) && rw.isStillMissing(obs, ref) && time.Since(began) < ownerWatchDelay {
		if err := retry.Sleep(ctx, ownerPollInterval); err != nil {
			return err
		}
	}
	if !rw.isPods() || !rw.isStillMissing(obs, ref) || ctx.Err() != nil {
		return nil
	}

	name := ref.Kind + " " + obs.Object.GetNamespace() + "/" + ref.Name
	if errors.Is(fetchErr, errOwnerGone) {
		rw.feed.Log.Warn().Msg(name + " is gone; judging the task by its pods")
	} else {
		rw.feed.Log.Warn().Err(fetchErr).Msg(name + " cannot be read; judging the task by its pods")
	}
	return nil
}

// fetchOwnerPod gets a pod that owns other pods, as a Spark driver owns its executors. That is needed only in a list,
// which is ordered by name. On a watch the owner has always come first, though it may still be held.
func (rw *resourceWatch) fetchOwnerPod(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	// With a selector, the owner might not be among the watched pods.
	watchesAllPods := rw.isPods() && rw.selector == ""
	if isLive(obs) || !watchesAllPods {
		return nil
	}

	owner, _ := rw.getOwner(ctx, obs.Object.GetNamespace(), ref)
	if owner == nil {
		return nil
	}
	ownerObs := normalize.Observation{Object: owner, Origin: obs.Origin}
	// Go up only one level of pods. Two pods that own each other would otherwise be fetched forever.
	if err := rw.learnOwners(ctx, ownerObs, fetchNothing); err != nil {
		return err
	}
	return rw.feed.observe(ctx, ownerObs, nil)
}

// getOwner fetches the object of this watch's kind that ref names.
func (rw *resourceWatch) getOwner(ctx context.Context, namespace string, ref *events.ObjectRef) (metav1.Object, error) {
	// The API server accepts any text as an owner's name, even one that no object can have.
	if ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		return nil, errOwnerGone
	}

	ctx, cancel := context.WithTimeout(ctx, ownerFetchTimeout)
	defer cancel()
	if err := rw.fetchSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer rw.fetchSlots.Release(1)

	found, err := rw.clientFor(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errOwnerGone
	}
	if err != nil {
		return nil, err
	}
	owner, ok := found.(metav1.Object)
	if !ok || string(owner.GetUID()) != ref.UID {
		return nil, errOwnerGone
	}
	return owner, nil
}

// isStillMissing reports whether the core still lacks that owner of the observed object.
func (rw *resourceWatch) isStillMissing(obs normalize.Observation, ref *events.ObjectRef) bool {
	missing := rw.feed.missingOwner(obs.Object)
	return missing != nil && missing.UID == ref.UID
}

// isLive reports whether an observation is published as news, and not as initial or reconstructed.
func isLive(obs normalize.Observation) bool { return obs.Origin == normalize.Origin{} }

// markUnseenOwnersGone marks as gone the owners that pods have named, and that this watch would have delivered by now
// if they still existed. An example is a Job that was created and deleted inside a gap, and whose pod remains.
func (rw *resourceWatch) markUnseenOwnersGone(ctx context.Context) error {
	createdBefore := rw.currentAsOf().Add(-maxClockSkew)
	gone := rw.feed.unseenOwners(createdBefore, rw.covers)
	return rw.feed.applyToEach(ctx, gone, rw.feed.core.MarkGone)
}
