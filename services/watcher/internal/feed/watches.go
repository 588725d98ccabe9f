package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// backlogTime is how long the timers wait for resumed watches to catch up.
	backlogTime = time.Second
	// failingFor is how long a watch may fail before the watcher is not healthy.
	failingFor = 5 * time.Second
)

// Owners are listed before pods, and pods before Events, so that a first start
// need not fetch or wait for what each refers to.
const (
	ownersStage = iota
	podsStage
	eventsStage
	allStages
)

// Cluster is the part of [cluster.Cluster] that the watches use.
type Cluster interface {
	Builtin(services bool) []cluster.Resource
	Discover(ctx context.Context, match func(group string) bool) ([]cluster.Resource, error)
	Plain(cluster.Resource) cluster.Resource
	Ready(context.Context) error
}

// Scope is what to watch.
type Scope struct {
	// Namespaces is empty for all.
	Namespaces             []string
	Selector, NodeSelector string
	Services               bool
	// Kinds are watched whenever the cluster has them. Other owners' kinds are
	// watched from when a pod first names one.
	Kinds []schema.GroupKind
	// Resources are the names of further kinds, of which only the metadata is read.
	Resources []string
}

// Watches is one watch for each kind and namespace in a scope.
type Watches struct {
	feed    *Feed
	cluster Cluster
	scope   Scope
	stored  journal.Positions
	// relist says that the state may have holes, which only a list can fill.
	relist bool

	group      *errgroup.Group
	running    context.Context
	discovered chan struct{} // closed after the first discovery

	mu      sync.Mutex
	sources []*source
	absent  map[schema.GroupKind]time.Time // when discovery last lacked an owner's kind

	lastWarning atomic.Int64 // Unix seconds
	told        sync.Map     // what has been logged once
}

// Watch prepares to go on from the stored positions.
func (f *Feed) Watch(c Cluster, scope Scope, stored journal.Positions, relist bool) *Watches {
	f.catchingUp.Add(1)
	return &Watches{
		feed: f, cluster: c, scope: scope, stored: stored, relist: relist,
		discovered: make(chan struct{}), absent: map[schema.GroupKind]time.Time{},
	}
}

// Run watches until ctx ends or the sink fails.
func (w *Watches) Run(ctx context.Context) error {
	w.group, w.running = errgroup.WithContext(ctx)
	ctx = w.running
	w.add(true, w.cluster.Builtin(w.scope.Services)...)
	w.group.Go(func() error { return w.discover(ctx) })
	w.group.Go(func() error {
		if err := w.awaitStages(ctx, allStages); err != nil {
			return err
		}
		if w.relist {
			if err := w.feed.step(ctx, nil, w.feed.core.Recount); err != nil {
				return err
			}
		}
		w.feed.Log.Info().Int("watches", len(w.all())).Msg("watching the cluster")
		defer w.feed.catchingUp.Add(-1)
		return retry.Sleep(ctx, backlogTime)
	})
	return w.group.Wait()
}

// add starts to watch the kinds that are not watched yet. What the first list
// of one finds is old news if atStart is set.
func (w *Watches) add(atStart bool, resources ...cluster.Resource) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, resource := range resources {
		if slices.ContainsFunc(w.sources, func(s *source) bool { return s.resource.Kind == resource.Kind && s.resource.Plain == resource.Plain }) {
			continue
		}
		for _, namespace := range resource.Namespaces(w.scope.Namespaces) {
			s := w.newSource(resource, namespace, atStart)
			w.sources = append(w.sources, s)
			w.group.Go(func() error { return s.run(w.running) })
		}
		if resource.Custom {
			w.feed.Log.Info().Msg("watching " + resource.String())
		}
	}
}

func (w *Watches) remove(s *source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sources = slices.DeleteFunc(slices.Clone(w.sources), func(other *source) bool { return other == s })
}

// all returns a list that nobody changes.
func (w *Watches) all() []*source {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.sources)
}

func (w *Watches) sourceOf(k normalize.KnownObject) *source {
	for _, s := range w.all() {
		if s.covers(k) {
			return s
		}
	}
	return nil
}

// Check returns nil once every watch has its place, while they work and pods can be read.
func (w *Watches) Check() error {
	select {
	case <-w.discovered:
	default:
		return errors.New("asking the API server for its kinds")
	}
	readsPods := false
	for _, s := range w.all() {
		select {
		case <-s.started:
		default:
			if s.atStart {
				return errors.New("starting to watch " + s.resource.String())
			}
		}
		readsPods = readsPods || s.stage == podsStage && s.resource.Name == "pods" && !s.forbidden.Load()
	}
	if !readsPods {
		return errors.New("missing permission: list and watch pods")
	}
	return w.Broken()
}

// Broken returns an error if a watch of a built-in kind has been failing, which
// another replica may do better. A custom kind would fail for all alike.
func (w *Watches) Broken() error {
	for _, s := range w.all() {
		if since := s.failingSince.Load(); since != nil && !s.resource.Custom && time.Since(*since) > failingFor {
			return errors.New("the watch of " + s.resource.String() + " is failing")
		}
	}
	return nil
}

// Ages gives, for each watch that is permitted, how long ago it was last known to be current.
func (w *Watches) Ages(yield func(watch string, age time.Duration) bool) {
	for _, s := range w.all() {
		if at := s.current.Load(); at != 0 && !s.forbidden.Load() && !yield(s.key, time.Since(time.UnixMilli(at))) {
			return
		}
	}
}

// awaitStages waits until the sources of the stages before one have started.
func (w *Watches) awaitStages(ctx context.Context, before int) error {
	if before == ownersStage {
		return nil
	}
	if err := await(ctx, w.discovered); err != nil {
		return err
	}
	for _, s := range w.all() {
		if s.stage < before {
			if err := await(ctx, s.started); err != nil {
				return err
			}
		}
	}
	return nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// once logs a warning the first time that it is given.
func (w *Watches) once(warning string) {
	if _, told := w.told.LoadOrStore(warning, true); !told {
		w.feed.Log.Warn().Msg(warning)
	}
}
