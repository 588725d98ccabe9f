package delivery

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const (
	// maxDigest bounds the memory of one digest.
	maxDigest = 2000
	// patience is the longest that one message waits for its turn before it starts a digest.
	patience = 3 * time.Second
)

// storm is the digest that is being gathered for people, if any.
type storm struct {
	digest sink.Digest
	// until is when it is sent. It is zero in calm weather.
	until time.Time
}

// gathers puts an event in the digest if people have had their fill of messages,
// or the service would not take another.
func (c *Courier) gathers(e *events.Event) bool {
	settings, now := c.Target.Settings, time.Now()
	if !settings.HumanReadable() {
		return false
	}
	if c.storm.until.IsZero() {
		fill := []sink.Limit{{Calls: settings.DigestAfter, Per: settings.DigestEvery}}
		if c.Pace.wait(fill, now) == 0 && c.Pace.wait(c.Target.Limits, now) < patience {
			return false
		}
		c.storm.until = now.Add(max(settings.DigestEvery, c.Pace.wait(c.Target.Limits, now)))
	}
	c.storm.digest.Add(e)
	return true
}

// stormDue reports that the digest's time has come, and that it holds all that waits.
func (c *Courier) stormDue(last *journal.Message) bool {
	return c.storm.digest.Len() >= maxDigest || !c.storm.until.IsZero() && time.Now().After(c.storm.until) && (last == nil || last.Pending == 0)
}

func (c *Courier) sendDigest(ctx, sending context.Context) error {
	gathered := c.storm.digest
	if c.storm = (storm{}); gathered.Len() == 0 {
		return nil
	}
	if err := c.deliver(ctx, sending, gathered.Message()); err != nil {
		return err
	}
	if settings := c.Target.Settings; gathered.Len() > settings.DigestAfter { // It is not over.
		c.storm.until = time.Now().Add(settings.DigestEvery)
	}
	c.advance()
	return c.Leader.Sync(ctx)
}
