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

// Handler processes one event, and may take as long as it needs.
//
// If it returns an error, the event is delivered again after a delay that grows
// to about a minute. To skip the event instead, return an error that wraps
// [ErrMalformed].
type Handler func(context.Context, Event) error

// Subscription says which events to receive, and where to begin. The zero value
// receives every new event.
//
// Set at most one of FromStart, Since and Load. They decide where a new
// subscription begins; a named one that already exists resumes where it stopped.
type Subscription struct {
	// Name makes the subscription durable: after a restart it resumes where it
	// stopped, and processes that use the same name share the events among them.
	// Without a name, the subscription lasts only as long as the call to [Subscribe].
	Name string
	// Filters selects the events that match any of the filters. If there are none,
	// every event is selected.
	Filters []Filter
	// Ordered keeps a named subscription in the stream's order: one event is
	// handled at a time, across all its processes, and an event that fails holds
	// back the rest. A subscription without a name is always ordered.
	Ordered bool

	// FromStart begins with the oldest stored event.
	FromStart bool
	// Since begins with the first event that was stored at or after this time.
	Since time.Time
	// Load reads the current state, usually from an [Archive], and returns the
	// position on the stream that this state reflects. The subscription then
	// delivers the events after that position.
	//
	// Load is called when the subscription is new, and again whenever events have
	// been missed. It may be called more than once, but never while this process's
	// handler is running.
	Load func(context.Context) (Position, error)

	// MirrorTimeout is how long a team's mirror may receive nothing, not even a
	// watcher's heartbeat, before OnError gets [ErrMirrorStalled]. Zero means two
	// minutes, and a negative value never. It has no effect on the real stream.
	MirrorTimeout time.Duration

	// OnError is called with the errors that do not end the subscription: those of
	// the handler, messages that are not events, an unreachable server, [ErrMissed]
	// and [ErrMirrorStalled]. If it is nil, they go to the standard logger.
	OnError func(error)
}

// Position is a place on the stream, as returned by the lists of an [Archive].
// The zero Position is just before the oldest stored event.
type Position struct {
	// Stream identifies the stream. It changes if the stream is deleted and created
	// again under the same name.
	Stream string `json:"stream"`
	// Sequence is the stream sequence of the last message that the state reflects.
	Sequence uint64 `json:"sequence"`
}

// ErrMissed is passed to [Subscription.OnError] if the subscription may have
// missed events: retention removed messages before it had read them, or the
// stream was replaced. A running subscription notices this within seconds, calls
// its Load function if it has one, and continues.
var ErrMissed = errors.New("events may have been missed")

// Subscribe calls handle for each event, one at a time, until ctx ends, and then
// returns nil.
//
// It returns an error if the subscription cannot be created, if the first Load
// fails, or if nc is closed. After any other error it tries again, so connect
// with nats.MaxReconnects(-1) to survive an outage of any length.
//
// Delivery is at least once. Unless the subscription is ordered, an event that
// is delivered again can arrive after later ones. Use [Event.ID] and
// [Data.Revision] to drop repeats.
func Subscribe(ctx context.Context, nc *nats.Conn, sub Subscription, handle Handler) error {
	if nc == nil || handle == nil {
		return errors.New("subscribe: give a connection and a handler")
	}
	if err := sub.validate(); err != nil {
		return err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}

	r := &reader{Subscription: sub, js: js, handle: handle}
	defer r.close(ctx)
	return r.run(ctx)
}

// validate checks that the subscription asks for only one place to begin.
func (sub Subscription) validate() error {
	starts := 0
	if sub.FromStart {
		starts++
	}
	if !sub.Since.IsZero() {
		starts++
	}
	if sub.Load != nil {
		starts++
	}
	if starts > 1 {
		return errors.New("subscribe: FromStart, Since and Load each say where to begin: set only one")
	}
	return nil
}

// isNamed reports whether the subscription is backed by a durable consumer.
func (sub Subscription) isNamed() bool {
	return sub.Name != ""
}

// report tells the caller about an error that does not end the subscription.
func (sub Subscription) report(err error) {
	if sub.OnError == nil {
		log.Print("taskwire: ", err)
		return
	}
	sub.OnError(err)
}

// withAdvice adds the remedy to the errors that come from a mistake in the setup.
func withAdvice(nc *nats.Conn, err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		const advice = "start a Taskwire service on this NATS server, or for a team's login have its mirror created"
		return fmt.Errorf("%w: %s", err, advice)
	}
	if errors.Is(err, jetstream.ErrMaximumConsumersLimit) {
		const advice = "remove unused subscriptions, or have the stream's and the account's max_consumers raised"
		return fmt.Errorf("%w: %s", err, advice)
	}

	// The server never answers a forbidden request, so the request merely times
	// out. The violation is reported separately, on the connection.
	connErr := nc.LastError()
	if errors.Is(err, context.DeadlineExceeded) && errors.Is(connErr, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w: this login needs the permissions of a team in deploy/nats/teams.conf", connErr)
	}
	return err
}
