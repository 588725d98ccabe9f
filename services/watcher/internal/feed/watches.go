package feed

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/progress"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// backlogTime is how long resumed watches get to deliver what happened while there was no leader, before the timers
// start to fire.
const backlogTime = time.Second

// Cluster is the part of [cluster.Cluster] that the watches use.
type Cluster interface {
	Builtin(withServices bool) []cluster.Resource
	Discover(ctx context.Context, match func(group string) bool) ([]cluster.Resource, error)
	MetadataOnly(cluster.Resource) cluster.Resource
	Ready(context.Context) error
}

// Scope says what to watch.
type Scope struct {
	// Namespaces is empty for all.
	Namespaces []string
	// Selector is the label selector for pods, and NodeSelector the one for nodes.
	Selector     string
	NodeSelector string
	// Services adds Services and EndpointSlices.
	Services bool
	// Kinds are custom kinds that are watched whenever the cluster has them. Any other kind of owner is watched from
	// when a pod first names it.
	Kinds []schema.GroupKind
	// Resources are the names in --resources: further kinds, of which only the metadata is read.
	Resources []string
}

// Watches is the set of watches of one term: one for each kind and namespace in a scope.
type Watches struct {
	feed    *Feed
	cluster Cluster
	scope   Scope
	// stored are the positions that the last leader left.
	stored journal.Positions
	// relist says that records were missing when the core's state was folded. Only lists can fill in what they held.
	relist bool
	// releaseTimers ends the hold that keeps the timers from firing until the watches have caught up.
	releaseTimers func()

	// group runs the watches, and groupCtx is its context. A watch that is added while a pod is being handled has to
	// outlive the context of that pod's requests.
	group    *errgroup.Group
	groupCtx context.Context
	// discovered is closed after the first try at discovery.
	discovered chan struct{}
	discovery  progress.Counter
	// ownerDiscoveries are the searches under way for kinds that pods have named as their owners.
	ownerDiscoveries singleflight.Group
	// readinessChecks is the request under way that asks whether the API server is ready.
	readinessChecks singleflight.Group
	// holdSlots has one unit for each change that may be held, by any of the watches.
	holdSlots *semaphore.Weighted

	mu sync.Mutex
	// list is appended to or replaced, but never changed in place, so that [Watches.all] need not copy it.
	list []*resourceWatch
	// absentAt is when discovery last failed to find a kind that a pod names as its owner.
	absentAt map[schema.GroupKind]time.Time

	// lastOutageWarning is in Unix seconds.
	lastOutageWarning atomic.Int64
	// warned has the texts that warnOnce has logged as its keys.
	warned sync.Map
}

// NewWatches prepares watches that resume from the stored positions. With relist, they list all their objects instead.
// The feed's timers are held from now until [Watches.Run] has caught up.
func (f *Feed) NewWatches(c Cluster, scope Scope, stored journal.Positions, relist bool) *Watches {
	return &Watches{
		feed:          f,
		cluster:       c,
		scope:         scope,
		stored:        stored,
		relist:        relist,
		releaseTimers: f.HoldTimers(),
		discovered:    make(chan struct{}),
		holdSlots:     semaphore.NewWeighted(maxHeldChanges),
		absentAt:      map[schema.GroupKind]time.Time{},
	}
}

// Run watches until ctx ends or the journal takes no more records.
func (w *Watches) Run(ctx context.Context) error {
	w.group, w.groupCtx = errgroup.WithContext(ctx)
	w.add(addedAtStart, w.cluster.Builtin(w.scope.Services)...)
	w.group.Go(func() error { return w.runDiscovery(w.groupCtx) })
	w.group.Go(func() error { return w.finishStartup(w.groupCtx) })
	return w.group.Wait()
}

// finishStartup waits until every watch has started and has had time for its backlog, and then lets the timers fire.
func (w *Watches) finishStartup(ctx context.Context) error {
	if err := w.waitForStagesBefore(ctx, stageDone); err != nil {
		return err
	}
	// The missing records may have left the tasks with wrong counts of pods. The lists have brought the pods up to
	// date, so they can be counted again.
	if w.relist {
		if err := w.feed.apply(ctx, nil, w.feed.core.Recount); err != nil {
			return err
		}
	}
	w.feed.Log.Info().Int("watches", len(w.all())).Msg("watching the cluster")

	defer w.releaseTimers()
	return retry.Sleep(ctx, backlogTime)
}

// addedWhen says at what point of a term a watch was added.
type addedWhen int

const (
	// addedAtStart marks a watch that resumes from its stored position if it has one. Otherwise, what its first list
	// finds may have happened long ago, and is published as initial. The watcher is not ready until it has started.
	addedAtStart addedWhen = iota
	// addedLater marks a watch of a kind that has just been installed, or has just been named as an owner. It always
	// starts with a list, and what that finds is published as new.
	addedLater
)

// add starts to watch those of the resources that are not watched yet.
func (w *Watches) add(when addedWhen, resources ...cluster.Resource) {
	w.mu.Lock()
	defer w.mu.Unlock()

	for _, resource := range resources {
		alreadyWatched := slices.ContainsFunc(w.list, func(rw *resourceWatch) bool {
			return rw.resource.Kind == resource.Kind && rw.resource.MetadataOnly == resource.MetadataOnly
		})
		if alreadyWatched {
			continue
		}

		for _, namespace := range resource.Namespaces(w.scope.Namespaces) {
			rw := w.newResourceWatch(resource, namespace, when)
			w.list = append(w.list, rw)
			w.group.Go(func() error { return rw.run(w.groupCtx) })
		}
		if resource.Custom {
			w.feed.Log.Info().Msg("watching " + resource.String())
		}
	}
}

func (w *Watches) remove(rw *resourceWatch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.list = slices.DeleteFunc(slices.Clone(w.list), func(other *resourceWatch) bool { return other == rw })
}

// all returns the present watches. The result can be read without the lock, and must not be changed.
func (w *Watches) all() []*resourceWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.list)
}

// has reports whether any watch matches.
func (w *Watches) has(match func(*resourceWatch) bool) bool {
	return slices.ContainsFunc(w.all(), match)
}

// watchOf returns the watch that covers an object, or nil.
func (w *Watches) watchOf(object normalize.KnownObject) *resourceWatch {
	for _, rw := range w.all() {
		if rw.covers(object) {
			return rw
		}
	}
	return nil
}

// warnOnce logs a warning, unless it has logged the same text before.
func (w *Watches) warnOnce(warning string) {
	if _, repeated := w.warned.LoadOrStore(warning, true); !repeated {
		w.feed.Log.Warn().Msg(warning)
	}
}

func (w *Watches) hasWarned(warning string) bool {
	_, warned := w.warned.Load(warning)
	return warned
}
