package events

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// keepAlivesPerAckWait is how many times the server is told that a message is in
// progress within the time that it waits for an acknowledgement.
const keepAlivesPerAckWait = 3

// deliverInOrder handles an unnamed subscription's batch. Its consumer has no
// acknowledgements and never redelivers, so a message that fails is retried here.
func (r *reader) deliverInOrder(ctx context.Context, batch []message) error {
	for _, msg := range batch {
		for failures := uint64(0); ctx.Err() == nil; failures++ {
			if r.callHandler(ctx, msg) {
				break
			}
			sleep(ctx, redeliveryDelay(failures))
		}
		r.lastHandled = *msg.meta
	}
	return ctx.Err()
}

// deliverAndAck handles a named subscription's batch. If it has to stop early,
// it releases the rest of the batch.
func (r *reader) deliverAndAck(ctx context.Context, batch []message) error {
	stopKeepAlive := keepAlive(batch, r.consumerConfig.AckWait/keepAlivesPerAckWait)
	defer stopKeepAlive()

	for i, msg := range batch {
		if err := r.deliverAndAckOne(ctx, msg); err != nil {
			r.release(batch[i:])
			return err
		}
	}
	return nil
}

// deliverAndAckOne acknowledges the message if the handler is done with it, and
// otherwise asks the server to send it again later.
func (r *reader) deliverAndAckOne(ctx context.Context, msg message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.callHandler(ctx, msg) {
		return msg.Ack()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	r.keepCheckpointBefore(msg)
	return msg.NakWithDelay(redeliveryDelay(msg.meta.NumDelivered - 1))
}

// callHandler decodes a message and gives it to the handler. It returns true if
// the message was handled or skipped as malformed, and false if it must come again.
func (r *reader) callHandler(ctx context.Context, msg message) (done bool) {
	event, err := Decode(msg.Data())
	if err == nil {
		err = r.handle(ctx, event)
	}
	if err == nil {
		return true
	}
	if errors.Is(err, ErrMalformed) {
		r.report(fmt.Errorf("skipped a message on %s: %w", msg.Subject(), err))
		return true
	}

	// A handler that is interrupted by a shutdown is not worth reporting.
	if ctx.Err() == nil {
		r.report(fmt.Errorf("event %s will be delivered again: %w", event.ID, err))
	}
	return false
}

// release returns unhandled messages to the server, so that another process can
// have them at once. If that fails, the server sends them again after AckWait.
func (r *reader) release(batch []message) {
	if !r.isNamed() {
		return
	}
	for _, msg := range batch {
		r.keepCheckpointBefore(msg)
		_ = msg.Nak()
	}
}

// keepAlive tells the server at every interval that the batch is in progress, so
// that it does not give the messages to another process while a slow handler runs.
func keepAlive(batch []message, interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			sleep(ctx, interval)
			if ctx.Err() != nil {
				return
			}
			for _, msg := range batch {
				_ = msg.InProgress() // This fails harmlessly once the message has its ack or nak.
			}
		}
	}()
	return cancel
}
