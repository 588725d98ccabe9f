package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/record"
)

const (
	// maxBatch is the server's default limit on an atomic batch.
	maxBatch      = 1000
	maxBatchBytes = 4 << 20
	// maxMoved keeps the positions header well under NATS's 64 KB.
	maxMoved = 200
	// BufferBytes is how much may wait to be stored before WaitForRoom blocks.
	BufferBytes = 64 << 20
)

var errClosed = errors.New("the writer is closed")

// step is records that must be stored together, and the positions after them.
type step struct {
	messages  []*nats.Msg
	bytes     int
	positions Positions
	stored    chan struct{}           // closed once it is, if someone waits
	snapshot  iter.Seq[record.Record] // not nil for a step that only takes one
}

// Writer appends a role's records in order. Its methods are safe for concurrent use.
type Writer struct {
	// Start holds the positions that were stored when the writer took over.
	Start Positions
	// Since is the place on the stream where the writer took over.
	Since Cursor
	// Discontinuity is set if records were missing from the stream, so that the state is
	// older than what was once published. After Overtaken it may also have holes
	// that going on from Start will not fill.
	Discontinuity Discontinuity
	// LastActive is when the role's previous writer was last heard of, or zero.
	LastActive time.Time

	stream   *Stream
	role     Role
	streamID string
	id       string

	wake chan struct{}
	life context.Context
	end  context.CancelCauseFunc
	done chan struct{}

	mu        sync.Mutex
	queue     []step
	bytes     int           // queued or in flight
	roomMade  chan struct{} // closed and replaced after every append
	confirmed time.Time     // when the last write that succeeded was sent
	snapshots snapshotSchedule
	retention retention

	// These belong to the goroutine that writes.
	markerSeq  uint64
	markerAt   time.Time
	lastSeq    uint64
	appends    uint64
	reconnects uint64
	positions  Positions // true of what is stored
	unstored   Positions // those of them that the stream does not have yet
}

func newWriter(s *Stream, role Role, streamID string, keeps retention) *Writer {
	return &Writer{
		stream: s, role: role, streamID: streamID, id: rand.Text(), retention: keeps,
		wake: make(chan struct{}, 1), done: make(chan struct{}), roomMade: make(chan struct{}), unstored: Positions{},
		reconnects: s.nc.Stats().Reconnects,
	}
}

func (w *Writer) start(marker Cursor, positions Positions, lastActive time.Time) {
	w.Since, w.markerSeq, w.lastSeq = marker, marker.Seq, marker.Seq
	w.positions, w.Start, w.LastActive = positions, maps.Clone(positions), lastActive
	w.life, w.end = context.WithCancelCause(context.Background())
	go w.watchRetention(w.life)
	go func() {
		defer close(w.done)
		w.end(w.run(w.life))
	}()
}

// Append queues records, to be stored together and with the positions that hold
// after them. It does not block. Positions alone are stored within two seconds.
func (w *Writer) Append(records []record.Record, positions Positions) {
	s := step{positions: positions}
	for _, rec := range records {
		messages, err := w.role.encode(rec)
		if err != nil {
			w.end(fmt.Errorf("encode a record: %w", err))
			return
		}
		if len(s.messages)+len(messages) > maxBatch { // Too many to be atomic; the position goes with the last.
			w.enqueue(step{messages: s.messages, bytes: s.bytes})
			s.messages, s.bytes = nil, 0
		}
		for _, msg := range messages {
			s.messages, s.bytes = append(s.messages, msg), s.bytes+msg.Size()
		}
	}
	if len(s.messages) > 0 || len(positions) > 0 {
		w.enqueue(s)
	}
}

func (w *Writer) enqueue(s step) {
	w.mu.Lock()
	if n := len(w.queue); n > 0 && len(s.messages) == 0 && s.stored == nil && s.snapshot == nil && w.queue[n-1].snapshot == nil && len(w.queue[n-1].positions) < maxMoved {
		last := &w.queue[n-1] // So that a quiet outage does not grow the queue.
		last.positions = union(last.positions, s.positions)
	} else {
		w.queue, w.bytes = append(w.queue, s), w.bytes+s.bytes
		w.snapshots.written += s.bytes
	}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func union(a, b Positions) Positions {
	both := make(Positions, len(a)+len(b))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// WaitForRoom blocks while BufferBytes are waiting to be stored.
func (w *Writer) WaitForRoom(ctx context.Context) error {
	limit := BufferBytes
	if w.SinceLastWrite() < requestTimeout {
		limit = 3 << 20 // While the server keeps up, more would only be memory.
	}
	for {
		w.mu.Lock()
		full, roomMade := w.bytes >= limit, w.roomMade
		w.mu.Unlock()
		if !full {
			return nil
		}
		select {
		case <-roomMade:
		case <-time.After(requestTimeout):
			limit = BufferBytes
		case <-ctx.Done():
			return ctx.Err()
		case <-w.life.Done():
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
	case <-w.life.Done():
		return w.Err()
	}
}

// Buffered is how many bytes wait to be stored.
func (w *Writer) Buffered() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bytes
}

// SinceLastWrite is how long ago the writer last knew the role to be its own.
func (w *Writer) SinceLastWrite() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.confirmed)
}

// Check returns an error if the writer has not got through for a while.
func (w *Writer) Check() error {
	if silence := w.SinceLastWrite(); silence > staleAfter/2 {
		return fmt.Errorf("nothing has been stored in NATS for %s", silence.Round(time.Second))
	}
	return nil
}

// Done is closed when the writer has stopped for good; Err then says why.
func (w *Writer) Done() <-chan struct{} { return w.life.Done() }

// Err is nil while the writer runs. It wraps ErrDeposed if the role was lost.
func (w *Writer) Err() error { return context.Cause(w.life) }

// Close stores what is queued and gives the role up, as far as it can before
// ctx ends. In between it calls drained, if that is set.
func (w *Writer) Close(ctx context.Context, drained func()) {
	err := w.Sync(ctx)
	w.end(errClosed)
	<-w.done
	if drained != nil {
		drained()
	}
	if err == nil && w.putMarker(ctx, marker{Released: true}) != nil && w.adoptMarker(ctx) == nil {
		_ = w.putMarker(ctx, marker{Released: true}) // Unreleased, it goes stale in ten seconds.
	}
}

func (w *Writer) run(ctx context.Context) error {
	renew := time.NewTimer(0)
	defer renew.Stop()
	for {
		batch, waiters := w.take()
		if err := w.store(ctx, batch); err != nil {
			return err
		}
		if batch.snapshot != nil {
			if err := w.startSnapshot(ctx, batch.snapshot); err != nil {
				return err
			}
		}
		if time.Since(w.markerAt) >= renewEvery || len(waiters) > 0 && len(w.unstored) > 0 {
			if err := w.renew(ctx); err != nil {
				return err
			}
		}
		for _, stored := range waiters {
			close(stored)
		}
		if w.release(batch.bytes) {
			continue
		}
		renew.Reset(renewEvery - time.Since(w.markerAt))
		select {
		case <-w.wake:
		case <-renew.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take joins as many whole steps as fit in one append.
func (w *Writer) take() (batch step, waiters []chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch.positions = Positions{}
	taken := 0
	for _, s := range w.queue {
		if taken > 0 && (len(batch.messages)+len(s.messages) > maxBatch || batch.bytes+s.bytes > maxBatchBytes || len(batch.positions) > maxMoved) {
			break
		}
		batch.messages, batch.bytes = append(batch.messages, s.messages...), batch.bytes+s.bytes
		maps.Copy(batch.positions, s.positions)
		if s.stored != nil {
			waiters = append(waiters, s.stored)
		}
		if taken, batch.snapshot = taken+1, s.snapshot; s.snapshot != nil {
			break
		}
	}
	clear(w.queue[:taken])
	w.queue = w.queue[taken:]
	return batch, waiters
}

// release frees a stored batch's room, and reports whether more is queued.
func (w *Writer) release(bytes int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bytes > 0 {
		w.bytes -= bytes
		close(w.roomMade)
		w.roomMade = make(chan struct{})
	}
	return len(w.queue) > 0
}
