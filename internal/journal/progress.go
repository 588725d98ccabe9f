package journal

// This file lets a service tell whether its follower and its writer advance. Each method returns a count that changes
// with every step, and what is pending. All may be called from any goroutine.

import (
	"errors"
	"fmt"
	"sync"
)

// progress counts the steps of some work, and keeps its latest failure since the last step.
type progress struct {
	mu      sync.Mutex
	steps   uint64
	failure error
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps++
	p.failure = nil
}

func (p *progress) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = err
}

func (p *progress) read() (steps uint64, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.steps, p.failure
}

// Progress counts the times that messages have been read. Some are always pending: a leader stores a marker every two
// seconds, and without a leader the follower should store its own.
func (f *Follower) Progress() (steps uint64, pending error) {
	steps, _ = f.reading.read()
	pending = errors.New("nothing is read from the stream, not even a leader's marker")
	return steps, errors.Join(pending, f.obstacle.get())
}

// StoreProgress counts the batches that are done with. One is always pending, if only to renew the marker.
func (w *Writer) StoreProgress() (steps uint64, pending error) {
	steps, failure := w.storing.read()
	pending = fmt.Errorf("%d bytes wait to be stored in NATS", w.Buffered())
	if failure != nil {
		pending = fmt.Errorf("%w: %w", pending, failure)
	}
	return steps, pending
}

// SnapshotProgress counts the snapshots that have been stored. One is pending from a failure until the next success.
func (w *Writer) SnapshotProgress() (steps uint64, pending error) {
	steps, failure := w.snapshotting.read()
	if failure != nil {
		return steps, fmt.Errorf("cannot store a snapshot: %w", failure)
	}
	return steps, nil
}
