package access

import (
	"context"
	"net/http"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Each answer is built in memory, so these limits bound the memory that readers can take.
const (
	// maxConcurrent requests run at once.
	maxConcurrent = 64
	// maxQueued more may wait for their turn, each for up to maxWait.
	maxQueued = 256
	maxWait   = 5 * time.Second
)

// limiter bounds the requests that run at once. Its channels are semaphores, which hold
// one element for each request.
type limiter struct {
	running chan struct{}
	queued  chan struct{}
}

func newLimiter() limiter {
	return limiter{
		running: make(chan struct{}, maxConcurrent),
		queued:  make(chan struct{}, maxQueued),
	}
}

// acquire waits for a slot to run in, which must then be released. It returns a refusal
// if the queue is full, if maxWait passes, or if ctx ends.
func (l limiter) acquire(ctx context.Context) *api.Error {
	select {
	case l.queued <- struct{}{}:
		defer func() { <-l.queued }()
	default:
		return tooManyRequests()
	}

	select {
	case l.running <- struct{}{}:
		return nil
	case <-time.After(maxWait):
		return tooManyRequests()
	case <-ctx.Done():
		return tooManyRequests()
	}
}

func (l limiter) release() { <-l.running }

func tooManyRequests() *api.Error {
	return &api.Error{
		Status:  http.StatusTooManyRequests,
		Message: "the archiver has too many requests at once: try again shortly",
	}
}
