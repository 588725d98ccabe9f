package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// deliver completes a message, and sends it.
func (c *Courier) deliver(ctx, sending context.Context, m *sink.Message) error {
	if m.Event == nil {
		return c.send(ctx, sending, m)
	}
	alert := m.Event.Data.Alert
	m.Link, m.Thread = c.link(m.Event), c.Leader.Kept(c.name(), alert.ID)
	if c.Target.ShowsLogs() && alert.Resolution == "" {
		m.Log = c.lastLines(ctx, m.Event)
	}
	err := c.send(ctx, sending, m)
	if m.Thread != "" && alert.Resolution == "" {
		c.keep[alert.ID] = m.Thread
	}
	return err
}

func (c *Courier) link(e *events.Event) string {
	if c.WebURL == "" || e.Data.Task == nil {
		return ""
	}
	return strings.TrimRight(c.WebURL, "/") + "/tasks/" + url.PathEscape(e.Data.Task.ID)
}

// send tries until the sink takes the message or refuses it for good.
func (c *Courier) send(ctx, sending context.Context, m *sink.Message) error {
	pause, failing := retry.Backoff(30*time.Second), false
	for wait := time.Duration(0); ; {
		wait = max(wait, c.Pace.wait(c.Target.Limits, time.Now()))
		if c.stale = c.stale || wait > 2*time.Second; wait > 0 {
			_ = retry.Sleep(ctx, wait)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if c.Leader.Check() != nil { // Last of all: after a pause, a successor may be sending it.
			wait = 100 * time.Millisecond
			continue
		}
		err := c.Target.Send(sending, m)
		refusal, throttled := new(sink.Refusal), new(sink.Throttled)
		if errors.As(err, &throttled) && throttled.Reason == "" { // It has held itself back.
			wait = throttled.Wait
			continue
		}
		c.Pace.note(time.Now())
		switch {
		case err == nil:
			c.Results.WithLabelValues("sent").Inc()
			if failing {
				c.Log.Info().Msg("the sink takes alerts again")
			}
			return nil
		case errors.As(err, &refusal):
			c.refused(m, refusal)
			return nil
		case !failing && ctx.Err() == nil:
			c.Log.Warn().Err(err).Msg("waiting for the sink; its alerts are kept")
		}
		c.Results.WithLabelValues("failed").Inc()
		wait, failing, c.stale = max(pause.NextBackOff(), throttled.Wait), true, true
	}
}

func (c *Courier) refused(m *sink.Message, why *sink.Refusal) {
	what := "a digest"
	if m.Event != nil {
		what = "alert " + m.Event.Data.Alert.ID + " (" + m.Event.Subject + ")"
	}
	c.Results.WithLabelValues("refused").Inc()
	c.Log.Error().Err(why).Msg("the sink refused " + text.Line(what, 400) + "; check its address and credentials")
	c.keep[LastRefusal] = text.Line(fmt.Sprintf("at %s it refused %s: %s", time.Now().UTC().Format(time.RFC3339), what, why), 800)
}
