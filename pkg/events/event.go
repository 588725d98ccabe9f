package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// specVersion is the version of CloudEvents that every event follows.
const specVersion = "1.0"

// Event is one message on the stream: a CloudEvents 1.0 document in structured
// JSON mode.
type Event struct {
	// SpecVersion is always "1.0".
	SpecVersion string `json:"specversion"`
	// ID is the same on every delivery of this event. Use it to drop repeats.
	ID string `json:"id"`
	// Source is "/clusters/" followed by the cluster's name.
	Source string `json:"source"`
	// Type says what happened, for example "taskwire.pod.failed".
	Type Type `json:"type"`
	// Subject is the object's "namespace/name", or the name alone for a
	// cluster-wide object. It is not the NATS subject.
	Subject string `json:"subject"`
	// Time is when it happened, according to the cluster. It is never zero.
	Time time.Time `json:"time"`
	// DataContentType is always "application/json".
	DataContentType string `json:"datacontenttype"`
	Data            Data   `json:"data"`
}

// Data is the payload of an event. The object that the event is about is in the
// field named after the event's kind: a pod event has Pod, for example. Task is
// also set if the object belongs to a known task, and Cause if something is wrong.
type Data struct {
	Cluster string `json:"cluster"`
	// Namespace is empty for a cluster-wide object, such as a node.
	Namespace string `json:"namespace,omitempty"`
	// ObservedAt is when Taskwire saw the change.
	ObservedAt time.Time `json:"observedAt"`
	// Revision rises with each event about the same object. Use it to drop an
	// event that arrives after a newer one.
	Revision uint64 `json:"revision"`
	// Initial is true if the watcher found this when it first listed the cluster's
	// objects, so it may have happened long ago.
	Initial bool `json:"initial,omitempty"`
	// Reconstructed is true if the watcher did not see this change happen, but
	// worked it out by comparing the states before and after a gap in the watch.
	Reconstructed bool `json:"reconstructed,omitempty"`
	// Trimmed is true if the event would have been larger than 128 KiB, so that some of its
	// lists or texts were cut. It keeps its cause, and the container that the cause names.
	Trimmed bool `json:"trimmed,omitempty"`

	// Task is complete on task events. On other events it has only its TaskRef,
	// State, Labels and Annotations.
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
	// Interruption is the latest interruption in a task's attempt. task.interrupted announces
	// it, and the task's later events carry it again, with any correction.
	Interruption *Interruption `json:"interruption,omitempty"`
}

// New returns an event of type t that happened at the given time, and fills in
// the other CloudEvents attributes from data. If at is zero, data.ObservedAt is used.
func New(id string, t Type, at time.Time, data Data) Event {
	if at.IsZero() {
		at = data.ObservedAt
	}
	e := Event{
		SpecVersion:     specVersion,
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

// Name returns the name of the object that the event is about.
func (e *Event) Name() string {
	name, _ := e.object()
	return name
}

// object returns the name of the object that the event's kind calls for, and
// whether that object is present and has its identifier, such as a pod's UID.
func (e *Event) object() (name string, valid bool) {
	data := &e.Data
	kind := e.Type.Kind()
	switch {
	case kind == KindPod && data.Pod != nil:
		return data.Pod.Name, data.Pod.UID != ""
	case kind == KindTask && data.Task != nil:
		return data.Task.Name, data.Task.ID != ""
	case kind == KindNode && data.Node != nil:
		return data.Node.Name, data.Node.Name != ""
	case kind == KindEvent && data.Event != nil:
		return data.Event.Name, true
	case kind == KindLog && data.Log != nil:
		return data.Log.Name, data.Log.PodUID != ""
	case kind == KindService && data.Service != nil:
		return data.Service.Name, data.Service.UID != ""
	case kind == KindResource && data.Resource != nil:
		return data.Resource.Name, data.Resource.UID != ""
	case kind == KindAlert && data.Alert != nil:
		return data.Alert.Name, data.Alert.ID != ""
	case kind == KindWatcher && data.Watcher != nil:
		return data.Watcher.Name, true
	}
	// A kind from a newer release is valid, though this one has no field for its object.
	return "", !kind.known()
}

// ErrMalformed marks a message that is not a Taskwire event. Reading it again
// will not help.
var ErrMalformed = errors.New("malformed event")

// Decode parses and validates the body of one message. If it returns no error,
// the object for the event's kind is present: a pod event has a non-nil
// Data.Pod, for example. Every error wraps [ErrMalformed].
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

// Validate makes the same checks as [Decode], for an event that was parsed some
// other way. Every error wraps [ErrMalformed].
func (e *Event) Validate() error {
	_, hasValidObject := e.object()
	switch {
	case e.SpecVersion != specVersion:
		return malformed(`specversion is not "1.0"`)
	case e.ID == "":
		return malformed("id is missing")
	case e.Type.Kind() == "" || e.Type.Verb() == "":
		return malformed("type is not taskwire.<kind>.<verb>")
	case e.Time.IsZero():
		return malformed("time is missing")
	case e.Data.Cluster == "":
		return malformed("data.cluster is missing")
	case !hasValidObject:
		return malformed("data." + string(e.Type.Kind()) + " is missing or has no identity")
	}
	return nil
}

func malformed(reason string) error {
	return fmt.Errorf("%w: %s", ErrMalformed, reason)
}
