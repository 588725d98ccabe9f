package access

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/retry"
)

const (
	// maxStreams may be open at once. They do not count towards maxConcurrent.
	maxStreams = 1000
	// recheckInterval is how often the caller of an open stream is identified again.
	recheckInterval = 500 * time.Millisecond
)

// Stream is like [Guard.API], for requests that stay open. They have a limit of their own, so that they cannot crowd
// out the others.
//
// Once the caller may no longer read, or may read other namespaces than at first, the request's context ends. Its
// cause is then an [api.Error] that says so.
func (g *Guard) Stream(next http.Handler, scope func(context.Context, []string) context.Context) http.Handler {
	return g.admitTo(make(streamLimiter, maxStreams), scope, func(w http.ResponseWriter, r *http.Request, who caller) {
		ctx, end := context.WithCancelCause(r.Context())
		defer end(nil)
		go func() { end(g.awaitChangeOfAccess(ctx, r, who)) }()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// awaitChangeOfAccess waits until a request would no longer be admitted as it was, or ctx ends, and returns why.
func (g *Guard) awaitChangeOfAccess(ctx context.Context, r *http.Request, admitted caller) error {
	for retry.Sleep(ctx, recheckInterval) == nil {
		who, refusal := g.identify(r)
		if refusal != nil {
			return refusal
		}
		if !who.readsTheSameAs(admitted) {
			return forbidden("the namespaces that you may read have changed: load the present again, " +
				"and follow from there")
		}
	}
	return ctx.Err()
}

func (c caller) readsTheSameAs(other caller) bool {
	// Nil means every namespace, and an empty list none.
	return (c.namespaces == nil) == (other.namespaces == nil) && slices.Equal(c.namespaces, other.namespaces)
}

// streamLimiter is a semaphore. It has no queue, since a stream that is open may never end.
type streamLimiter chan struct{}

func (l streamLimiter) acquire(context.Context) *api.Error {
	select {
	case l <- struct{}{}:
		return nil
	default:
		return &api.Error{
			Status:  http.StatusTooManyRequests,
			Message: fmt.Sprintf("the archiver has %d event streams open: close some, or add a replica", cap(l)),
		}
	}
}

func (l streamLimiter) release() { <-l }
