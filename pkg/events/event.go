// Package events is Taskwire's public contract: the event envelope, its
// payloads, the subjects they travel on, and [Subscribe].
//
// Fields, verbs, states and codes are added over time and never renamed or
// removed, so a reader must tolerate values it does not know.
package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Event is a CloudEvents 1.0 document in structured JSON mode.
type Event struct {
	SpecVersion string `json:"specversion"`
	// ID is the same on every delivery of this event.
	ID string `json:"id"`
	// Source is "/clusters/" followed by the cluster's name.
	Source string `json:"source"`
	Type   Type   `json:"type"`
	// Subject is "namespace/name", or the name alone for a cluster-wide object.
	Subject string `json:"subject"`
	// Time is when it happened by the cluster's account. It is never zero.
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Data      `json:"data"`
}

// Data holds the object under its kind's name, the task it belongs to where
// one is known, and a cause wherever something is wrong.
type Data struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
	// ObservedAt is when Taskwire saw it.
	ObservedAt time.Time `json:"observedAt"`
	// Revision rises with each event about one object.
	Revision uint64 `json:"revision"`
	// Initial marks what a first list found: it may have happened long ago.
	Initial bool `json:"initial,omitempty"`
	// Reconstructed marks a net change worked out after a gap in the watch.
	Reconstructed bool `json:"reconstructed,omitempty"`

	// Task is whole on task events. Elsewhere it has only its TaskRef, State,
	// Labels and Annotations.
	Task     *Task      `json:"task,omitempty"`
	Pod      *Pod       `json:"pod,omitempty"`
	Node     *Node      `json:"node,omitempty"`
	Event    *KubeEvent `json:"event,omitempty"`
	Log      *Log       `json:"log,omitempty"`
	Service  *Service   `json:"service,omitempty"`
	Resource *Resource  `json:"resource,omitempty"`
	Alert    *Alert     `json:"alert,omitempty"`
	Watcher  *Watcher   `json:"watcher,omitempty"`
	Cause    *Cause     `json:"cause,omitempty"`
}

// New wraps data in an envelope. A zero time becomes data.ObservedAt.
func New(id string, t Type, at time.Time, data Data) Event {
	if at.IsZero() {
		at = data.ObservedAt
	}
	e := Event{
		SpecVersion:     "1.0",
		ID:              id,
		Source:          "/clusters/" + data.Cluster,
		Type:            t,
		Time:            at.UTC(),
		DataContentType: "application/json",
		Data:            data,
	}
	e.Subject = e.Name()
	if data.Namespace != "" {
		e.Subject = data.Namespace + "/" + e.Subject
	}
	return e
}

// Name is the name of the object that the event is about.
func (e *Event) Name() string {
	name, _ := e.payload()
	return name
}

// payload finds the object that the event's kind calls for. A kind that this
// version does not know calls for none.
func (e *Event) payload() (name string, complete bool) {
	d := &e.Data
	switch kind := e.Type.Kind(); {
	case kind == KindPod && d.Pod != nil:
		return d.Pod.Name, d.Pod.UID != ""
	case kind == KindTask && d.Task != nil:
		return d.Task.Name, d.Task.ID != ""
	case kind == KindNode && d.Node != nil:
		return d.Node.Name, d.Node.Name != ""
	case kind == KindEvent && d.Event != nil:
		return d.Event.Name, true
	case kind == KindLog && d.Log != nil:
		return d.Log.Name, d.Log.PodUID != ""
	case kind == KindService && d.Service != nil:
		return d.Service.Name, d.Service.UID != ""
	case kind == KindResource && d.Resource != nil:
		return d.Resource.Name, d.Resource.UID != ""
	case kind == KindAlert && d.Alert != nil:
		return d.Alert.Name, d.Alert.ID != ""
	case kind == KindWatcher && d.Watcher != nil:
		return d.Watcher.Name, true
	default:
		return "", !kind.known()
	}
}

// ErrMalformed marks a message that is not a Taskwire event. Reading it again
// will not help.
var ErrMalformed = errors.New("malformed event")

// Decode reads one message body. If it returns no error, the payload named by
// the event's kind is present. Errors wrap [ErrMalformed].
func Decode(body []byte) (Event, error) {
	var e Event
	if err := json.Unmarshal(body, &e); err != nil {
		return Event{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if err := e.Validate(); err != nil {
		return Event{}, err
	}
	return e, nil
}

// Validate makes the checks of [Decode], for an event that was read some other way.
func (e *Event) Validate() error {
	var problem string
	switch _, complete := e.payload(); {
	case e.SpecVersion != "1.0":
		problem = `specversion is not "1.0"`
	case e.ID == "":
		problem = "id is missing"
	case e.Type.Kind() == "" || e.Type.Verb() == "":
		problem = "type is not taskwire.<kind>.<verb>"
	case e.Time.IsZero():
		problem = "time is missing"
	case e.Data.Cluster == "":
		problem = "data.cluster is missing"
	case !complete:
		problem = "data." + string(e.Type.Kind()) + " is missing or has no identity"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrMalformed, problem)
}
