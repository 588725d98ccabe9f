package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/pace"
	"github.com/taskwire/taskwire/internal/util/progress"
)

const (
	// BufferBytes is how much may wait to be stored, during a NATS outage, before
	// [Writer.WaitForRoom] blocks.
	BufferBytes = 64 << 20
	// healthyBufferBytes is the limit while the server answers. A longer queue would use
	// more memory and store nothing sooner.
	healthyBufferBytes = 3 << 20
)

var errClosed = errors.New("the writer is closed")

// Writer appends a role's records to the stream, in order and exactly once.
//
// Its exported methods are safe for concurrent use. They put steps on a queue (queue.go),
// and one goroutine, [Writer.run], takes them off and stores them (fence.go).
type Writer struct {
	// Start holds the positions that were stored when the writer took over.
	Start Positions
	// Since is the cursor of the marker with which the writer took over.
	Since Cursor
	// Discontinuity is set if records were missing from the stream at takeover, so that the
	// state is older than what was once published. If it is [Expired], the state may also
	// lack objects that resuming from Start will not bring back.
	Discontinuity Discontinuity
	// LastActive is when the role's previous writer stored its last marker, or zero.
	LastActive time.Time

	stream   *Stream
	role     Role
	streamID string
	// id is the Writer field of the markers that this writer stores.
	id string
	// key seals the private headers. It does not change once the writer runs.
	key sealKey

	// lifetime ends when the writer stops, and its cause says why.
	lifetime context.Context
	stop     context.CancelCauseFunc
	// stepQueued wakes run, and runEnded is closed when run has returned.
	stepQueued chan struct{}
	runEnded   chan struct{}
	// pacer counts the calls of Append, and makes run linger when they are many.
	pacer *pace.Pacer

	// storing and snapshotting count the batches and the snapshots that have been stored, and keep
	// the latest failure of each. [Writer.StoreProgress] and [Writer.SnapshotProgress] report them.
	storing, snapshotting progress.Counter

	// mu guards the fields of this group.
	mu    sync.Mutex
	queue []step
	// bufferedBytes counts what is queued and what is in flight.
	bufferedBytes int
	// roomFreed is closed, and replaced, whenever bufferedBytes falls.
	roomFreed chan struct{}
	// lastWriteSentAt is when the last acknowledged write was sent. The role was certainly
	// ours at that time, which cannot be said of the time when the acknowledgement came.
	lastWriteSentAt time.Time
	snapshots       snapshotSchedule
	retention       retention

	// The remaining fields need no lock, since one goroutine at a time uses them: first
	// Follower.Lead, then run, and last Close.

	// markerSeq is the sequence of our newest marker. Every write expects it: it is the fence.
	markerSeq uint64
	renewedAt time.Time
	// lastAckedSeq is the sequence of our last acknowledged message, marker or record.
	lastAckedSeq uint64
	appendCount  uint64
	// reconnectsSeen is the client's count of reconnects when we last checked our marker.
	reconnectsSeen uint64
	// positions holds every position, as of the last step that run has finished.
	positions Positions
	// unstoredPositions holds the changes that came with no record. The next marker stores them.
	unstoredPositions Positions
}

// newWriter returns a writer that can store a marker, to claim the role, but does not run yet.
func newWriter(stream *Stream, role Role, streamID string, retention retention) *Writer {
	return &Writer{
		stream:            stream,
		role:              role,
		streamID:          streamID,
		id:                rand.Text(),
		key:               newSealKey(),
		stepQueued:        make(chan struct{}, 1),
		runEnded:          make(chan struct{}),
		pacer:             pace.New(role.Linger),
		roomFreed:         make(chan struct{}),
		retention:         retention,
		reconnectsSeen:    stream.reconnects(),
		unstoredPositions: Positions{},
	}
}

// start runs the writer, which has taken the role with the marker at takeover.
func (w *Writer) start(takeover Cursor, positions Positions) {
	w.Since = takeover
	w.Start = maps.Clone(positions)
	w.markerSeq = takeover.Seq
	w.lastAckedSeq = takeover.Seq
	w.positions = positions

	w.lifetime, w.stop = context.WithCancelCause(context.Background())
	go w.watchRetention(w.lifetime)
	go func() {
		defer close(w.runEnded)
		w.stop(w.run(w.lifetime))
	}()
}

// Append queues records, and the positions that changed with them, to be stored together.
// It does not block. Positions that come with no records are stored within two seconds.
//
// That holds for any number of records: see large_step.go.
func (w *Writer) Append(records []record.Record, positions Positions) {
	if len(records) == 0 && len(positions) == 0 {
		return
	}
	steps, err := w.encodeStep(records, positions)
	if err != nil {
		w.stop(fmt.Errorf("encode a record: %w", err))
		return
	}
	w.pacer.Count()
	w.enqueue(steps...)
}

// encodeStep returns one entry for the queue, or many if the records do not fit in one batch.
func (w *Writer) encodeStep(records []record.Record, positions Positions) ([]step, error) {
	whole := step{positions: positions}
	for _, rec := range records {
		messages, err := w.role.encodeWithinLimit(rec, w.key)
		if err != nil {
			return nil, err
		}
		whole.add(messages...)
		if len(whole.messages) > maxBatchMessages || whole.bytes > maxBatchBytes {
			return w.role.splitLargeStep(records, positions)
		}
	}
	return []step{whole}, nil
}

// WaitForRoom blocks while too much is waiting to be stored. The limit is low while the
// server answers, and rises to [BufferBytes] when it does not.
func (w *Writer) WaitForRoom(ctx context.Context) error {
	limit := BufferBytes
	if w.SinceLastWrite() < requestTimeout {
		limit = healthyBufferBytes
	}
	for {
		w.mu.Lock()
		hasRoom := w.bufferedBytes < limit
		roomFreed := w.roomFreed
		w.mu.Unlock()
		if hasRoom {
			return nil
		}

		select {
		case <-roomFreed:
		case <-time.After(requestTimeout):
			limit = BufferBytes // An outage has begun.
		case <-ctx.Done():
			return ctx.Err()
		case <-w.Done():
			return w.Err()
		}
	}
}

// Sync waits until everything appended so far is stored, positions included.
func (w *Writer) Sync(ctx context.Context) error {
	stored := make(chan struct{})
	w.enqueue(step{stored: stored})
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-w.Done():
		return w.Err()
	}
}

// Buffered returns how many bytes are waiting to be stored.
func (w *Writer) Buffered() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bufferedBytes
}

// SinceLastWrite returns how long ago the writer last stored a record or a marker, and so
// last knew that the role was its own.
func (w *Writer) SinceLastWrite() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.lastWriteSentAt)
}

// Check is a readiness check. It fails once the writer has stored nothing for half of the
// time after which a standby may take over.
func (w *Writer) Check() error {
	if elapsed := w.SinceLastWrite(); elapsed > staleAfter/2 {
		return fmt.Errorf("nothing has been stored in NATS for %s", elapsed.Round(time.Second))
	}
	return nil
}

// Done is closed when the writer has stopped for good. Err then says why.
func (w *Writer) Done() <-chan struct{} { return w.lifetime.Done() }

// Err is nil while the writer runs. It wraps [ErrDeposed] if the role was lost.
func (w *Writer) Err() error { return context.Cause(w.lifetime) }

// Close stores what is queued and then releases the role, as far as it can before ctx ends.
// Between the two it calls drained, unless that is nil. The watcher frees its Lease there,
// so that the Lease is available by the time that a standby sees the role released.
func (w *Writer) Close(ctx context.Context, drained func()) {
	syncErr := w.Sync(ctx)
	w.stop(errClosed)
	<-w.runEnded

	if drained != nil {
		drained()
	}
	if syncErr == nil {
		w.releaseRole(ctx)
	}
}

// run stores the queued steps, and renews the marker, until ctx ends or the role is lost.
func (w *Writer) run(ctx context.Context) error {
	renewal := time.NewTimer(0)
	defer renewal.Stop()
	for {
		next := w.takeBatch()
		if err := w.processBatch(ctx, next); err != nil {
			return err
		}
		w.storing.Advance()
		moreQueued := w.finishBatch(next)
		if moreQueued {
			continue
		}

		renewal.Reset(renewEvery - time.Since(w.renewedAt))
		select {
		case <-w.stepQueued:
			w.pacer.PauseIfBusy(ctx)
		case <-renewal.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// processBatch stores a batch, which may be empty, and then a marker if one is needed.
func (w *Writer) processBatch(ctx context.Context, b batch) error {
	if err := w.storeBatch(ctx, b); err != nil {
		return err
	}
	if b.snapshot != nil {
		if err := w.startSnapshot(ctx, b.snapshot); err != nil {
			return err
		}
	}

	renewalDue := time.Since(w.renewedAt) >= renewEvery
	syncNeedsMarker := len(b.waiters) > 0 && len(w.unstoredPositions) > 0
	if renewalDue || syncNeedsMarker {
		return w.renewMarker(ctx)
	}
	return nil
}
