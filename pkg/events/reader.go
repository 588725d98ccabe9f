package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout limits each group of requests to the JetStream API.
	requestTimeout = 5 * time.Second
	// pullTimeout is how long a pull waits for a message when none is pending.
	pullTimeout = 2 * time.Second
	// closeTimeout limits the cleanup when Subscribe returns.
	closeTimeout = 2 * time.Second

	// namedBatchSize is small, to leave some events for the subscription's other processes.
	namedBatchSize   = 16
	unnamedBatchSize = 256
)

// errReopen makes the reader open its consumer again. It is not reported to the caller.
var errReopen = errors.New("the consumer must be opened again")

// reader holds the state of one call to Subscribe. It opens a consumer
// (consumer.go) and then repeats three steps: pull a batch of messages, check
// that retention has removed none before them (missed.go), and give them to the
// handler (deliver.go). After any error it opens the consumer again.
//
// A named subscription is a durable consumer, whose messages are acknowledged.
// An unnamed one remembers its position in lastHandled, and after an error
// creates a new ephemeral consumer there. The NATS client's ordered consumer
// does much the same, but if the stream were deleted and created again, it would
// resume at its old sequence and skip the new stream's first events.
type reader struct {
	Subscription
	js     jetstream.JetStream
	handle Handler

	stream jetstream.Stream
	// consumer is nil until it has been opened for the first time.
	consumer jetstream.Consumer
	// consumerSeq is the consumer sequence of the latest delivery to this process.
	consumerSeq uint64
	// hasBacklog is true if more messages were pending after the last one pulled.
	hasBacklog bool
	// lastHandled is the latest message that an unnamed subscription has finished with.
	lastHandled jetstream.MsgMetadata

	lossDetector
	mirror mirrorWatch
}

// message is a pulled message with its parsed metadata.
type message struct {
	jetstream.Msg
	meta *jetstream.MsgMetadata
}

// run reads the stream until ctx ends or an error occurs that retrying cannot fix.
func (r *reader) run(ctx context.Context) error {
	nc := r.js.Conn()
	for failures := uint64(0); ; failures++ {
		err := r.open(ctx)
		for err == nil {
			err = r.processBatch(ctx)
			if err == nil {
				failures = 0
			}
		}

		// A failure before the first consumer exists is probably a mistake in the
		// setup, and is returned. An archiver that is merely behind is waited for.
		cannotStart := r.consumer == nil && !errors.Is(err, errStateBehind)
		switch {
		case ctx.Err() != nil:
			return nil
		case nc.IsClosed():
			return fmt.Errorf("read stream %s: %w", Stream, nats.ErrConnectionClosed)
		case cannotStart:
			return fmt.Errorf("subscribe to stream %s: %w", Stream, withAdvice(nc, err))
		case !errors.Is(err, errReopen):
			r.report(fmt.Errorf("read stream %s, and will try again: %w", Stream, withAdvice(nc, err)))
		}
		sleep(ctx, reopenDelay(failures))
	}
}

// processBatch pulls one batch, which may be empty, and gives it to the handler.
func (r *reader) processBatch(ctx context.Context) error {
	batch, err := r.pull(ctx)
	if err == nil && (r.retentionCheckIsDue() || r.mirror.stalled) {
		err = r.checkStream(ctx, len(batch))
	}
	if err != nil {
		r.release(batch)
		return err
	}

	if !r.isNamed() {
		return r.deliverInOrder(ctx, batch)
	}
	if err := r.deliverAndAck(ctx, batch); err != nil {
		return err
	}
	if time.Since(r.savedAt) > checkpointSaveInterval {
		return r.saveCheckpoint(ctx)
	}
	return nil
}

// checkStream looks at the stream afresh, for events that were missed and for a mirror that has stalled.
func (r *reader) checkStream(ctx context.Context, batchSize int) error {
	if err := r.checkRetention(ctx, batchSize); err != nil {
		return err
	}
	return r.checkMirror()
}

// pull returns the pending messages, or waits briefly for one. With an error it
// also returns the messages pulled so far, which the caller must release.
func (r *reader) pull(ctx context.Context) ([]message, error) {
	pullCtx, cancel := context.WithTimeout(ctx, atMost(pullTimeout, r.consumerConfig.MaxRequestExpires))
	defer cancel()
	fetched, err := r.fetch(pullCtx)
	if err != nil {
		return nil, err
	}

	var batch []message
	inSequence := true
	r.hasBacklog = false
	for msg := range fetched.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return batch, err
		}
		earlierDeliveries := meta.Sequence.Consumer - 1
		if !r.isExpectedDeliveryCount(earlierDeliveries) {
			inSequence = false
		}
		if inSequence {
			r.consumerSeq = meta.Sequence.Consumer
			r.lastReceived = *meta
		}
		batch = append(batch, message{Msg: msg, meta: meta})
		r.hasBacklog = meta.NumPending > 0
	}
	if !inSequence {
		return batch, errReopen
	}

	// Running out of time only means that the stream is quiet.
	if err := fetched.Error(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return batch, err
	}
	return batch, ctx.Err()
}

// fetch asks for a full batch if messages are known to be pending. Otherwise it
// asks for a single message, so that a new event is handled as soon as it arrives.
func (r *reader) fetch(ctx context.Context) (jetstream.MessageBatch, error) {
	switch {
	case r.hasBacklog && !r.isNamed():
		return r.consumer.FetchNoWait(atMost(unnamedBatchSize, r.consumerConfig.MaxRequestBatch))
	case r.hasBacklog && !r.Ordered:
		return r.consumer.FetchNoWait(atMost(namedBatchSize, r.consumerConfig.MaxRequestBatch))
	default:
		return r.consumer.Fetch(1, jetstream.FetchContext(ctx))
	}
}

// atMost lowers a value to a limit of NATS's, for which zero means none. The server
// refuses a request that is over such a limit, and does not cut it down.
func atMost[T int | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}

// isExpectedDeliveryCount compares the number of deliveries that the consumer
// has made with the number that this process has seen.
//
// The consumer's count is lower if the server was restored from a backup. It is
// higher if a delivery was lost on the way or went to another process. That is
// normal for a named subscription, where the server sends a lost message again.
func (r *reader) isExpectedDeliveryCount(count uint64) bool {
	if r.isNamed() {
		return count >= r.consumerSeq
	}
	return count == r.consumerSeq
}

// close deletes an unnamed subscription's consumer, or saves a named one's
// checkpoint. Errors are ignored: at worst the server keeps an unused consumer
// for a few minutes, or the next process starts from an older checkpoint.
func (r *reader) close(ctx context.Context) {
	if r.consumer == nil || !r.js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()

	if !r.isNamed() {
		_ = r.js.DeleteConsumer(ctx, Stream, r.consumer.CachedInfo().Name)
		return
	}

	// If events were missed, keep the old checkpoint so that the next process notices too.
	missed, err := r.advanceCheckpoint(ctx, 0)
	if err != nil || missed || r.mustLoad {
		return
	}
	_ = r.saveCheckpoint(ctx)
}
