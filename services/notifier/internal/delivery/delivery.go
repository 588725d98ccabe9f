// Package delivery takes alerts from the stream to one sink, in order.
//
// Each sink has its own cursor, so a dead one delays no other. The cursor moves
// after the send: a crash in between repeats a message, and never loses one.
package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// lastWords is how long a send that is under way may take once told to stop.
const lastWords = 1500 * time.Millisecond

// Route is one sink and its place on the stream.
type Route struct {
	Name string
	Sink sink.Sink
	Log  zerolog.Logger
	// Results counts sends by sink and result.
	Results *prometheus.CounterVec
}

// Key names the route's cursor among the notifier's positions.
func (r Route) Key() string { return "sink/" + r.Name }

// Run delivers the alerts after a cursor until ctx ends or the writer is deposed.
func (r Route) Run(ctx context.Context, stream *journal.Stream, writer *journal.Writer, after journal.Cursor) error {
	reader := stream.Read(after, events.Filter{Kind: events.KindAlert}.Subject())
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 1)
		if err != nil {
			return err
		}
		msg := &batch[0]
		if e, err := events.Decode(msg.Data); err == nil && e.Type.Kind() == events.KindAlert {
			if err := r.send(ctx, writer, &e, msg.Data); err != nil {
				return err
			}
		}
		writer.Append(nil, journal.Positions{r.Key(): msg.Cursor.String()})
		if err := writer.Sync(ctx); err != nil {
			return err
		}
	}
}

// send tries until the sink takes the alert or refuses it for good.
func (r Route) send(ctx context.Context, writer *journal.Writer, e *events.Event, body []byte) error {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, abort) })()

	pause := retry.Backoff(30 * time.Second)
	for failures := 0; ctx.Err() == nil; {
		wait := pause.NextBackOff()
		if writer.Check() == nil { // Otherwise a successor may be sending it.
			err := r.Sink.Send(sending, e, body)
			refusal, throttled := new(sink.Refusal), new(sink.Throttled)
			switch {
			case err == nil:
				r.Results.WithLabelValues(r.Name, "sent").Inc()
				if failures > 0 {
					r.Log.Info().Str("sink", r.Name).Msg("the sink takes alerts again")
				}
				return nil
			case errors.As(err, &refusal):
				r.Results.WithLabelValues(r.Name, "refused").Inc()
				r.Log.Error().Err(err).Str("sink", r.Name).Str("alert", e.Data.Alert.ID).Msg("the sink refused an alert; check its address and credentials")
				return nil
			case errors.As(err, &throttled):
				wait = max(wait, throttled.Wait)
			}
			r.Results.WithLabelValues(r.Name, "failed").Inc()
			if failures++; failures == 1 {
				r.Log.Warn().Err(err).Str("sink", r.Name).Msg("waiting for the sink; its alerts are kept")
			}
		}
		_ = retry.Sleep(ctx, wait)
	}
	return ctx.Err()
}
