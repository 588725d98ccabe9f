package normalize

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// noteVersion rises when an older build could misread a note.
const noteVersion = 1

// note is the memo of a record. Its JSON is a stored format: add to it, and
// never rename.
type note struct {
	Version int `json:"v"`
	// Data stands in for the event's data in a record that has no event.
	Data *events.Data `json:"data,omitempty"`

	Pod        *podMemo     `json:"pod,omitempty"`
	Task       *taskMemo    `json:"task,omitempty"`
	Node       *nodeMemo    `json:"node,omitempty"`
	Link       *link        `json:"link,omitempty"`
	Occurrence *occurrence  `json:"occurrence,omitempty"`
	Ticket     *ticket      `json:"ticket,omitempty"`
	Run        *run         `json:"run,omitempty"`
	Namespace  *namespace   `json:"namespace,omitempty"`
	Service    *serviceMemo `json:"service,omitempty"`
	Slice      *slice       `json:"slice,omitempty"`
	Plain      *plainMemo   `json:"plain,omitempty"`
	Clues      *clues       `json:"clues,omitempty"`
}

// Fold applies a stored record. The event is nil for a private one.
func (c *Core) Fold(e *events.Event, memo []byte) error {
	if len(memo) == 0 {
		return nil
	}
	var n note
	if err := json.Unmarshal(memo, &n); err != nil {
		return err
	}
	if n.Version > noteVersion {
		return fmt.Errorf("%w: format %d", errors.ErrUnsupported, n.Version)
	}
	var data events.Data
	if e != nil {
		data = e.Data
	} else if n.Data != nil {
		data = *n.Data
	}
	c.now = later(c.now, data.ObservedAt)
	c.tidy()
	switch {
	case n.Pod != nil && data.Pod != nil && data.Task != nil:
		c.putPod(&pod{data, *n.Pod})
	case n.Task != nil && data.Task != nil:
		c.putTask(&task{data, *n.Task})
	case n.Node != nil && data.Node != nil:
		c.putNode(&node{data, *n.Node})
	case n.Service != nil && data.Service != nil:
		c.putService(&service{data, *n.Service})
	case n.Plain != nil && data.Resource != nil:
		c.putPlain(&plain{data, *n.Plain})
	case n.Slice != nil:
		c.putSlice(n.Slice)
	case n.Ticket != nil:
		c.putTicket(n.Ticket)
	case n.Run != nil:
		c.putRun(n.Run)
	case n.Namespace != nil:
		c.putNamespace(n.Namespace)
	case n.Link != nil:
		c.putLink(n.Link)
	case n.Occurrence != nil:
		c.putOccurrence(n.Occurrence)
	}
	if n.Clues != nil {
		c.putClues(n.Clues)
	}
	return nil
}

func originOf(data *events.Data) Origin {
	return Origin{Initial: data.Initial, Reconstructed: data.Reconstructed}
}

// expiry is when to forget an object, or zero if it has not been deleted.
func (c *Core) expiry(deletedAt time.Time, life time.Duration) time.Time {
	if deletedAt.IsZero() {
		return time.Time{}
	}
	return c.now.Add(life)
}
