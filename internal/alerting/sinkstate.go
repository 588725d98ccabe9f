package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// sinkStateExpiry is how long a sink's value is kept at most. A sink normally
// deletes its own, but one that is removed from the rules file never will.
const sinkStateExpiry = 30 * 24 * time.Hour

// sinkState is a value that a sink must still know about an alert after a restart,
// such as the alert's Slack thread. It outlives the alert, because the sink may not
// have delivered the resolution yet. A record with no Value removes it.
type sinkState struct {
	Key   string    `json:"key"`
	Value string    `json:"value,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

func sinkStateKey(sink, alertID string) string {
	return sink + "/" + alertID
}

// SetSinkState stores a value for a sink and an alert. An empty value removes it.
func (c *Core) SetSinkState(sink, alertID, value string, now time.Time) []record.Record {
	c.out = nil
	if value == c.SinkState(sink, alertID) {
		return nil
	}

	saved := &sinkState{Key: sinkStateKey(sink, alertID), Value: value}
	if value != "" {
		saved.Until = now.UTC().Add(sinkStateExpiry)
	}
	c.write(storedState{SinkState: saved})
	return c.out
}

// SinkState returns the value that SetSinkState stored, or "" if there is none.
func (c *Core) SinkState(sink, alertID string) string {
	if saved := c.sinkStates[sinkStateKey(sink, alertID)]; saved != nil {
		return saved.Value
	}
	return ""
}
