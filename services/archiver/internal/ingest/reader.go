package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// A batch is full at maxBatchSize messages or at maxBatchBytes. Each pod and task is
	// written once for a batch, so a larger one is cheaper for each message. Two batches
	// are in memory at a time, and each takes about three times its bytes.
	maxBatchSize  = 20_000
	maxBatchBytes = 24 << 20
	// minBatchSize is how much of a backlog is read before an idle writer gets it.
	minBatchSize = 500
	// readChunk is how many messages are taken from the stream at a time, and so
	// how far a batch can exceed its size.
	readChunk = 64
	// backlogWait limits the wait for messages that the stream has said are pending.
	backlogWait = 100 * time.Millisecond
)

// reader reads and parses the next batch in a goroutine of its own, while Postgres
// stores the previous one.
type reader struct {
	// batches is closed when the goroutine ends. Only then may err be read, which says why.
	batches chan []store.Entry
	err     error
	cancel  context.CancelFunc
}

// startReader reads from source until close is called, and then closes source.
func startReader(ctx context.Context, source *journal.Reader) *reader {
	ctx, cancel := context.WithCancel(ctx)
	r := &reader{batches: make(chan []store.Entry), cancel: cancel}
	go func() {
		defer close(r.batches)
		defer source.Close()
		for r.err == nil {
			r.err = r.readAndSendBatch(ctx, source)
		}
	}()
	return r
}

// readAndSendBatch waits for one message, and for more only while the stream has a backlog and
// the writer is busy. It returns once the writer has taken the batch.
func (r *reader) readAndSendBatch(ctx context.Context, source *journal.Reader) error {
	messages, err := source.Next(ctx, readChunk)
	if err != nil {
		return err
	}

	var batch []store.Entry
	batchBytes := 0
	for {
		for _, msg := range messages {
			batch = append(batch, store.Parse(msg))
			batchBytes += len(msg.Data)
		}
		full := len(batch) >= maxBatchSize || batchBytes >= maxBatchBytes
		caughtUp := len(messages) < readChunk && batch[len(batch)-1].Pending == 0
		if full || caughtUp {
			return r.send(ctx, batch)
		}
		if len(batch) >= minBatchSize && r.sendIfWriterWaits(batch) {
			return nil
		}

		waitCtx, cancel := context.WithTimeout(ctx, backlogWait)
		messages, err = source.Next(waitCtx, readChunk)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return r.send(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) send(ctx context.Context, batch []store.Entry) error {
	select {
	case r.batches <- batch:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) sendIfWriterWaits(batch []store.Entry) (sent bool) {
	select {
	case r.batches <- batch:
		return true
	default:
		return false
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

// close stops the goroutine, and waits until it has closed the source.
func (r *reader) close() {
	r.cancel()
	for range r.batches { // Discard what it had already read.
	}
}
