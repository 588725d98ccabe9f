package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Silence keeps the alerts that it matches from their routes for a while. They are
// still published to the stream. When the silence ends, the alerts whose trouble
// goes on are sent to their sinks.
type Silence struct {
	ID string `json:"id"`
	// Match is a CEL condition, as in a route.
	Match string `json:"match,omitempty"`
	// Until is when the silence ends. Zero ends the silence of this ID at once.
	Until   time.Time `json:"until,omitzero"`
	Comment string    `json:"comment,omitempty"`
	By      string    `json:"by,omitempty"`

	// condition is Match, compiled. It is nil if Match does not compile.
	condition *rules.Expr
}

// Silence starts, replaces or ends a silence that was stored at now.
func (c *Core) Silence(silence Silence, now time.Time) []record.Record {
	c.Tick(now)
	if silence.ID == "" {
		return c.out
	}

	if silence.Until.After(now) {
		silence.Until = silence.Until.UTC()
		c.write(storedState{Silence: &silence})
	} else if c.silences[silence.ID] != nil {
		c.endSilence(silence.ID)
	}
	return c.out
}

// Silences returns the silences that are in force by the core's clock.
func (c *Core) Silences() []Silence {
	var silences []Silence
	for _, silence := range sortedValues(c.silences) {
		silences = append(silences, *silence)
	}
	return silences
}

func (c *Core) endSilence(id string) {
	c.write(storedState{Silence: &Silence{ID: id}})
	c.rerouteOpenAlerts()
}

// matchingSilence returns the id of a silence that matches an alert event, or "".
func (c *Core) matchingSilence(e *events.Event) string {
	for _, silence := range sortedValues(c.silences) {
		if silence.condition != nil && silence.condition.Holds("silence", c.ruleInput(e)) {
			return silence.ID
		}
	}
	return ""
}

// failedWhileSilenced reports whether the task has failed and its alert was last
// published under a silence. Such an alert stays silenced even after the silence
// has ended, because the trouble is over and only waits to expire.
func (p *problem) failedWhileSilenced() bool {
	return p.TaskFailed && p.Alert != nil && p.Alert.Silence != ""
}
