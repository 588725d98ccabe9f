package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	requestTimeout = 5 * time.Second
	pullWait       = 2 * time.Second
	// A named subscription takes few events at once, to leave some for its other processes.
	namedBatch   = 16
	unnamedBatch = 256
)

// errReopen asks for a new consumer, and is no news to the caller.
var errReopen = errors.New("the consumer must be opened again")

// reader is one call of Subscribe. It works in rounds: pull some messages, check
// that retention has removed none before them, and hand them over.
//
// A named subscription is a durable consumer, whose messages are acknowledged.
// One with no name keeps its place here, and starts a new consumer there after
// any trouble: the client's own ordered consumer would resume at its old
// sequence in a re-created stream.
type reader struct {
	Subscription
	js     jetstream.JetStream
	handle Handler

	stream   jetstream.Stream
	consumer jetstream.Consumer
	// received is the consumer's number for its latest delivery to us.
	received uint64
	// backlog says that more messages were waiting behind the last.
	backlog bool
	// last is the latest message that a subscription with no name has dealt with.
	last jetstream.MsgMetadata
	guard
}

type message struct {
	jetstream.Msg
	meta *jetstream.MsgMetadata
}

func (r *reader) round(ctx context.Context) error {
	batch, err := r.pull(ctx)
	if err == nil && r.checkIsDue() {
		err = r.check(ctx, len(batch))
	}
	switch {
	case err != nil:
		r.giveBack(batch)
		return err
	case r.Name == "":
		err = r.deliverInPlace(ctx, batch)
	default:
		if err = r.deliverAndAck(ctx, batch); err == nil && time.Since(r.savedAt) > saveEvery {
			err = r.save(ctx)
		}
	}
	return err
}

// pull returns the messages that are waiting, or waits briefly for one.
func (r *reader) pull(ctx context.Context) (batch []message, err error) {
	wait, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	var pulled jetstream.MessageBatch
	switch {
	case r.backlog && r.Name == "":
		pulled, err = r.consumer.FetchNoWait(unnamedBatch)
	case r.backlog && !r.Ordered:
		pulled, err = r.consumer.FetchNoWait(namedBatch)
	default:
		pulled, err = r.consumer.Fetch(1, jetstream.FetchContext(wait))
	}
	if err != nil {
		return nil, err
	}
	r.backlog = false
	inStep := true
	for msg := range pulled.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return batch, err
		}
		if inStep = inStep && r.couldHaveDelivered(meta.Sequence.Consumer-1); inStep {
			r.received, r.witness = meta.Sequence.Consumer, *meta
		}
		batch, r.backlog = append(batch, message{msg, meta}), meta.NumPending > 0
	}
	if !inStep {
		return batch, errReopen
	}
	if err := pulled.Error(); !errors.Is(err, context.DeadlineExceeded) && err != nil {
		return batch, err
	}
	return batch, ctx.Err()
}

// couldHaveDelivered checks the consumer's count of deliveries against ours. It is
// lower after a restore, and higher if one went missing or to another process.
func (r *reader) couldHaveDelivered(count uint64) bool {
	return count == r.received || count > r.received && r.Name != ""
}

// deliver hands one message over, and reports whether it is done with.
func (r *reader) deliver(ctx context.Context, msg message) bool {
	e, err := Decode(msg.Data())
	if err == nil {
		err = r.handle(ctx, e)
	}
	if errors.Is(err, ErrMalformed) {
		r.report(fmt.Errorf("skipped a message on %s: %w", msg.Subject(), err))
		return true
	}
	if err != nil && ctx.Err() == nil {
		r.report(fmt.Errorf("event %s will be delivered again: %w", e.ID, err))
	}
	return err == nil
}

func (r *reader) deliverInPlace(ctx context.Context, batch []message) error {
	for _, msg := range batch {
		for failures := uint64(0); ctx.Err() == nil && !r.deliver(ctx, msg); failures++ {
			sleep(ctx, delay(failures))
		}
		r.last = *msg.meta
	}
	return ctx.Err()
}

func (r *reader) deliverAndAck(ctx context.Context, batch []message) error {
	defer keepAlive(batch, r.config.AckWait/3)()
	for i, msg := range batch {
		var err error
		switch {
		case ctx.Err() == nil && r.deliver(ctx, msg):
			err = msg.Ack()
		case ctx.Err() != nil:
			err = ctx.Err()
		default:
			r.stillOwed(msg)
			err = msg.NakWithDelay(delay(msg.meta.NumDelivered - 1))
		}
		if err != nil {
			r.giveBack(batch[i:])
			return err
		}
	}
	return nil
}

// giveBack lets another process have messages at once. If it fails, their time runs out instead.
func (r *reader) giveBack(batch []message) {
	if r.Name == "" {
		return
	}
	for _, msg := range batch {
		r.stillOwed(msg)
		_ = msg.Nak()
	}
}

// keepAlive keeps the server from giving a batch to another process while a slow handler works through it.
func keepAlive(batch []message, every time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for sleep(ctx, every); ctx.Err() == nil; sleep(ctx, every) {
			for _, msg := range batch {
				_ = msg.InProgress() // It refuses one that has been answered.
			}
		}
	}()
	return stop
}

// close does its best: what it leaves undone costs the server a few minutes of
// keeping a consumer, or the next reader an older checkpoint.
func (r *reader) close(ctx context.Context) {
	if r.consumer == nil || !r.js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pullWait)
	defer cancel()
	if r.Name == "" {
		_ = r.js.DeleteConsumer(ctx, Stream, r.consumer.CachedInfo().Name)
	} else if lost, err := r.measure(ctx, 0); err == nil && !lost && !r.mustLoad {
		_ = r.save(ctx)
	}
}
