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
	"github.com/taskwire/taskwire/internal/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// backlogTime is how long the timers wait for resumed watches to catch up.
const backlogTime = time.Second

// Scope is what to watch.
type Scope struct {
	// Namespaces is empty for all.
	Namespaces             []string
	Selector, NodeSelector string
}

// Watches is one watch for each kind and namespace in a scope.
type Watches struct {
	feed      *Feed
	sources   []*source
	resources map[schema.GroupKind]cluster.Resource
	stored    journal.Positions

	lastWarning atomic.Int64 // Unix seconds
	refusedGets sync.Map     // by kind: already reported
}

// Watch prepares to go on from the stored positions, which were last known to
// be current at lastActive.
func (f *Feed) Watch(c *cluster.Cluster, scope Scope, stored journal.Positions, lastActive time.Time) *Watches {
	w := &Watches{feed: f, resources: map[schema.GroupKind]cluster.Resource{}, stored: stored}
	for _, resource := range c.Builtin() {
		w.resources[resource.Kind] = resource
		namespaces := scope.Namespaces
		if len(namespaces) == 0 || !resource.Namespaced {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			s := &source{Watches: w, resource: resource, namespace: namespace, current: lastActive, started: make(chan struct{})}
			switch resource.Name {
			case "nodes":
				s.selector = scope.NodeSelector
			case "pods":
				s.selector, s.stage = scope.Selector, 1
			case "events":
				s.stage = 2
			}
			s.position = stored[s.key()]
			w.sources = append(w.sources, s)
		}
	}
	f.catchingUp.Add(1)
	return w
}

// Run watches until ctx ends or the sink fails.
func (w *Watches) Run(ctx context.Context) error {
	if err := w.leaveOldScope(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range w.sources {
		group.Go(func() error { return s.run(ctx) })
	}
	group.Go(func() error {
		if err := w.awaitStages(ctx, 3); err != nil {
			return err
		}
		w.feed.Log.Info().Int("watches", len(w.sources)).Msg("watching the cluster")
		defer w.feed.catchingUp.Add(-1)
		return retry.Sleep(ctx, backlogTime)
	})
	return group.Wait()
}

// Check returns nil while every watch that is permitted has its place and works.
func (w *Watches) Check() error {
	for _, s := range w.sources {
		select {
		case <-s.started:
		default:
			return errors.New("starting to watch " + s.resource.String())
		}
		if since := s.failingSince.Load(); since != nil && time.Since(*since) > 5*time.Second {
			return errors.New("the watch of " + s.resource.String() + " is failing")
		}
	}
	return nil
}

// awaitStages waits until the sources of the stages before one have started.
// Owners are listed before pods, and pods before Events, so that a first start
// need not fetch or wait for what each refers to.
func (w *Watches) awaitStages(ctx context.Context, before int) error {
	for _, s := range w.sources {
		if s.stage >= before {
			continue
		}
		select {
		case <-s.started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// leaveOldScope lets go of the namespaces and positions that are no longer watched.
func (w *Watches) leaveOldScope(ctx context.Context) error {
	dropped := journal.Positions{}
	for key := range w.stored {
		if !slices.ContainsFunc(w.sources, func(s *source) bool { return s.key() == key }) {
			dropped[key] = ""
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	w.feed.Log.Info().Msg("the watched scope has changed")
	err := w.feed.Sweep(ctx, func(k normalize.Known) bool {
		return !slices.ContainsFunc(w.sources, func(s *source) bool { return s.covers(k) })
	})
	if err == nil {
		w.feed.sink.Append(nil, dropped)
	}
	return err
}
