package check

import (
	"encoding/json"
	"strings"
	"time"
)

// Message is what the checker keeps of one message on the stream.
type Message struct {
	Seq    uint64
	Stored time.Time
	// Role is the service that wrote the message, and Term identifies that leader's time in office. Only the last
	// message of an append has a Term.
	Role, Term string `json:",omitempty"`
	// Event is nil if the message is private or malformed.
	Event *Event `json:",omitempty"`
	// Malformed says why a public message could not be parsed.
	Malformed string `json:",omitempty"`
}

// Event holds the fields of a public event that the checker uses.
type Event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data struct {
		Revision      int                `json:"revision"`
		Initial       bool               `json:"initial,omitempty"`
		Reconstructed bool               `json:"reconstructed,omitempty"`
		Trimmed       bool               `json:"trimmed,omitempty"`
		Pod           *EventObject       `json:"pod,omitempty"`
		Task          *EventObject       `json:"task,omitempty"`
		Alert         *EventObject       `json:"alert,omitempty"`
		Watcher       *Watcher           `json:"watcher,omitempty"`
		Interruption  *EventInterruption `json:"interruption,omitempty"`
		Cause         Cause              `json:"cause,omitzero"`
	} `json:"data"`
}

// EventInterruption is a task's latest interruption, as an event or the archive describes it.
type EventInterruption struct {
	Number int   `json:"number"`
	Cause  Cause `json:"cause"`
}

// EventObject is a pod, a task or an alert, as an event describes it. A pod has a UID, and the others have an ID.
type EventObject struct {
	UID   string `json:"uid,omitempty"`
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	State string `json:"state,omitempty"`
	// Restarts is set only for a pod, and InterruptionCount only for a task.
	Restarts          int `json:"restarts,omitempty"`
	InterruptionCount int `json:"interruptionCount,omitempty"`
	// Containers and OmittedContainers are set only for a pod. Only their number matters.
	Containers        []struct{} `json:"containers,omitempty"`
	OmittedContainers int        `json:"omittedContainers,omitempty"`
	// Rule and Severity are set only for an alert.
	Rule     string `json:"rule,omitempty"`
	Severity string `json:"severity,omitempty"`
}

// Watcher is the payload of the events that a watcher publishes about itself.
type Watcher struct {
	Name string `json:"name"`
	Gap  *Gap   `json:"gap,omitempty"`
}

// Gap is a period in which the watcher says that it may have missed changes to a resource.
type Gap struct {
	Resource string    `json:"resource"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
}

// ParseMessage converts a message from the stream. The header function returns a NATS header's value by its name.
func ParseMessage(seq uint64, stored time.Time, subject string, header func(string) string, body []byte) Message {
	m := Message{Seq: seq, Stored: stored, Role: header("Taskwire-Role")}
	// The header holds the writer's id, a dot and a counter. The id is new in each term.
	m.Term, _, _ = strings.Cut(header("Taskwire-Append"), ".")

	isPublic := strings.HasPrefix(subject, "taskwire.")
	if !isPublic {
		return m
	}
	event := new(Event)
	if err := json.Unmarshal(body, event); err != nil {
		m.Malformed = err.Error()
		return m
	}
	typeMatchesSubject := strings.HasSuffix(subject, "."+event.Kind()+"."+event.Verb())
	if event.ID == "" || !typeMatchesSubject {
		m.Malformed = "it has no id, or its type is not its subject's"
		return m
	}
	m.Event = event
	return m
}

// HasType reports whether the message is an event of a type, such as "taskwire.pod.failed".
func (m Message) HasType(eventType string) bool { return m.Event != nil && m.Event.Type == eventType }

// HasKind reports whether the message is an event of a kind, such as "pod".
func (m Message) HasKind(kind string) bool { return m.Event != nil && m.Event.Kind() == kind }

// Kind returns "pod" for the type taskwire.pod.failed.
func (e *Event) Kind() string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(e.Type, "taskwire."), ".")
	return kind
}

// Verb returns "failed" for the type taskwire.pod.failed.
func (e *Event) Verb() string { return e.Type[strings.LastIndexByte(e.Type, '.')+1:] }

// object returns the pod, task or alert that the event is about. It returns nil for any other event.
func (e *Event) object() (Key, *EventObject) {
	kind, data := e.Kind(), &e.Data
	switch {
	case kind == "pod" && data.Pod != nil:
		return Key{kind, data.Pod.UID}, data.Pod
	case kind == "task" && data.Task != nil:
		return Key{kind, data.Task.ID}, data.Task
	case kind == "alert" && data.Alert != nil:
		return Key{kind, data.Alert.ID}, data.Alert
	}
	return Key{}, nil
}

// eventsByTask returns, for each task id, the events of the task, of its pods and of its alerts, in order.
func eventsByTask(stream []Message) map[string][]Message {
	byTask := map[string][]Message{}
	for _, m := range stream {
		if m.Event == nil || m.Event.Data.Task == nil {
			continue
		}
		if _, object := m.Event.object(); object != nil {
			task := m.Event.Data.Task.ID
			byTask[task] = append(byTask[task], m)
		}
	}
	return byTask
}
