package journal

// This file lets a service tell whether its follower and its writer advance. Each method returns a count that changes
// with every step, and what is pending. All may be called from any goroutine.

import (
	"errors"
	"fmt"
)

// Progress counts the times that messages have been read. Some are always pending: a leader stores a marker every two
// seconds, and without a leader the follower should store its own.
func (f *Follower) Progress() (steps uint64, pending error) {
	steps, _ = f.reading.Read()
	pending = errors.New("nothing is read from the stream, not even a leader's marker")
	return steps, errors.Join(pending, f.obstacle.get())
}

// StoreProgress counts the batches that are done with. One is always pending, if only to renew the marker.
func (w *Writer) StoreProgress() (steps uint64, pending error) {
	steps, failure := w.storing.Read()
	pending = fmt.Errorf("%d bytes wait to be stored in NATS", w.Buffered())
	if failure != nil {
		pending = fmt.Errorf("%w: %w", pending, failure)
	}
	return steps, pending
}

// SnapshotProgress counts the snapshots that have been stored. One is pending from a failure until the next success.
func (w *Writer) SnapshotProgress() (steps uint64, pending error) {
	steps, failure := w.snapshotting.Read()
	if failure != nil {
		return steps, fmt.Errorf("cannot store a snapshot: %w", failure)
	}
	return steps, nil
}
