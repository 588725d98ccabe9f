package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/util/retry"
)

const (
	readAhead      = 1000
	readAheadBytes = 8 << 20
)

// Message is one stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	// Cursor is the place to resume from once this message is dealt with.
	Cursor Cursor
	// Pending is how many more were waiting when this one was delivered.
	Pending uint64
	// Discontinuity is set if messages may have been lost just before this one.
	Discontinuity Discontinuity
}

// Stored is when the server stored the message.
func (m *Message) Stored() time.Time { return time.Unix(0, m.Cursor.Stamp).UTC() }

// Private reports a service's own record, as opposed to an event.
func (m *Message) Private() bool { return strings.HasPrefix(m.Subject, privatePrefix) }

// Reader reads the stream strictly in order.
//
// It uses neither a durable consumer, which reorders after a crash and passes
// over expired messages in silence, nor the client's ordered one, which resumes
// at its old sequence in a re-created stream. Whenever anything is amiss it
// checks its cursor against the stream and starts a new consumer there.
type Reader struct {
	stream   *Stream
	filters  []string
	cursor   Cursor
	broken   Discontinuity // to report on the next message
	messages chan Message
	stop     context.CancelFunc
	done     chan struct{}
	err      error
}

// Read starts to read the messages after the cursor: all of them, private ones
// included, or those that match the filters. It rides out outages until Close.
func (s *Stream) Read(after Cursor, filters ...string) *Reader {
	ctx, stop := context.WithCancel(context.Background())
	r := &Reader{
		stream: s, filters: filters, cursor: after,
		messages: make(chan Message, readAhead), stop: stop, done: make(chan struct{}),
	}
	go func() {
		defer close(r.done)
		for r.err == nil {
			r.err = r.consume(ctx)
		}
	}()
	return r
}

// Next waits for a message, and returns it with those already behind it, up to
// limit in all. If ctx ends first it returns ctx's error and can be called again.
func (r *Reader) Next(ctx context.Context, limit int) ([]Message, error) {
	var batch []Message
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.done:
		return nil, r.err
	case first := <-r.messages:
		batch = append(make([]Message, 0, min(limit, 1+len(r.messages))), first)
	}
	for len(batch) < limit && len(r.messages) > 0 {
		batch = append(batch, <-r.messages)
	}
	return batch, nil
}

// Close stops reading.
func (r *Reader) Close() {
	r.stop()
	<-r.done
}

// consume reads through one consumer for as long as it works. It returns an
// error only if another would be no use.
func (r *Reader) consume(ctx context.Context) error {
	var consumer jetstream.Consumer
	var streamID string
	err := retry.Until(ctx, r.stream.log, "the stream to be readable", func() (err error) {
		consumer, streamID, err = r.newConsumer(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer r.discard(consumer.CachedInfo())

	// A consumer lives in the server's memory, so do not trust it past a reconnect.
	live, drop := context.WithCancel(ctx)
	defer drop()
	status := r.stream.nc.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	defer r.stream.nc.RemoveStatusListener(status)
	go func() {
		select {
		case <-status:
			drop()
		case <-live.Done():
		}
	}()

	err = r.forward(live, consumer, streamID)
	r.stream.log.Debug().Err(err).Msg("a consumer ended")
	return retry.Sleep(ctx, 50*time.Millisecond)
}

func (r *Reader) forward(ctx context.Context, consumer jetstream.Consumer, streamID string) error {
	iter, err := consumer.Messages(
		jetstream.PullMaxMessagesWithBytesLimit(readAhead, readAheadBytes),
		jetstream.PullExpiry(10*time.Second), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	defer iter.Stop()
	for delivered := uint64(1); ; delivered++ {
		msg, err := iter.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errors.New("a delivery went missing")
		}
		at := Cursor{Stream: streamID, Seq: meta.Sequence.Stream, Stamp: meta.Timestamp.UnixNano()}
		if r.broken == "" && len(r.filters) == 0 && r.cursor.Seq > 0 && at.Seq > r.cursor.Seq+1 {
			r.broken = Expired
		}
		select {
		case r.messages <- Message{msg.Subject(), msg.Headers(), msg.Data(), at, meta.NumPending, r.broken}:
			r.cursor, r.broken = at, ""
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Reader) newConsumer(ctx context.Context) (jetstream.Consumer, string, error) {
	stream, err := r.stream.lookUp(ctx)
	if err != nil {
		return nil, "", err
	}
	if r.broken, err = r.cursor.check(ctx, stream); err != nil {
		return nil, "", err
	}
	cfg := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       r.cursor.Seq + 1,
		FilterSubjects:    r.filters,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	}
	if r.broken == Replaced || r.broken == Restored {
		// Sequences mean something else now; what is new to us was stored later.
		after := time.Unix(0, r.cursor.Stamp+1)
		cfg.DeliverPolicy, cfg.OptStartSeq, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, &after
	}
	consumer, err := stream.CreateConsumer(ctx, cfg)
	return consumer, identity(stream.CachedInfo()), err
}

// discard spares the server a minute of keeping the consumer, if it can.
func (r *Reader) discard(consumer *jetstream.ConsumerInfo) {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = r.stream.js.DeleteConsumer(ctx, consumer.Stream, consumer.Name)
}
