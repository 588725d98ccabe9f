package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Silence keeps the alerts that it matches from their routes for a while. They
// are still published, and those that go on are told when it ends.
type Silence struct {
	ID string `json:"id"`
	// Match is a condition, as in a route.
	Match string `json:"match,omitempty"`
	// Until is zero to end the silence of this ID.
	Until   time.Time `json:"until,omitzero"`
	Comment string    `json:"comment,omitempty"`
	By      string    `json:"by,omitempty"`

	condition *rules.Expr
}

// Silence starts or ends a silence that was stored at now.
func (c *Core) Silence(s Silence, now time.Time) []record.Record {
	c.Tick(now)
	switch {
	case s.ID == "":
	case s.Until.After(now):
		s.Until = s.Until.UTC()
		c.write(nil, note{Silence: &s})
	case c.silences[s.ID] != nil:
		c.fire(timerKey{silence: s.ID})
	}
	return c.out
}

// silenced returns the id of a silence that matches an alert event, or nothing.
func (c *Core) silenced(e *events.Event) string {
	for _, s := range sorted(c.silences) {
		if s.condition != nil && s.condition.Holds("silence", c.input(e)) {
			return s.ID
		}
	}
	return ""
}
