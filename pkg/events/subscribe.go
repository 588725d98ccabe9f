package events

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Handler does something with one event, and may take as long as it needs. If
// it returns an error, the event is delivered again after a delay that grows to
// about a minute. An error that wraps [ErrMalformed] skips the event instead.
type Handler func(context.Context, Event) error

// Subscription says what to receive. The zero value is every new event.
//
// FromStart, Since and Load say where to begin: set at most one. A named
// subscription that already exists goes on where it stopped instead.
type Subscription struct {
	// Name makes the subscription durable: after a restart it goes on where it
	// stopped, and processes that use the same name share the events. Without a
	// name it lasts as long as the call.
	Name string
	// Filters choose the events that match any of them. None means all.
	Filters []Filter
	// Ordered keeps a named subscription in the stream's order: one event is
	// handled at a time, across all its processes, and one that fails holds back
	// the rest. A subscription with no name is always ordered.
	Ordered bool

	// FromStart begins with the oldest stored event.
	FromStart bool
	// Since begins with the first event that was stored at or after this time.
	Since time.Time
	// Load reads the current state, as from the archiver's lists, and returns the
	// position that it reflects. The events after that position follow. It is
	// called when the subscription is new and whenever events have been missed,
	// never while this process's handler runs, and may be called more than once.
	Load func(context.Context) (Position, error)

	// OnError hears of trouble that the subscription rides out: a handler's
	// errors, messages that are not events, a server that is away, and
	// [ErrMissed]. If it is nil, they go to the standard logger.
	OnError func(error)
}

// Position is a place on the stream, as the archiver's lists give it. The zero
// Position is before the oldest stored event.
type Position struct {
	// Stream tells the stream from an earlier one of the same name.
	Stream string `json:"stream"`
	// Sequence is that of the last message that the state reflects.
	Sequence uint64 `json:"sequence"`
}

// ErrMissed says that events may have been lost to this subscription: retention
// removed messages before it had read them, or the stream was replaced. A running
// subscription notices within seconds, calls its Load if it has one, and goes on.
var ErrMissed = errors.New("events may have been missed")

// Subscribe calls handle for each event, one at a time, until ctx ends; it then
// returns nil. It returns an error if the subscription cannot be made, if the
// first Load fails, or if nc is closed. It rides out everything else, so connect
// with nats.MaxReconnects(-1).
//
// Delivery is at least once. Unless the subscription is ordered, an event that
// is delivered again can arrive after later ones: use [Event.ID] and
// [Data.Revision] to drop repeats.
func Subscribe(ctx context.Context, nc *nats.Conn, sub Subscription, handle Handler) error {
	if err := sub.validate(nc, handle); err != nil {
		return err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	r := &reader{Subscription: sub, js: js, handle: handle}
	defer r.close(ctx)
	for failures := uint64(0); ; failures++ {
		err := r.open(ctx)
		for err == nil {
			if err = r.round(ctx); err == nil {
				failures = 0
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case nc.IsClosed():
			return fmt.Errorf("read stream %s: %w", Stream, nats.ErrConnectionClosed)
		case r.consumer == nil && !errors.Is(err, errBehind):
			return fmt.Errorf("subscribe to stream %s: %w", Stream, withAdvice(nc, err))
		case !errors.Is(err, errReopen):
			r.report(fmt.Errorf("read stream %s, and will try again: %w", Stream, withAdvice(nc, err)))
		}
		sleep(ctx, delay(min(failures, 4)))
	}
}

func (sub Subscription) validate(nc *nats.Conn, handle Handler) error {
	since, load := !sub.Since.IsZero(), sub.Load != nil
	switch {
	case nc == nil || handle == nil:
		return errors.New("subscribe: give a connection and a handler")
	case sub.FromStart && since || load && (sub.FromStart || since):
		return errors.New("subscribe: FromStart, Since and Load each say where to begin: set only one")
	}
	return nil
}

func (sub Subscription) report(err error) {
	if sub.OnError == nil {
		log.Print("taskwire: ", err)
		return
	}
	sub.OnError(err)
}

func withAdvice(nc *nats.Conn, err error) error {
	switch last := nc.LastError(); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return fmt.Errorf("%w: start a Taskwire service on this NATS server, or for a team's login have its mirror created", err)
	case errors.Is(err, context.DeadlineExceeded) && errors.Is(last, nats.ErrPermissionViolation):
		return fmt.Errorf("%w: this login needs the permissions of a team in deploy/nats/teams.conf", last)
	}
	return err
}

// delay doubles from a quarter of a second to about a minute.
func delay(failures uint64) time.Duration {
	return 250 * time.Millisecond << min(failures, 8)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
