package feed

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/retry"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	getTimeout = 5 * time.Second
	// ownWatchTime is how long a deleted owner may take to come by on its own watch.
	ownWatchTime = time.Second
)

// observe holds a pod, and its watch with it, until its owners are known or
// cannot be had. No stored position can pass a pod that is held.
func (s *source) observe(ctx context.Context, obs normalize.Observation, after journal.Positions) error {
	for tried := ""; ; {
		ref := s.missingOwner(obs.Object)
		if ref == nil || ref.UID == tried {
			break
		}
		tried = ref.UID
		owner, gone := s.fetch(ctx, obs.Object.GetNamespace(), ref)
		if owner != nil {
			if err := s.feed.Observe(ctx, normalize.Observation{Object: owner, Origin: obs.Origin}, nil); err != nil {
				return err
			}
		} else if gone && obs.Origin == (normalize.Origin{}) {
			s.awaitOwner(ctx, obs.Object, ref)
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

// fetch returns an owner, or nil and whether it no longer exists.
func (s *source) fetch(ctx context.Context, namespace string, ref *events.ObjectRef) (owner metav1.Object, gone bool) {
	resource, ok := s.resources[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()]
	if !ok || !s.mayWatch(resource.Kind, namespace) {
		return nil, false // What is fetched but not watched would never be seen to end.
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	found, err := resource.Get(ctx, namespace, ref.Name)
	if owner, ok = found.(metav1.Object); err == nil && ok && string(owner.GetUID()) == ref.UID {
		return owner, false
	}
	if apierrors.IsForbidden(err) {
		if _, told := s.refusedGets.LoadOrStore(resource.Kind, true); !told {
			s.feed.Log.Warn().Msgf("missing permission: get %s; a pod that arrives before its owner waits for it instead", resource)
		}
	}
	return nil, true
}

func (s *source) mayWatch(kind schema.GroupKind, namespace string) bool {
	for _, other := range s.sources {
		if other.covers(normalize.Known{Kind: kind, Namespace: namespace}) {
			return !other.forbidden.Load()
		}
	}
	return false
}

// awaitOwner gives an owner that cannot be fetched time to arrive in its own backlog.
func (s *source) awaitOwner(ctx context.Context, object metav1.Object, ref *events.ObjectRef) {
	for began := time.Now(); time.Since(began) < ownWatchTime; {
		if missing := s.missingOwner(object); missing == nil || missing.UID != ref.UID || retry.Sleep(ctx, 5*time.Millisecond) != nil {
			return
		}
	}
}
