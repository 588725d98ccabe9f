package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/util/retry"
)

const (
	// A Reader fetches this much before its caller asks for it.
	readAheadMessages = 1000
	readAheadBytes    = 8 << 20
	// deliveryBuffer spares the client's goroutine and the Reader's from taking turns at every message.
	deliveryBuffer = 64

	pullExpiry    = 10 * time.Second
	pullHeartbeat = 2 * time.Second

	// consumerIdleTimeout is how long the server keeps a consumer that we could not delete.
	consumerIdleTimeout   = time.Minute
	consumerDeleteTimeout = 200 * time.Millisecond
	// consumerRestartDelay keeps a consumer that fails at once from causing a busy loop.
	consumerRestartDelay = 50 * time.Millisecond
	// reportedConsumerFailures is how many consumers must end with no message before that is
	// reported. One or two end in any outage.
	reportedConsumerFailures = 5
)

// Message is one stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	// Cursor is the place to resume from once this message has been handled.
	Cursor Cursor
	// Pending is how many more messages were waiting when this one was delivered.
	Pending uint64
	// Discontinuity is set if messages may have been lost just before this one.
	Discontinuity Discontinuity
}

// Stored returns the time at which the server stored the message.
func (m *Message) Stored() time.Time { return time.Unix(0, m.Cursor.Stamp).UTC() }

// Private reports whether the message is a marker or a private record, rather than an event.
func (m *Message) Private() bool { return strings.HasPrefix(m.Subject, privatePrefix) }

// Reader reads the stream strictly in order, and says when it has missed messages.
//
// Neither kind of consumer that JetStream offers does that. A durable consumer redelivers
// out of order after a crash, and skips expired messages silently. The client's ordered
// consumer resumes at its old sequence, even in a stream that has been created again.
// So a Reader uses a temporary consumer. Whenever anything goes wrong, it checks its cursor
// against the stream and creates a new consumer from there.
type Reader struct {
	stream  *Stream
	filters []string

	// A goroutine fills messages until stop is called or it fails. It then sets err and
	// closes done.
	messages chan Message
	stop     context.CancelFunc
	done     chan struct{}
	err      error
	// obstacle is why no consumer can be created, or why they keep ending with no message.
	obstacle obstacle

	// Only that goroutine uses these. cursor is the last message that it has passed on,
	// and discontinuity will be reported with the next one.
	cursor        Cursor
	discontinuity Discontinuity
	// failedConsumers counts the consumers that have ended since the last message.
	failedConsumers int
}

// Read starts to read the messages after a cursor. With no filters it reads all of them,
// private ones included. The reader keeps trying through outages until it is closed.
func (s *Stream) Read(after Cursor, filters ...string) *Reader {
	ctx, stop := context.WithCancel(context.Background())
	r := &Reader{
		stream:   s,
		filters:  filters,
		messages: make(chan Message, readAheadMessages),
		stop:     stop,
		done:     make(chan struct{}),
		cursor:   after,
	}
	go func() {
		defer close(r.done)
		for r.err == nil {
			r.err = r.runConsumer(ctx)
		}
	}()
	return r
}

// Next waits for a message, and returns it together with any that have arrived after it,
// up to limit in all. If ctx ends first, Next returns ctx's error and can be called again.
func (r *Reader) Next(ctx context.Context, limit int) ([]Message, error) {
	var first Message
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.done:
		return nil, r.err
	case first = <-r.messages:
	}

	messages := make([]Message, 0, min(limit, 1+len(r.messages)))
	messages = append(messages, first)
	for len(messages) < limit && len(r.messages) > 0 {
		messages = append(messages, <-r.messages)
	}
	return messages, nil
}

// Close stops reading.
func (r *Reader) Close() {
	r.stop()
	<-r.done
}

// runConsumer creates a consumer and reads from it for as long as it works. It returns an
// error only if creating another consumer would not help.
func (r *Reader) runConsumer(ctx context.Context) error {
	var consumer jetstream.Consumer
	var streamID string
	err := retry.Until(ctx, r.stream.log, "the stream to be readable", func() error {
		var err error
		consumer, streamID, err = r.createConsumer(ctx)
		if r.failedConsumers < reportedConsumerFailures {
			r.obstacle.set(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer r.stream.deleteConsumer(consumer.CachedInfo())

	// The consumer lives in one server's memory. After a reconnect it may be gone, or the
	// stream may have been restored, so stop using it as soon as the connection drops.
	whileConnected, cancel := context.WithCancel(ctx)
	defer cancel()
	disconnected := r.stream.conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	defer r.stream.conn.RemoveStatusListener(disconnected)
	go func() {
		select {
		case <-disconnected:
			cancel()
		case <-whileConnected.Done():
		}
	}()

	err = r.forwardMessages(whileConnected, consumer, streamID)
	if ctx.Err() == nil {
		r.noteConsumerEnded(err)
	}
	return retry.Sleep(ctx, consumerRestartDelay)
}

// noteConsumerEnded reports consumers that can be created, but deliver nothing.
func (r *Reader) noteConsumerEnded(err error) {
	r.stream.log.Debug().Err(err).Msg("a consumer ended")
	r.failedConsumers++
	if r.failedConsumers == reportedConsumerFailures {
		r.stream.log.Warn().Err(err).Msg("waiting for a consumer that delivers")
		r.obstacle.set(fmt.Errorf("cannot read from NATS: %w", err))
	}
}

// createConsumer returns a consumer that starts after the cursor, and the id of its stream.
func (r *Reader) createConsumer(ctx context.Context) (jetstream.Consumer, string, error) {
	stream, err := r.stream.lookUp(ctx)
	if err != nil {
		return nil, "", err
	}
	r.discontinuity, err = r.cursor.findDiscontinuity(ctx, stream)
	if err != nil {
		return nil, "", err
	}

	cfg := temporaryConsumer(stream)
	cfg.FilterSubjects = r.filters
	if r.discontinuity == Replaced || r.discontinuity == Restored {
		// This stream gives our sequence to another message, so go by time. Whatever we have
		// not read yet was stored after the last message that we did read.
		startTime := time.Unix(0, r.cursor.Stamp+1)
		cfg.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		cfg.OptStartTime = &startTime
	} else {
		cfg.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		cfg.OptStartSeq = r.cursor.Seq + 1
	}

	consumer, err := stream.CreateConsumer(ctx, cfg)
	return consumer, streamIDOf(stream), explainConsumerError(err, stream)
}

// temporaryConsumer returns the settings of a consumer that the server need not protect.
func temporaryConsumer(stream jetstream.Stream) jetstream.ConsumerConfig {
	idleLimit := stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold
	return jetstream.ConsumerConfig{
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: atMost(consumerIdleTimeout, idleLimit),
		MemoryStorage:     true,
		Replicas:          1,
	}
}

// atMost lowers a value to a limit of NATS's, for which zero means none.
func atMost[T int | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}

// forwardMessages passes a consumer's messages on to Next, until ctx ends or anything fails.
func (r *Reader) forwardMessages(ctx context.Context, consumer jetstream.Consumer, streamID string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	deliveries, err := pull(ctx, consumer, fail)
	if err != nil {
		return err
	}

	for expectedDelivery := uint64(1); ; expectedDelivery++ {
		var delivery jetstream.Msg
		select {
		case delivery = <-deliveries:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		meta, err := delivery.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != expectedDelivery {
			// We send no acknowledgements, so only a new consumer will deliver it again.
			return errors.New("a delivery went missing")
		}
		if r.discontinuity == "" && r.skipsMessages(meta.Sequence.Stream) {
			r.discontinuity = Expired
		}

		msg := Message{
			Subject:       delivery.Subject(),
			Header:        delivery.Headers(),
			Data:          delivery.Data(),
			Cursor:        cursorAt(streamID, meta.Sequence.Stream, meta.Timestamp),
			Pending:       meta.NumPending,
			Discontinuity: r.discontinuity,
		}
		select {
		case r.messages <- msg:
			r.cursor = msg.Cursor
			r.discontinuity = ""
			if r.failedConsumers > 0 {
				r.failedConsumers = 0
				r.obstacle.set(nil)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// pull fetches a consumer's messages until ctx ends, and passes any error to fail.
//
// It does not use the client's iterator, Consumer.Messages. That has room for exactly the
// messages that it has asked for, but the server also sends heartbeats, and a status at the
// end of each pull. Whenever the caller paused, the client would drop what did not fit and
// report a slow consumer.
func pull(ctx context.Context, consumer jetstream.Consumer, fail func(error)) (<-chan jetstream.Msg, error) {
	deliveries := make(chan jetstream.Msg, deliveryBuffer)
	deliver := func(delivery jetstream.Msg) {
		select {
		case deliveries <- delivery:
		case <-ctx.Done():
		}
	}

	// The server gives every consumer its max_request_batch, and refuses a larger pull. A consumer
	// has limits on a pull's bytes and expiry only if its creator asks for them.
	batchSize := atMost(readAheadMessages, consumer.CachedInfo().Config.MaxRequestBatch)
	pulling, err := consumer.Consume(deliver,
		jetstream.PullMaxMessagesWithBytesLimit(batchSize, readAheadBytes),
		jetstream.PullExpiry(pullExpiry),
		jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }),
	)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, pulling.Stop)
	return deliveries, nil
}

// skipsMessages reports whether going from the cursor to nextSeq leaves out messages that
// we wanted. A reader with filters cannot tell, since it skips sequences all the time.
func (r *Reader) skipsMessages(nextSeq uint64) bool {
	readsEverything := len(r.filters) == 0
	hasStarted := r.cursor.Seq > 0
	return readsEverything && hasStarted && nextSeq > r.cursor.Seq+1
}

// deleteConsumer frees the consumer on the server. If that fails, the server does so itself
// after consumerIdleTimeout.
func (s *Stream) deleteConsumer(consumer *jetstream.ConsumerInfo) {
	ctx, cancel := context.WithTimeout(context.Background(), consumerDeleteTimeout)
	defer cancel()
	_ = s.js.DeleteConsumer(ctx, consumer.Stream, consumer.Name)
}
