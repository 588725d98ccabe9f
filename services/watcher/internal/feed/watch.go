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

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
)

const (
	// watchTime is how long the server is asked to keep a watch, at least. It is
	// short so that one which has silently died is replaced well inside the API
	// server's 75 s of history.
	watchTime = 20 * time.Second
	// overdue is how long past its time a silent watch is given.
	overdue = 5 * time.Second
	// deadLink is how long a connection can be dead before its pings show it.
	deadLink = 10 * time.Second
)

var errSilent = errors.New("the watch has fallen silent")

// watch follows the API server from the position until the watch ends.
func (s *source) watch(ctx context.Context) error {
	lasts := watchTime + rand.N(watchTime/2).Truncate(time.Second)
	watching, end := context.WithCancelCause(ctx)
	defer end(nil)
	opening := time.AfterFunc(deadLink, func() { end(errSilent) })
	w, err := s.client.Watch(watching, metav1.ListOptions{
		LabelSelector: s.selector, ResourceVersion: s.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lasts.Seconds())),
	})
	if opening.Stop(); err != nil {
		return err
	}
	defer w.Stop()

	opened := time.Now()
	var busy atomic.Bool
	var idleSince atomic.Int64 // in time since it opened
	var guard sync.WaitGroup
	defer guard.Wait()
	defer end(nil)
	doubted := s.wasSilent
	guard.Go(func() {
		// A refusal comes as the first event of a watch that opened well, so
		// the watch counts as working only once it has lasted a moment.
		if retry.Sleep(watching, 100*time.Millisecond) == nil && !doubted {
			s.working()
		}
		for retry.Sleep(watching, 2*time.Second) == nil {
			if age := time.Since(opened); !busy.Load() && age > max(lasts, time.Duration(idleSince.Load()))+overdue {
				end(errSilent)
			}
		}
	})

	for lastChange := opened; ; {
		change, open := w.Next()
		if errors.Is(context.Cause(watching), errSilent) {
			s.wasSilent = true
			return errSilent
		}
		if !open {
			return s.ended(opened, lasts, lastChange)
		}
		busy.Store(true)
		if err := s.take(ctx, change); err != nil {
			return err
		}
		if change.Type != watch.Bookmark { // One comes just before the end, and is no sign of a backlog.
			lastChange = time.Now()
		}
		idleSince.Store(int64(time.Since(opened)))
		if busy.Store(false); s.wasSilent {
			s.wasSilent = false
			s.working()
		}
	}
}

// ended learns from how a watch was closed.
func (s *source) ended(opened time.Time, lasts time.Duration, lastChange time.Time) error {
	switch age := time.Since(opened); {
	case age < lasts-time.Second || age > lasts+time.Second:
		s.doubt = max(s.doubt, afterOutage)
	case time.Since(lastChange) > time.Second: // It ran its time and had nothing more.
		s.advance(s.version, time.Now().Add(-time.Second))
		s.wasSilent = false
	}
	return nil
}

func (s *source) take(ctx context.Context, change watch.Event) error {
	if change.Type == watch.Error {
		return apierrors.FromObject(change.Object)
	}
	object, ok := change.Object.(metav1.Object)
	if !ok {
		return fmt.Errorf("the watch gave a %T", change.Object)
	}
	version, at := object.GetResourceVersion(), changedAt(object)
	if change.Type == watch.Bookmark {
		s.advance(version, at)
		return nil
	}
	err := s.observe(ctx, normalize.Observation{Object: object, Deleted: change.Type == watch.Deleted}, s.positionAt(version, at))
	if err == nil {
		s.reached(version, at)
	}
	return err
}
