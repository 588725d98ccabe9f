// Package sink sends alerts to the outside, one file for each destination.
package sink

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Sink sends one alert event. The body is the event as it is on the stream.
// An error means "try again", unless it is a *Refusal.
type Sink interface {
	Send(ctx context.Context, e *events.Event, body []byte) error
}

// Refusal is an answer that trying again would not change.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Throttled is a request to try again, but not before a while.
type Throttled struct {
	Reason string
	Wait   time.Duration
}

func (t *Throttled) Error() string { return t.Reason }
