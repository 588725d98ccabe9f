package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// keepsakeLife bounds the state if a sink is removed before it lets go.
const keepsakeLife = 30 * 24 * time.Hour

// keepsake is something that a sink must know of an alert after a restart, such
// as its thread in a chat. It outlives the alert, since the sink may be behind.
type keepsake struct {
	Key   string    `json:"key"`
	Value string    `json:"value,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// SetSinkState stores a value for a sink and an alert. An empty one removes it.
func (c *Core) SetSinkState(sink, alert, value string, now time.Time) []record.Record {
	c.out = nil
	if value != c.SinkState(sink, alert) {
		c.write(nil, note{Keepsake: &keepsake{Key: sink + "/" + alert, Value: value, Until: choose(value != "", now.UTC().Add(keepsakeLife), time.Time{})}})
	}
	return c.out
}

// SinkState returns what Keep was given.
func (c *Core) SinkState(sink, alert string) string {
	if k := c.keepsakes[sink+"/"+alert]; k != nil {
		return k.Value
	}
	return ""
}
