package ingest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// A batch is full at a number of messages that varies between minBatchSize and
	// maxBatchSize, or at maxBatchBytes.
	minBatchSize  = 500
	maxBatchSize  = 5000
	maxBatchBytes = 8 << 20
	// fastWrite is the time within which a write must finish for batches to grow.
	fastWrite = 3 * time.Second
	// readChunk is how many messages are taken from the stream at a time, and so
	// how far a batch can exceed its size.
	readChunk = 64
	// backlogWait limits the wait for messages that the stream has said are pending.
	backlogWait = 20 * time.Millisecond
)

// reader reads and parses the next batch in a goroutine of its own, while Postgres
// stores the previous one.
type reader struct {
	// batches is closed when the goroutine ends. Only then may err be read, which says why.
	batches chan []store.Entry
	err     error
	cancel  context.CancelFunc
	// batchSize is the number of messages at which a batch is full.
	batchSize atomic.Int64
}

// startReader reads from source until close is called, and then closes source.
func startReader(ctx context.Context, source *journal.Reader) *reader {
	ctx, cancel := context.WithCancel(ctx)
	r := &reader{batches: make(chan []store.Entry), cancel: cancel}
	r.batchSize.Store(minBatchSize)
	go func() {
		defer close(r.batches)
		defer source.Close()
		r.err = r.sendBatches(ctx, source)
	}()
	return r
}

func (r *reader) sendBatches(ctx context.Context, source *journal.Reader) error {
	for {
		batch, err := r.readBatch(ctx, source)
		if err != nil {
			return err
		}
		select {
		case r.batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readBatch waits for one message, and for more only while the stream has a backlog.
func (r *reader) readBatch(ctx context.Context, source *journal.Reader) ([]store.Entry, error) {
	messages, err := source.Next(ctx, readChunk)
	if err != nil {
		return nil, err
	}

	var batch []store.Entry
	batchBytes := 0
	for {
		for _, msg := range messages {
			batch = append(batch, store.Parse(msg))
			batchBytes += len(msg.Data)
		}
		full := int64(len(batch)) >= r.batchSize.Load() || batchBytes >= maxBatchBytes
		caughtUp := len(messages) < readChunk && batch[len(batch)-1].Pending == 0
		if full || caughtUp {
			return batch, nil
		}

		waitCtx, cancel := context.WithTimeout(ctx, backlogWait)
		messages, err = source.Next(waitCtx, readChunk)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return batch, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// next returns the next batch, or an empty one if none comes within pollInterval.
func (r *reader) next(ctx context.Context) ([]store.Entry, error) {
	select {
	case batch, open := <-r.batches:
		if !open {
			return nil, r.err
		}
		return batch, nil
	case <-time.After(pollInterval):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// adjustBatchSize doubles the size of batches after a fast write and halves it
// after a slow one. A slow database is thus not sent, again and again, a batch that
// it cannot store in time.
func (r *reader) adjustBatchSize(writeTook time.Duration) {
	size := r.batchSize.Load()
	if writeTook < fastWrite {
		r.batchSize.Store(min(2*size, maxBatchSize))
	} else {
		r.batchSize.Store(max(size/2, minBatchSize))
	}
}

// close stops the goroutine, and waits until it has closed the source.
func (r *reader) close() {
	r.cancel()
	for range r.batches { // Discard what it had already read.
	}
}
