package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Handler does something with one event. If it returns an error, the event is
// delivered again after a delay, unless the error wraps [ErrMalformed].
type Handler func(context.Context, Event) error

// Subscription says what to receive.
type Subscription struct {
	// Name makes the subscription durable: after a restart it goes on where it
	// stopped, and processes that use the same name share the events. Without a
	// name it lasts as long as the call.
	Name string
	// Filters choose the events. They must not overlap. None means all.
	Filters []Filter
	// FromStart begins with the oldest stored event, not the next new one. It
	// has no effect on a named subscription that already exists.
	FromStart bool
	// OnError, if set, hears of a handler's errors and of messages that are
	// skipped because they are not events.
	OnError func(error)
}

const (
	ackWait  = 30 * time.Second
	prefetch = 64
)

// Subscribe calls handle for each event, one at a time, until ctx ends; it then
// returns nil. It returns an error if the subscription cannot be made or is
// deleted on the server.
//
// Delivery is at least once, and an event that is delivered again can arrive
// after later ones: use [Event.ID] and [Data.Revision] to drop repeats. A
// handler should return within 30 seconds.
func Subscribe(ctx context.Context, nc *nats.Conn, sub Subscription, handle Handler) error {
	consumer, err := sub.consumer(ctx, nc)
	if err != nil {
		return fmt.Errorf("subscribe to stream %s: %w", Stream, err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(prefetch))
	if err != nil {
		return fmt.Errorf("read stream %s: %w", Stream, err)
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			// The server is away, or has come back without this consumer.
			if _, err = consumer.Info(ctx); !gone(err) {
				continue
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read stream %s: %w", Stream, err)
		}
		if err := deliver(ctx, msg, handle); err != nil && sub.OnError != nil {
			sub.OnError(err)
		}
	}
}

func gone(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
}

func (sub Subscription) consumer(ctx context.Context, nc *nats.Conn) (jetstream.Consumer, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	cfg := jetstream.ConsumerConfig{
		Durable:       sub.Name,
		DeliverPolicy: jetstream.DeliverNewPolicy,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
	}
	if sub.FromStart {
		cfg.DeliverPolicy = jetstream.DeliverAllPolicy
	}
	if sub.Name == "" {
		cfg.InactiveThreshold = 5 * time.Minute
	} else if existing, err := js.Consumer(ctx, Stream, sub.Name); err == nil {
		cfg = existing.CachedInfo().Config // keeps its start and any tuning
	}
	cfg.FilterSubject, cfg.FilterSubjects = AllSubjects, nil
	for _, f := range sub.Filters {
		cfg.FilterSubject, cfg.FilterSubjects = "", append(cfg.FilterSubjects, f.Subject())
	}
	if len(cfg.FilterSubjects) == 1 {
		// Only a lone filter shows in the request's subject, where NATS permissions can see it.
		cfg.FilterSubject, cfg.FilterSubjects = cfg.FilterSubjects[0], nil
	}
	return js.CreateOrUpdateConsumer(ctx, Stream, cfg)
}

// deliver hands one message over and tells the server what became of it.
func deliver(ctx context.Context, msg jetstream.Msg, handle Handler) error {
	e, err := Decode(msg.Data())
	if err == nil {
		err = handle(ctx, e)
	}
	switch {
	case err == nil:
		return msg.Ack()
	case errors.Is(err, ErrMalformed):
		return errors.Join(fmt.Errorf("skipped a message on %s: %w", msg.Subject(), err), msg.Term())
	default:
		return errors.Join(fmt.Errorf("event %s will be delivered again: %w", e.ID, err), msg.NakWithDelay(redeliveryDelay(msg)))
	}
}

// redeliveryDelay doubles from a quarter of a second to about a minute.
func redeliveryDelay(msg jetstream.Msg) time.Duration {
	delay := 250 * time.Millisecond
	if meta, err := msg.Metadata(); err == nil {
		delay <<= min(meta.NumDelivered-1, 8)
	}
	return delay
}
