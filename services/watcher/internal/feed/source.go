package feed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// source is one watch. It is our own loop, because an informer always starts
// with a list and cannot go on from a stored position.
type source struct {
	*Watches
	resource  cluster.Resource
	namespace string
	selector  string
	stage     int

	// position is the last resourceVersion dealt with, or empty before the first list.
	position string
	// current is when nothing was last known to be missing after position.
	current time.Time

	// started is closed once the source has its place, or is known to be forbidden.
	started      chan struct{}
	start        sync.Once
	failingSince atomic.Pointer[time.Time]
	forbidden    atomic.Bool
}

// key names the source's position. A new scope has a new key, and so no position.
func (s *source) key() string {
	key := s.resource.String()
	if s.namespace != "" {
		key += "/" + s.namespace
	}
	if s.selector != "" {
		key += "?" + s.selector
	}
	return key
}

func (s *source) covers(k normalize.Known) bool {
	return k.Kind == s.resource.Kind && (s.namespace == "" || s.namespace == k.Namespace)
}

func (s *source) run(ctx context.Context) error {
	pause, refusedPause := retry.Backoff(time.Second), retry.Backoff(30*time.Second)
	for {
		began, verb := time.Now(), "watch"
		var err error
		if s.position == "" {
			verb, err = "list", s.firstList(ctx)
		} else if err = s.watch(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			verb, err = "list", s.reconcile(ctx, err)
		}
		if ctx.Err() != nil || errors.Is(err, journal.ErrDeposed) {
			return errors.Join(ctx.Err(), err)
		}

		wait := pause
		if time.Since(began) > time.Second {
			pause.Reset()
		}
		switch {
		case apierrors.IsForbidden(err):
			s.refused(verb)
			wait = refusedPause
		case err != nil:
			s.failed(err)
		case verb == "list":
			continue
		}
		if err := retry.Sleep(ctx, wait.NextBackOff()); err != nil {
			return err
		}
	}
}

// watch follows the API server from the position until the watch ends.
func (s *source) watch(ctx context.Context) error {
	timeout := 5*time.Minute + rand.N(5*time.Minute)
	watchCtx, cancel := context.WithTimeout(ctx, timeout+30*time.Second)
	defer cancel()
	w, err := s.resource.Watch(watchCtx, s.namespace, metav1.ListOptions{
		LabelSelector: s.selector, ResourceVersion: s.position, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(timeout.Seconds())),
	})
	if err != nil {
		return err
	}
	defer w.Stop()

	// A refusal comes as the first event of a watch that opened well, so the
	// watch counts as working only once it has lasted a moment.
	settled := time.After(100 * time.Millisecond)
	for works := false; ; {
		var change watch.Event
		var open bool
		select {
		case <-settled:
			works = true
			s.working()
			continue
		case change, open = <-w.ResultChan():
		}
		if works && (!open || change.Type == watch.Error) && time.Since(s.current) > time.Second {
			s.current = time.Now() // It was quiet, not behind.
		}
		if !open {
			return nil
		}
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		object, ok := change.Object.(metav1.Object)
		if !ok {
			return fmt.Errorf("the watch gave a %T", change.Object)
		}
		after := journal.Positions{s.key(): object.GetResourceVersion()}
		if change.Type == watch.Bookmark {
			s.feed.sink.Append(nil, after)
		} else if err := s.observe(ctx, normalize.Observation{Object: object, Deleted: change.Type == watch.Deleted}, after); err != nil {
			return err
		}
		s.position, s.current = object.GetResourceVersion(), time.Now()
	}
}

func (s *source) working() {
	if s.failingSince.Swap(nil) != nil || s.forbidden.Load() {
		s.feed.Log.Info().Str("resource", s.key()).Msg("watching again")
	}
	s.forbidden.Store(false)
	s.start.Do(func() { close(s.started) })
}

// failed says so once for each outage, however many watches it breaks.
func (s *source) failed(err error) {
	if !s.failingSince.CompareAndSwap(nil, new(time.Now())) {
		return
	}
	if last := s.lastWarning.Load(); time.Since(time.Unix(last, 0)) > 10*time.Second && s.lastWarning.CompareAndSwap(last, time.Now().Unix()) {
		s.feed.Log.Warn().Err(err).Str("resource", s.key()).Msg("waiting for the API server")
	}
}

func (s *source) refused(verb string) {
	if !s.forbidden.Swap(true) {
		where := "in all namespaces"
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
