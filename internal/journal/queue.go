package journal

import (
	"iter"
	"maps"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// These limit one append.
const (
	// maxBatchMessages is the server's default limit on an atomic batch.
	maxBatchMessages = 1000
	maxBatchBytes    = 4 << 20
	// maxBatchPositions keeps the positions header well under NATS's limit of 64 KB.
	maxBatchPositions = 200
)

// step is an entry in a Writer's queue. It comes from one call of Append, Sync or
// SnapshotIfDue, and is never split between batches.
type step struct {
	// messages must be stored together with positions. bytes is their total size.
	messages  []*nats.Msg
	bytes     int
	positions Positions
	// stored is set by Sync. It is closed once all earlier steps are stored.
	stored chan struct{}
	// snapshot is set by SnapshotIfDue. It is the state after all earlier steps.
	snapshot iter.Seq[record.Record]
}

func (s *step) hasOnlyPositions() bool {
	return len(s.messages) == 0 && s.stored == nil && s.snapshot == nil
}

// batch is consecutive steps, joined to be stored in one append.
type batch struct {
	messages  []*nats.Msg
	bytes     int
	positions Positions
	// waiters are the stored channels of the steps.
	waiters []chan struct{}
	// snapshot is set if the last of the steps asks for one.
	snapshot iter.Seq[record.Record]
}

func (b *batch) hasRoomFor(s step) bool {
	return len(b.messages)+len(s.messages) <= maxBatchMessages &&
		b.bytes+s.bytes <= maxBatchBytes &&
		len(b.positions) <= maxBatchPositions
}

func (b *batch) add(s step) {
	b.messages = append(b.messages, s.messages...)
	b.bytes += s.bytes
	maps.Copy(b.positions, s.positions)
	if s.stored != nil {
		b.waiters = append(b.waiters, s.stored)
	}
	b.snapshot = s.snapshot
}

// enqueue adds a step to the queue and wakes the goroutine that stores it.
func (w *Writer) enqueue(s step) {
	w.mu.Lock()
	if s.hasOnlyPositions() && w.lastStepTakesPositions() {
		// Positions move even when nothing happens in the cluster. Merging them keeps
		// the queue from growing during a NATS outage.
		last := &w.queue[len(w.queue)-1]
		last.positions = combine(last.positions, s.positions)
	} else {
		w.queue = append(w.queue, s)
		w.bufferedBytes += s.bytes
		w.snapshots.bytesSince += s.bytes
	}
	w.mu.Unlock()

	notify(w.stepQueued)
}

// lastStepTakesPositions reports whether more positions may be merged into the last queued
// step. A snapshot takes none, since they would be newer than its state. The caller holds w.mu.
func (w *Writer) lastStepTakesPositions() bool {
	if len(w.queue) == 0 {
		return false
	}
	last := &w.queue[len(w.queue)-1]
	return last.snapshot == nil && len(last.positions) < maxBatchPositions
}

// takeBatch removes as many steps from the queue as fit in one append. It always takes the
// first step, however large. The batch is empty if the queue is.
func (w *Writer) takeBatch() batch {
	w.mu.Lock()
	defer w.mu.Unlock()

	b := batch{positions: Positions{}}
	taken := 0
	for _, s := range w.queue {
		if taken > 0 && !b.hasRoomFor(s) {
			break
		}
		b.add(s)
		taken++
		if s.snapshot != nil {
			// The snapshot's marker must be stored before any record that the snapshot lacks.
			break
		}
	}

	clear(w.queue[:taken]) // Otherwise the queue's array would keep the messages alive.
	w.queue = w.queue[taken:]
	return b
}

// finishBatch wakes the calls of Sync and WaitForRoom that wait for a batch to be stored.
// It reports whether more steps are queued.
func (w *Writer) finishBatch(b batch) bool {
	for _, stored := range b.waiters {
		close(stored)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if b.bytes > 0 {
		w.bufferedBytes -= b.bytes
		close(w.roomFreed)
		w.roomFreed = make(chan struct{})
	}
	return len(w.queue) > 0
}

// notify sends on a channel of capacity one, unless a signal is waiting there already.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
