package feed

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const discoverEvery = 5 * time.Second

// discover starts a watch for each wanted kind that the cluster has or gains.
func (w *Watches) discover(ctx context.Context) error {
	for atStart, settled := true, false; ; atStart = false {
		err := w.addWanted(ctx, !settled)
		if atStart {
			close(w.discovered) // An API group that does not answer must not hold up the pods.
		}
		if err != nil {
			w.feed.Log.Debug().Err(err).Msg("discovery failed")
		} else if !settled {
			if err := w.leaveOldScope(ctx); err != nil {
				return err
			}
			settled = true
		}
		if err := retry.Sleep(ctx, discoverEvery); err != nil {
			return err
		}
	}
}

// addWanted also adds, at the start, the kinds that the last leader watched.
func (w *Watches) addWanted(ctx context.Context, atStart bool) error {
	wanted := slices.DeleteFunc(slices.Clone(w.scope.Kinds), func(kind schema.GroupKind) bool { return w.watches(kind) })
	asked := slices.DeleteFunc(slices.Clone(w.scope.Resources), func(name string) bool {
		return slices.ContainsFunc(w.all(), func(s *source) bool { return s.resource.Plain && isNamed(s.resource, name) })
	})
	var resumed []schema.GroupResource
	for key := range w.stored {
		if name := resourceIn(key); atStart && !slices.ContainsFunc(w.all(), func(s *source) bool { return s.resource.String() == name }) {
			resumed = append(resumed, schema.ParseGroupResource(name))
		}
	}
	found, err := w.cluster.Discover(ctx, func(group string) bool {
		return slices.ContainsFunc(wanted, func(kind schema.GroupKind) bool { return kind.Group == group }) ||
			slices.ContainsFunc(resumed, func(r schema.GroupResource) bool { return r.Group == group }) ||
			slices.ContainsFunc(asked, func(name string) bool {
				return schema.ParseGroupResource(name).Group == group || !strings.Contains(name, ".") && !w.hasTold(name)
			})
	})
	for _, r := range found {
		ownersKind := r.Name != "services" && r.Name != "endpointslices"
		if slices.Contains(wanted, r.Kind) || ownersKind && slices.Contains(resumed, schema.GroupResource{Group: r.Kind.Group, Resource: r.Name}) {
			w.add(atStart, r)
		}
	}
	for _, name := range asked {
		if i := slices.IndexFunc(found, func(r cluster.Resource) bool { return isNamed(r, name) }); i >= 0 {
			w.add(atStart, w.cluster.Plain(found[i]))
		} else if err == nil {
			w.once(noSuchResource(name))
		}
	}
	return err
}

func noSuchResource(name string) string {
	return "--resources: the cluster has no " + name + "; name a kind as kubectl api-resources does, with its group if it is yet to be installed"
}

func (w *Watches) hasTold(resource string) bool {
	_, told := w.told.Load(noSuchResource(resource))
	return told
}

func isNamed(r cluster.Resource, name string) bool {
	return strings.EqualFold(name, r.String()) || strings.EqualFold(name, r.Name) || strings.EqualFold(name, r.Kind.String())
}

func (w *Watches) watches(kind schema.GroupKind) bool {
	return slices.ContainsFunc(w.all(), func(s *source) bool { return s.resource.Kind == kind && !s.resource.Plain })
}

// watchOwnerKind starts to watch a kind that a pod has named as its owner, and
// returns the watch that covers a namespace, or nil if the cluster has no such kind.
func (w *Watches) watchOwnerKind(ctx context.Context, kind schema.GroupKind, namespace string) *source {
	if s := w.sourceOf(normalize.KnownObject{Kind: kind, Namespace: namespace}); s != nil {
		return s
	}
	w.mu.Lock()
	lookedAt := w.absent[kind]
	w.mu.Unlock()
	if time.Since(lookedAt) < time.Second {
		return nil
	}
	found, _ := w.cluster.Discover(ctx, func(group string) bool { return group == kind.Group })
	if i := slices.IndexFunc(found, func(r cluster.Resource) bool { return r.Kind == kind }); i >= 0 {
		w.add(w.feed.catchingUp.Load() > 0 && len(w.stored) == 0, found[i])
	} else {
		w.mu.Lock()
		w.absent[kind] = time.Now()
		w.mu.Unlock()
	}
	return w.sourceOf(normalize.KnownObject{Kind: kind, Namespace: namespace})
}

// leaveOldScope lets go of the kinds, namespaces and positions that are no longer watched.
func (w *Watches) leaveOldScope(ctx context.Context) error {
	dropped := journal.Positions{}
	for key := range w.stored {
		if !slices.ContainsFunc(w.all(), func(s *source) bool { return s.key == key }) {
			dropped[key] = ""
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	w.feed.Log.Info().Msg("the watched scope has changed")
	err := w.feed.Sweep(ctx, func(k normalize.KnownObject) bool { return w.sourceOf(k) == nil })
	if err == nil {
		w.feed.sink.Append(nil, dropped)
	}
	return err
}
