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
	// A batch is full at a number of messages between these two, or at batchBytes.
	fewestMessages = 500
	mostMessages   = 5000
	batchBytes     = 8 << 20
	// brisk is how long a write may take for the next batch to be larger.
	brisk = 3 * time.Second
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
	limit   atomic.Int64
}

// pace sizes the batches by how long the last took to write, so that a slow
// database is not sent one that would time out again and again.
func (r *reader) pace(took time.Duration) {
	if took < brisk {
		r.limit.Store(min(2*r.limit.Load(), mostMessages))
	} else {
		r.limit.Store(max(r.limit.Load()/2, fewestMessages))
	}
}

func newReader(ctx context.Context, source *journal.Reader) *reader {
	ctx, stop := context.WithCancel(ctx)
	r := &reader{batches: make(chan []store.Entry), stop: stop}
	r.limit.Store(fewestMessages)
	go func() {
		defer close(r.batches)
		defer source.Close()
		for r.err == nil {
			var batch []store.Entry
			if batch, r.err = r.gather(ctx, source); r.err == nil {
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
func (r *reader) gather(ctx context.Context, source *journal.Reader) (batch []store.Entry, err error) {
	messages, err := source.Next(ctx, sip)
	for size := 0; err == nil; {
		for _, msg := range messages {
			batch, size = append(batch, store.Parse(msg)), size+len(msg.Data)
		}
		if int64(len(batch)) >= r.limit.Load() || size >= batchBytes || len(messages) < sip && batch[len(batch)-1].Pending == 0 {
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
	for range r.batches { // It is closed once the source is.
	}
}
