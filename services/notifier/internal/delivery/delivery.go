// Package delivery takes alerts from the stream to one sink, in order.
//
// Each sink has its own cursor, so a dead one delays no other, and what waits
// for it waits on the stream and not in memory. The cursor moves after the send:
// a crash in between repeats a message, and never loses one.
package delivery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// Markers matches the notifier's markers. A sink reads them with the alerts, so
// that its cursor keeps ahead of retention through a quiet week.
const Markers = "_taskwire.notifier.marker.>"

// LastRefusal stands in place of an alert's id for a sink's last refusal.
const LastRefusal = "refusal"

// Leader is what a courier needs of the notifier's term.
type Leader interface {
	// Check returns an error if a successor may have taken over.
	Check() error
	// Advance stores a sink's cursor, together with values to keep by alert id.
	Advance(sink string, to journal.Cursor, keep map[string]string)
	// Sync waits until that is stored.
	Sync(ctx context.Context) error
	Kept(sink, alert string) string
	Open(sink string) []*events.Event
	// Overtaken reports that retention removed what a sink had yet to read.
	Overtaken(ctx context.Context, sink string, from, to time.Time) error
}

// Courier delivers to one sink.
type Courier struct {
	Target *sink.Target
	Leader Leader
	Stream Stream
	// WebURL, if set, is where the tasks' pages are.
	WebURL string
	Log    zerolog.Logger
	// Results counts calls by result.
	Results *prometheus.CounterVec
	// Pace outlives the courier, so that a reload does not reset the limits.
	Pace *Pace

	reader    Reader
	read      journal.Cursor
	keep      map[string]string
	refreshAt time.Time
	stale     bool // the reader has stood still for a while
	storm     storm
	stamp     atomic.Int64
}

func (c *Courier) name() string { return c.Target.Settings.Name }

// Lag is the age of the last message that the sink is done with.
func (c *Courier) Lag() time.Duration {
	if stamp := c.stamp.Load(); stamp != 0 {
		return max(time.Since(time.Unix(0, stamp)), 0)
	}
	return 0
}

// Run delivers the alerts after a cursor until ctx ends. A send that is under
// way then goes on until sending ends too.
func (c *Courier) Run(ctx, sending context.Context, after journal.Cursor) error {
	c.read, c.keep = after, map[string]string{}
	c.stamp.Store(after.Stamp)
	c.openReader()
	defer func() { c.reader.Close() }()
	for {
		msg, err := c.next(ctx)
		if err == nil && msg != nil {
			err = c.take(ctx, sending, msg)
		}
		if err == nil && c.stormDue(msg) {
			err = c.sendDigest(ctx, sending)
		}
		if err != nil {
			return err
		}
		c.refresh(ctx)
	}
}

func (c *Courier) openReader() {
	c.reader, c.stale = c.Stream.Read(c.read, events.Filter{Kind: events.KindAlert}.Subject(), Markers), false
}

// next returns nil if nothing comes for a moment.
func (c *Courier) next(ctx context.Context) (*journal.Message, error) {
	if c.stale { // Only a new reader notices that retention has overtaken a filtered one.
		c.reader.Close()
		c.openReader()
	}
	moment, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	batch, err := c.reader.Next(moment, 1)
	if err == nil {
		return &batch[0], ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ctx.Err()
	}
	return nil, err
}

func (c *Courier) take(ctx, sending context.Context, msg *journal.Message) error {
	if msg.Discontinuity == journal.Expired { // The decider reports what befalls the whole stream.
		if err := c.Leader.Overtaken(ctx, c.name(), time.Unix(0, c.read.Stamp), msg.Stored()); err != nil {
			return err
		}
	}
	c.read = msg.Cursor
	e, err := events.Decode(msg.Data)
	if msg.Private() || err != nil || e.Type.Kind() != events.KindAlert {
		c.advance()
		return nil
	}
	m := &sink.Message{ID: e.ID, Event: &e}
	if !c.Target.Unrouted {
		m.Event = alerting.View(&e, c.name())
	}
	if c.Target.Unrouted || slices.Contains(e.Data.Alert.Sinks, c.name()) {
		m.Body = msg.Data
	}
	sends := m.Event != nil && !c.gathers(m.Event)
	if sends {
		if err := c.deliver(ctx, sending, m); err != nil {
			return err
		}
	}
	if e.Type == events.AlertResolved {
		c.keep[e.Data.Alert.ID] = ""
	}
	if c.advance(); sends {
		return c.Leader.Sync(ctx)
	}
	return nil
}

// advance moves the cursor to what has been read, unless a digest still holds some of it.
func (c *Courier) advance() {
	if c.storm.digest.Len() == 0 {
		c.Leader.Advance(c.name(), c.read, c.keep)
		c.stamp.Store(c.read.Stamp)
		clear(c.keep)
	}
}

// refresh tells a sink that forgets of the open alerts again. One try is
// enough: the next comes before they are forgotten.
func (c *Courier) refresh(ctx context.Context) {
	refresher, ok := c.Target.Sink.(sink.Refresher)
	if !ok || time.Now().Before(c.refreshAt) || c.Leader.Check() != nil {
		return
	}
	var open []*sink.Message
	for _, e := range c.Leader.Open(c.name()) {
		open = append(open, &sink.Message{Event: e, Link: c.link(e)})
	}
	if err := refresher.Refresh(ctx, open); err != nil && ctx.Err() == nil {
		c.Results.WithLabelValues("failed").Inc()
		c.Log.Warn().Err(err).Msg("could not send the open alerts again")
	}
	c.refreshAt = time.Now().Add(c.Target.Settings.Resend)
}
