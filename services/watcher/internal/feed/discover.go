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

const (
	discoveryInterval = 5 * time.Second
	// absentKindCacheTime is how long we believe that the cluster lacks an owner's kind. Without it, each pod of such
	// an owner would run discovery again.
	absentKindCacheTime = time.Second
)

// runDiscovery starts a watch for each wanted kind that the cluster has, or gains later, until ctx ends.
func (w *Watches) runDiscovery(ctx context.Context) error {
	defer w.feed.Watchdog.Watch("discovery", w.checkDiscovery)()

	complete := w.addWantedKinds(ctx, addedAtStart)
	// The pods are listed even if discovery failed. One API group that does not answer must not hold them up.
	close(w.discovered)

	for !complete {
		if err := retry.Sleep(ctx, discoveryInterval); err != nil {
			return err
		}
		complete = w.addWantedKinds(ctx, addedAtStart)
	}

	// Only after a complete discovery is it certain which of the last leader's watches will not be resumed.
	if err := w.dropOldScope(ctx); err != nil {
		return err
	}

	for {
		if err := retry.Sleep(ctx, discoveryInterval); err != nil {
			return err
		}
		w.addWantedKinds(ctx, addedLater)
	}
}

// wantedKinds are the kinds that should be watched and are not yet.
type wantedKinds struct {
	// kinds are from Scope.Kinds.
	kinds []schema.GroupKind
	// names are from Scope.Resources.
	names []string
	// resumed have a stored position. Most are owners' kinds that the last leader added when a pod named them.
	resumed []schema.GroupResource
}

// addWantedKinds runs discovery once, and starts to watch the wanted kinds that it finds. It reports whether every API
// group that it asked has answered.
func (w *Watches) addWantedKinds(ctx context.Context, when addedWhen) (complete bool) {
	wanted := wantedKinds{kinds: w.unwatchedKinds(), names: w.unwatchedNames()}
	if when == addedAtStart {
		wanted.resumed = w.unwatchedStoredResources()
	}
	found, err := w.cluster.Discover(ctx, func(group string) bool { return w.shouldSearch(group, wanted) })

	for _, resource := range found {
		if slices.Contains(wanted.kinds, resource.Kind) || wanted.resumes(resource) {
			w.add(when, resource)
		}
	}
	for _, name := range wanted.names {
		if resource, ok := cluster.FindByName(found, name); ok {
			w.add(when, w.cluster.MetadataOnly(resource))
		} else if err == nil {
			w.warnOnce(noSuchResourceWarning(name))
		}
	}

	w.discovery.SetObstacle(err)
	if err != nil {
		w.feed.Log.Debug().Err(err).Msg("discovery failed")
	}
	return err == nil
}

func (w *Watches) unwatchedKinds() []schema.GroupKind {
	return slices.DeleteFunc(slices.Clone(w.scope.Kinds), func(kind schema.GroupKind) bool {
		return w.has(func(rw *resourceWatch) bool { return !rw.resource.MetadataOnly && rw.resource.Kind == kind })
	})
}

func (w *Watches) unwatchedNames() []string {
	return slices.DeleteFunc(slices.Clone(w.scope.Resources), func(name string) bool {
		return w.has(func(rw *resourceWatch) bool { return rw.resource.MetadataOnly && rw.resource.HasName(name) })
	})
}

func (w *Watches) unwatchedStoredResources() []schema.GroupResource {
	var resources []schema.GroupResource
	for key := range w.stored {
		name := resourceInKey(key)
		watched := w.has(func(rw *resourceWatch) bool { return rw.resource.String() == name })
		if !watched {
			resources = append(resources, schema.ParseGroupResource(name))
		}
	}
	return resources
}

// resumes reports whether a resource is to be watched because the last leader watched it. Services and EndpointSlices
// never are: if they have a position and no watch, then --services has been turned off.
func (wanted wantedKinds) resumes(resource cluster.Resource) bool {
	if resource.Name == "services" || resource.Name == "endpointslices" {
		return false
	}
	return slices.Contains(wanted.resumed, resource.GroupResource())
}

// shouldSearch reports whether an API group may have a wanted kind. Each group costs a request for each version.
func (w *Watches) shouldSearch(group string, wanted wantedKinds) bool {
	for _, kind := range wanted.kinds {
		if kind.Group == group {
			return true
		}
	}
	for _, resource := range wanted.resumed {
		if resource.Group == group {
			return true
		}
	}
	for _, name := range wanted.names {
		if schema.ParseGroupResource(name).Group == group {
			return true
		}
		// A name with no group, such as "certificates", could be anywhere. Searching every group is costly, so that
		// stops once one complete search has failed to find it.
		hasGroup := strings.Contains(name, ".")
		if !hasGroup && !w.hasWarned(noSuchResourceWarning(name)) {
			return true
		}
	}
	return false
}

func noSuchResourceWarning(name string) string {
	return "--resources: the cluster has no " + name +
		"; name a kind as kubectl api-resources does, with its group if it is yet to be installed"
}

// dropOldScope lets go of what the last leader watched and this one does not, as after a change of --namespaces. The
// objects are marked as gone, and the positions are deleted.
func (w *Watches) dropOldScope(ctx context.Context) error {
	dropped := journal.Positions{}
	for key := range w.stored {
		stillWatched := w.has(func(rw *resourceWatch) bool { return rw.key == key })
		if !stillWatched {
			dropped[key] = deletePosition
		}
	}
	if len(dropped) == 0 {
		return nil
	}

	w.feed.Log.Info().Msg("the watched scope has changed")
	isUnwatched := func(object normalize.KnownObject) bool { return w.watchOf(object) == nil }
	if err := w.feed.MarkGone(ctx, isUnwatched); err != nil {
		return err
	}
	w.feed.storePositions(dropped)
	return nil
}

// watchOwnerKind returns the watch for a kind that a pod in a namespace has named as its owner. It starts that watch
// if there is none yet. It returns nil if the cluster has no such kind.
func (w *Watches) watchOwnerKind(ctx context.Context, kind schema.GroupKind, namespace string) *resourceWatch {
	owner := normalize.KnownObject{Kind: kind, Namespace: namespace}
	if rw := w.watchOf(owner); rw != nil {
		return rw
	}

	// The pods that name the kind at the same time share one discovery.
	_, _, _ = w.ownerDiscoveries.Do(kind.String(), func() (any, error) {
		w.addOwnerKind(ctx, kind)
		return nil, nil
	})
	return w.watchOf(owner)
}

func (w *Watches) addOwnerKind(ctx context.Context, kind schema.GroupKind) {
	if w.wasRecentlyAbsent(kind) {
		return
	}

	// If discovery fails, the kind counts as absent for now.
	found, _ := w.discoverGroup(ctx, kind.Group)
	resource, ok := cluster.FindByKind(found, kind)
	switch {
	case !ok:
		w.markAbsent(kind)
	case w.isInFirstStart():
		w.add(addedAtStart, resource)
	default:
		w.add(addedLater, resource)
	}
}

// isInFirstStart reports whether the watcher is making its lists of a cluster that it has never watched before.
func (w *Watches) isInFirstStart() bool {
	return w.feed.isCatchingUp() && len(w.stored) == 0
}

func (w *Watches) wasRecentlyAbsent(kind schema.GroupKind) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.absentAt[kind]) < absentKindCacheTime
}

func (w *Watches) markAbsent(kind schema.GroupKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.absentAt[kind] = time.Now()
}

func (w *Watches) discoverGroup(ctx context.Context, group string) ([]cluster.Resource, error) {
	return w.cluster.Discover(ctx, func(name string) bool { return name == group })
}

// rediscover finds out why the watch of a custom kind got a 404, and reports whether the kind's CRD has been removed.
// If the CRD has only dropped the version that we watch, the watch moves to another version.
func (rw *resourceWatch) rediscover(ctx context.Context) (removed bool) {
	found, err := rw.watches.discoverGroup(ctx, rw.resource.Kind.Group)
	if err != nil {
		return false
	}
	// An API server that is starting serves no custom kinds yet.
	if rw.watches.cluster.Ready(ctx) != nil {
		return false
	}
	rw.markStarted()

	served, ok := cluster.FindByKind(found, rw.resource.Kind)
	if !ok {
		return true
	}
	if rw.resource.MetadataOnly {
		served = rw.watches.cluster.MetadataOnly(served)
	}
	rw.served.Store(&served)
	return false
}

// retire ends the watch of a kind whose CRD has been removed. Its objects are marked as gone, and its position is
// deleted, so that it starts with a list if the CRD comes back.
func (rw *resourceWatch) retire(ctx context.Context) error {
	rw.feed.Log.Warn().Msgf("the cluster no longer has %s; their tasks are judged by their pods", rw.resource)
	if err := rw.waitForHeld(ctx); err != nil {
		return err
	}
	if err := rw.feed.MarkGone(ctx, rw.covers); err != nil {
		return err
	}
	rw.feed.storePositions(journal.Positions{rw.key: deletePosition})
	rw.watches.remove(rw)
	return nil
}
