package feed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/internal/normalize"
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
	idleSince, look := opened, time.NewTicker(100*time.Millisecond)
	defer look.Stop()
	for works := false; ; {
		select {
		case change, open := <-w.ResultChan():
			if !open {
				return s.ended(opened, lasts, idleSince)
			}
			if err := s.take(ctx, change); err != nil {
				return err
			}
			if idleSince = time.Now(); s.wasSilent {
				s.wasSilent = false
				s.working()
			}
		case <-look.C:
			// A refusal comes as the first event of a watch that opened well, so
			// the watch counts as working only once it has lasted a moment.
			if !works {
				if works = true; !s.wasSilent {
					s.working()
				}
				look.Reset(2 * time.Second)
			}
			if time.Since(idleSince) > overdue && time.Since(opened) > lasts+overdue {
				s.wasSilent = true
				return errSilent
			}
		}
	}
}

// ended learns from how a watch was closed.
func (s *source) ended(opened time.Time, lasts time.Duration, idleSince time.Time) error {
	switch age := time.Since(opened); {
	case age < lasts-time.Second || age > lasts+time.Second:
		s.doubt = max(s.doubt, afterOutage)
	case time.Since(idleSince) > time.Second: // It ran its time and had nothing more.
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
