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
	// maxBatchPositionsBytes keeps a batch's positions well under maxPositionsHeader.
	maxBatchPositionsBytes = 16 << 10
)

// step is an entry in a Writer's queue. It comes from one call of Append, Sync or
// SnapshotIfDue, and is never split between batches. A large step makes many entries.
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

func stepOf(msg *nats.Msg) step {
	var s step
	s.add(msg)
	return s
}

func (s *step) add(messages ...*nats.Msg) {
	for _, msg := range messages {
		s.messages = append(s.messages, msg)
		s.bytes += msg.Size()
	}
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
		b.positions.size()+s.positions.size() <= maxBatchPositionsBytes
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

// enqueue adds steps to the queue, with no other between them, and wakes the goroutine that stores them.
func (w *Writer) enqueue(steps ...step) {
	w.mu.Lock()
	for _, s := range steps {
		if s.hasOnlyPositions() && w.lastStepTakes(s.positions) {
			// Positions move even when nothing happens in the cluster. Merging them keeps
			// the queue from growing during a NATS outage.
			last := &w.queue[len(w.queue)-1]
			last.positions = combine(last.positions, s.positions)
			continue
		}
		w.queue = append(w.queue, s)
		w.bufferedBytes += s.bytes
		w.snapshots.bytesSince += s.bytes
	}
	w.mu.Unlock()

	notify(w.stepQueued)
}

// lastStepTakes reports whether positions may be merged into the last queued step. A snapshot
// takes none, since they would be newer than its state. The caller holds w.mu.
func (w *Writer) lastStepTakes(positions Positions) bool {
	if len(w.queue) == 0 {
		return false
	}
	last := &w.queue[len(w.queue)-1]
	return last.snapshot == nil && last.positions.size()+positions.size() <= maxBatchPositionsBytes
}

// takeBatch removes as many steps from the queue as fit in one append. It always takes the
// first step, however large. The batch is empty if the queue is.
func (w *Writer) takeBatch() batch {
	w.mu.Lock()
	defer w.mu.Unlock()

	// Discard the signal of the steps that are queued now, since run will store them all without it.
	// It would otherwise wake run again, to find an empty queue.
	select {
	case <-w.stepQueued:
	default:
	}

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
	w.mu.Lock()
	defer w.mu.Unlock()
	if b.bytes > 0 {
		w.bufferedBytes -= b.bytes
		close(w.roomFreed)
		w.roomFreed = make(chan struct{})
	}
	// Sync returns last, so that its caller does not find the batch still counted as buffered.
	for _, stored := range b.waiters {
		close(stored)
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
