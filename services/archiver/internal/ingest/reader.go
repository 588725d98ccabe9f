package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// A batch is full at this many messages or bytes.
	batchMessages = 5000
	batchBytes    = 8 << 20
	// sip is how many messages are taken at a time, and so how far a batch can overflow.
	sip = 64
	// linger bounds the wait for messages that the stream has said are there.
	linger = 20 * time.Millisecond
)

// reader parses the next batch while Postgres stores the last.
type reader struct {
	// batches is closed when the reader ends, and err then says why.
	batches chan []store.Entry
	err     error
	stop    context.CancelFunc
}

func newReader(ctx context.Context, source *journal.Reader) *reader {
	ctx, stop := context.WithCancel(ctx)
	r := &reader{batches: make(chan []store.Entry), stop: stop}
	go func() {
		defer close(r.batches)
		defer source.Close()
		for r.err == nil {
			var batch []store.Entry
			if batch, r.err = gather(ctx, source); r.err == nil {
				select {
				case r.batches <- batch:
				case <-ctx.Done():
					r.err = ctx.Err()
				}
			}
		}
	}()
	return r
}

// gather waits for one message, and for more only while the stream has a backlog.
func gather(ctx context.Context, source *journal.Reader) (batch []store.Entry, err error) {
	messages, err := source.Next(ctx, sip)
	for size := 0; err == nil; {
		for _, msg := range messages {
			batch, size = append(batch, store.Parse(msg)), size+len(msg.Data)
		}
		if len(batch) >= batchMessages || size >= batchBytes || len(messages) < sip && batch[len(batch)-1].Pending == 0 {
			break
		}
		wait, cancel := context.WithTimeout(ctx, linger)
		messages, err = source.Next(wait, sip)
		cancel()
	}
	if len(batch) > 0 && errors.Is(err, context.DeadlineExceeded) {
		return batch, nil
	}
	return batch, err
}

// next returns no batch if none comes within a poll.
func (r *reader) next(ctx context.Context) ([]store.Entry, error) {
	select {
	case batch, open := <-r.batches:
		if !open {
			return nil, r.err
		}
		return batch, nil
	case <-time.After(poll):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *reader) close() {
	r.stop()
	for range r.batches { //nolint:revive // It waits for the end.
	}
}
