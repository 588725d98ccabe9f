package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// source is one watch. It is our own loop, because an informer always starts
// with a list and cannot go on from a stored position.
type source struct {
	*Watches
	resource  cluster.Resource
	client    cluster.Client
	namespace string
	selector  string
	key       string
	stage     int
	atStart   bool

	// version is the last resourceVersion dealt with, or empty before the first list.
	version string
	// current is when nothing was last known to be missing, in Unix milliseconds.
	current atomic.Int64
	doubt   doubt
	// wasSilent says that the next watch must deliver something to count as working.
	wasSilent   bool
	fetchingPod bool

	// started is closed once the source has its place, or is known not to get one soon.
	started      chan struct{}
	start        sync.Once
	failingSince atomic.Pointer[time.Time]
	forbidden    atomic.Bool
}

func (w *Watches) newSource(resource cluster.Resource, namespace string, atStart bool) *source {
	s := &source{Watches: w, resource: resource, client: resource.In(namespace), namespace: namespace, atStart: atStart, started: make(chan struct{})}
	switch kind := resource.Kind.String(); {
	case resource.Plain:
	case kind == "Node":
		s.selector = w.scope.NodeSelector
	case kind == "Pod":
		s.selector, s.stage = w.scope.Selector, podsStage
	case kind == "Event", kind == "Service", slices.Contains(normalize.QueueKinds, resource.Kind):
		s.stage = eventsStage
	}
	s.key = keyOf(s)
	if atStart { // Later, a stored position would be one that this leader has left behind.
		s.resume(w.stored[s.key])
	}
	if s.doubt = afterFailover; w.relist {
		s.doubt = holes
	}
	return s
}

func (s *source) run(ctx context.Context) error {
	pause, refusedPause := retry.Backoff(time.Second), retry.Backoff(30*time.Second)
	for {
		began := time.Now()
		verb, err := s.read(ctx)
		if apierrors.IsForbidden(err) && !s.forbidden.Load() {
			if err = s.cluster.Ready(ctx); err == nil {
				verb, err = s.read(ctx)
			}
		}
		if ctx.Err() != nil || errors.Is(err, journal.ErrDeposed) {
			return errors.Join(ctx.Err(), err)
		}
		if time.Since(began) > time.Second {
			pause.Reset()
			refusedPause.Reset()
		}
		wait := pause
		switch {
		case apierrors.IsForbidden(err):
			s.refused(verb)
			wait = refusedPause
		case apierrors.IsNotFound(err) && s.resource.Custom:
			if gone, err := s.leaveIfRemoved(ctx); gone || err != nil {
				return err
			}
		case err != nil:
			s.failed(err)
		case verb == "list" || time.Since(began) > time.Second:
			continue
		}
		if err := retry.Sleep(ctx, wait.NextBackOff()); err != nil {
			return err
		}
	}
}

// read does the next thing that the source needs, and returns its RBAC verb.
func (s *source) read(ctx context.Context) (verb string, err error) {
	if s.version == "" {
		return "list", s.firstList(ctx)
	}
	if s.doubt != none {
		if err := s.settleDoubt(ctx); err != nil {
			return "list", err
		}
	}
	if err = s.watch(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return "list", s.reconcile(ctx, err)
	}
	if err == nil {
		err = s.sweepOwners(ctx)
	}
	return "watch", err
}

// leaveIfRemoved ends the watch of a kind whose CRD has gone. If only its
// version has, it moves to another.
func (s *source) leaveIfRemoved(ctx context.Context) (bool, error) {
	found, err := s.cluster.Discover(ctx, func(group string) bool { return group == s.resource.Kind.Group })
	i := slices.IndexFunc(found, func(r cluster.Resource) bool { return r.Kind == s.resource.Kind })
	// A server that is starting serves no custom kinds yet.
	if err != nil || s.cluster.Ready(ctx) != nil {
		return false, nil
	}
	s.start.Do(func() { close(s.started) })
	if i >= 0 {
		renewed := found[i]
		if s.resource.Plain {
			renewed = s.cluster.Plain(renewed)
		}
		s.client = renewed.In(s.namespace)
		return false, nil
	}
	s.feed.Log.Warn().Msg("the cluster no longer has " + s.resource.String() + "; their tasks are judged by their pods")
	if err := s.feed.Sweep(ctx, s.covers); err != nil {
		return true, err
	}
	s.feed.sink.Append(nil, journal.Positions{s.key: ""})
	s.remove(s)
	return true, nil
}

func (s *source) working() {
	if failed, refused := s.failingSince.Swap(nil) != nil, s.forbidden.Swap(false); refused {
		s.feed.Log.Info().Str("resource", s.key).Msg("permission granted; watching")
	} else if failed && s.resource.Name == "pods" {
		s.feed.Log.Info().Msg("done waiting for the API server")
	}
	s.start.Do(func() { close(s.started) })
}

// failed says so once for each outage, however many watches it breaks.
func (s *source) failed(err error) {
	s.doubt = max(s.doubt, afterOutage)
	if s.resource.Custom {
		s.start.Do(func() { close(s.started) }) // A broken conversion webhook must not hold up the pods.
	}
	if !s.failingSince.CompareAndSwap(nil, new(time.Now())) {
		return
	}
	if last := s.lastWarning.Load(); time.Since(time.Unix(last, 0)) > 10*time.Second && s.lastWarning.CompareAndSwap(last, time.Now().Unix()) {
		s.feed.Log.Warn().Err(err).Str("resource", s.key).Msg("waiting for the API server")
	}
}

func (s *source) refused(verb string) {
	if !s.forbidden.Swap(true) {
		where := "in all namespaces (--namespaces watches only some)"
		if !s.resource.Namespaced {
			where = "in the cluster"
		} else if s.namespace != "" {
			where = "in namespace " + s.namespace
		}
		s.feed.Log.Warn().Msgf("missing permission: %s %s %s; going on without them until it is granted", verb, s.resource, where)
	}
	s.failingSince.Store(nil)
	s.start.Do(func() { close(s.started) })
}
