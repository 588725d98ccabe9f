package delivery

import (
	"errors"
	"fmt"
	"sync"

	"github.com/taskwire/taskwire/internal/monitor"
)

var (
	errNotReading = errors.New("nothing is read from the stream")
	errSending    = errors.New("a message waits for the sink's rate limit, or for its answer")
)

// progress is how far a worker has come. It is safe for concurrent use.
type progress struct {
	mu sync.Mutex
	// steps counts the messages that have been read or sent.
	steps uint64
	// sinkErr is set while a message is being sent, and says why that is not over.
	sinkErr error
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps++
	p.sinkErr = nil
}

func (p *progress) waitForSink(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sinkErr = reason
}

// Progress is a [monitor.Progress]. A worker always has something to read, since the leader stores a marker every two
// seconds. A sink that is down leaves the notifier ready, because no other replica would do better.
func (w *Worker) Progress() (steps uint64, pending error) {
	p := &w.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sinkErr != nil {
		return p.steps, monitor.StayReady(fmt.Errorf("its alerts are kept: %w", p.sinkErr))
	}
	return p.steps, errNotReading
}
