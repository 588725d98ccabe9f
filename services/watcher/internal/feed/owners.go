package feed

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// ownerFetchTimeout bounds the requests that are made to learn of one owner.
	ownerFetchTimeout = 5 * time.Second
	// ownerWatchDelay is how long an owner that could not be fetched may take to arrive on its own watch.
	ownerWatchDelay   = time.Second
	ownerPollInterval = 5 * time.Millisecond
	// maxClockSkew is how far the API server's clock can be ahead of ours. A position's time may come from either.
	maxClockSkew = 5 * time.Second
)

var podKind = schema.GroupKind{Kind: "Pod"}

// observe passes an object to the core, with the position that holds after it.
//
// The core chooses a pod's task only once, so it should know the pod's owners first. But a pod can arrive before its
// Job, since each kind has its own watch. observe therefore holds such a pod back, and its whole watch with it, until
// the owners are known or cannot be had. That way no stored position ever passes a pod that has not been published.
func (rw *resourceWatch) observe(ctx context.Context, obs normalize.Observation, after journal.Positions) error {
	// An object that was read by its metadata alone does not say what kind it really is.
	if object, ok := obs.Object.(*metav1.PartialObjectMetadata); ok {
		object.APIVersion, object.Kind = rw.resource.Kind.WithVersion(rw.resource.Version).ToAPIVersionAndKind()
	}

	if err := rw.learnOwners(ctx, obs); err != nil {
		return err
	}
	// If the term is ending, an owner may only seem to be missing because its request was canceled.
	if err := ctx.Err(); err != nil {
		return err
	}
	return rw.feed.observe(ctx, obs, after)
}

// learnOwners follows an object's owners upward, such as from a pod to its ReplicaSet and on to the Deployment. It
// stops when the core knows them all, or at the first one that cannot be had.
func (rw *resourceWatch) learnOwners(ctx context.Context, obs normalize.Observation) error {
	lastTriedUID := ""
	for {
		ref := rw.feed.missingOwner(obs.Object)
		if ref == nil || ref.UID == lastTriedUID {
			return nil
		}
		lastTriedUID = ref.UID
		if err := rw.learnOwner(ctx, obs, ref); err != nil {
			return err
		}
	}
}

// learnOwner gets one owner into the core if it can. It fetches only owners whose kind is also watched: the core would
// never hear of the end of any other.
func (rw *resourceWatch) learnOwner(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	fetchCtx, cancel := context.WithTimeout(ctx, ownerFetchTimeout)
	defer cancel()

	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	if kind == podKind {
		return rw.fetchOwnerPod(fetchCtx, obs, ref)
	}

	namespace := obs.Object.GetNamespace()
	ownerWatch := rw.watches.watchOwnerKind(fetchCtx, kind, namespace)
	if ownerWatch == nil {
		rw.watches.warnOnce("the cluster has no kind " + kind.String() +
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

	owner, err := getOwner(fetchCtx, ownerWatch.resource, namespace, ref)
	switch {
	case owner != nil:
		return rw.feed.observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil)
	case err == nil, apierrors.IsNotFound(err):
		// The owner has been deleted. Its own watch may yet deliver it.
	case apierrors.IsForbidden(err):
		rw.watches.warnOnce("missing permission: get " + ownerWatch.resource.String() +
			"; a pod that arrives before its owner waits for it instead")
	case !ownerWatch.resource.Custom:
		// The API server is away, and the pod will be read again when it is back. A custom kind can fail by itself,
		// and must not hold up the pods.
		return err
	}
	return rw.waitForOwner(ctx, obs, ref)
}

// waitForOwner gives an owner that could not be fetched a moment to arrive on its own watch. The objects of a list do
// not wait, or a list with many orphans would take a second for each.
func (rw *resourceWatch) waitForOwner(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	began := time.Now()
	for isLive(obs) && rw.isStillMissing(obs, ref) && time.Since(began) < ownerWatchDelay {
		if err := retry.Sleep(ctx, ownerPollInterval); err != nil {
			return err
		}
	}

	if rw.isPods() && rw.isStillMissing(obs, ref) {
		rw.feed.Log.Warn().Msgf("%s %s/%s is gone; judging the task by its pods",
			ref.Kind, obs.Object.GetNamespace(), ref.Name)
	}
	return nil
}

// fetchOwnerPod gets a pod that owns other pods, as a Spark driver owns its executors. That is needed only in a list,
// which is ordered by name. On a watch the owner has always come first.
func (rw *resourceWatch) fetchOwnerPod(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	if isLive(obs) {
		return nil
	}
	// With a selector, the owner might not be among the watched pods.
	watchesAllPods := rw.isPods() && rw.selector == ""
	if !watchesAllPods {
		return nil
	}
	// Go up only one level. Two pods that own each other would otherwise be fetched forever.
	if rw.fetchingOwnerPod {
		return nil
	}
	rw.fetchingOwnerPod = true
	defer func() { rw.fetchingOwnerPod = false }()

	owner, _ := getOwner(ctx, rw.resource, obs.Object.GetNamespace(), ref)
	if owner == nil {
		return nil
	}
	return rw.observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil)
}

// getOwner fetches the object that ref names. It returns nil, with no error, if the name now belongs to another object.
func getOwner(
	ctx context.Context, resource cluster.Resource, namespace string, ref *events.ObjectRef,
) (metav1.Object, error) {
	found, err := resource.ClientFor(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	owner, ok := found.(metav1.Object)
	if !ok || string(owner.GetUID()) != ref.UID {
		return nil, nil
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
