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
)

const (
	getTimeout = 5 * time.Second
	// ownWatchTime is how long a deleted owner may take to come by on its own watch.
	ownWatchTime = time.Second
	// clockSkew is how far the API server's clock, which a position's time may come from, can be ahead of ours.
	clockSkew = 5 * time.Second
)

// observe holds a pod, and its watch with it, until its owners are known or
// cannot be had. No stored position can pass a pod that is held.
func (s *source) observe(ctx context.Context, obs normalize.Observation, after journal.Positions) error {
	if plain, ok := obs.Object.(*metav1.PartialObjectMetadata); ok {
		plain.APIVersion, plain.Kind = s.resource.Kind.WithVersion(s.resource.Version).ToAPIVersionAndKind()
	}
	for tried := ""; ; {
		ref := s.missingOwner(obs.Object)
		if ref == nil || ref.UID == tried {
			break
		}
		tried = ref.UID
		if err := s.learnOwner(ctx, obs, ref); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err() // The owner was not missing; we are stopping.
	}
	return s.feed.Observe(ctx, obs, after)
}

func (s *source) missingOwner(object metav1.Object) *events.ObjectRef {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	return s.feed.core.MissingOwner(object)
}

// learnOwner gets one owner into the core if it can. It fetches only what is
// also watched: anything else would never be seen to end.
func (s *source) learnOwner(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	asking, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	namespace, kind := obs.Object.GetNamespace(), schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	if kind == (schema.GroupKind{Kind: "Pod"}) {
		return s.fetchPod(asking, obs, ref)
	}
	owners := s.watchOwnerKind(asking, kind, namespace)
	if owners == nil {
		s.once("the cluster has no kind " + kind.String() + ", which pods name as their owner; judging such tasks by their pods")
		return nil
	}
	if owners.resource.Custom {
		_ = await(asking, owners.started)
	}
	missing := func() bool { again := s.missingOwner(obs.Object); return again != nil && again.UID == ref.UID }
	if owners.forbidden.Load() || !missing() {
		return nil
	}

	found, err := owners.resource.In(namespace).Get(asking, ref.Name, metav1.GetOptions{})
	if owner, ok := found.(metav1.Object); err == nil && ok && string(owner.GetUID()) == ref.UID {
		return s.feed.Observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil)
	}
	if apierrors.IsForbidden(err) {
		s.once("missing permission: get " + owners.resource.String() + "; a pod that arrives before its owner waits for it instead")
	} else if err != nil && !apierrors.IsNotFound(err) && !owners.resource.Custom {
		return err // The API server is away; the pod is read again when it is back.
	}
	for began := time.Now(); obs.Origin == (normalize.Origin{}) && missing() && time.Since(began) < ownWatchTime; {
		if err := retry.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	if missing() && s.resource.Name == "pods" {
		s.feed.Log.Warn().Msgf("%s %s/%s is gone; judging the task by its pods", ref.Kind, namespace, ref.Name)
	}
	return nil
}

// fetchPod gets a pod that owns pods, as a Spark driver does, when a list has
// them in another order. On a watch it has always come first.
func (s *source) fetchPod(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
	if obs.Origin == (normalize.Origin{}) || s.resource.Name != "pods" || s.selector != "" || s.fetchingPod {
		return nil
	}
	s.fetchingPod = true // Pods that own each other would never let us out.
	defer func() { s.fetchingPod = false }()
	found, err := s.resource.In(obs.Object.GetNamespace()).Get(ctx, ref.Name, metav1.GetOptions{})
	if owner, ok := found.(metav1.Object); err == nil && ok && string(owner.GetUID()) == ref.UID {
		return s.observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil)
	}
	return nil
}

// sweepOwners records as gone the owners that pods have named, and that this
// watch would have shown by now.
func (s *source) sweepOwners(ctx context.Context) error {
	s.feed.mu.Lock()
	gone := s.feed.core.UnseenOwners(time.UnixMilli(s.current.Load()).Add(-clockSkew), s.covers)
	s.feed.mu.Unlock()
	return s.feed.changeAll(ctx, gone, s.feed.core.MarkGone)
}
