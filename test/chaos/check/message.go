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
	// Role and Term say who wrote it. Term is on an append's last message only.
	Role, Term string `json:",omitempty"`
	// Event is nil for a private message.
	Event *Event `json:",omitempty"`
	// Malformed is why a public message could not be read.
	Malformed string `json:",omitempty"`
}

// Event is the part of a public event that is judged.
type Event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data struct {
		Revision      int      `json:"revision"`
		Initial       bool     `json:"initial,omitempty"`
		Reconstructed bool     `json:"reconstructed,omitempty"`
		Pod           *Subject `json:"pod,omitempty"`
		Task          *Subject `json:"task,omitempty"`
		Alert         *Subject `json:"alert,omitempty"`
		Watcher       *Watcher `json:"watcher,omitempty"`
	} `json:"data"`
}

// Subject is a pod, which has a UID, or a task or an alert, which has an ID.
type Subject struct {
	UID   string `json:"uid,omitempty"`
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	State string `json:"state,omitempty"`
	// Rule is an alert's.
	Rule string `json:"rule,omitempty"`
}

// Watcher is the payload of a watcher's own events.
type Watcher struct {
	Name string `json:"name"`
	Gap  *Gap   `json:"gap,omitempty"`
}

// Gap is a span in which the watcher admits to have missed changes.
type Gap struct {
	Resource string    `json:"resource"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
}

// Read makes a Message of a stored one.
func Read(seq uint64, stored time.Time, subject string, header func(string) string, body []byte) Message {
	m := Message{Seq: seq, Stored: stored, Role: header("Taskwire-Role")}
	m.Term, _, _ = strings.Cut(header("Taskwire-Append"), ".")
	if !strings.HasPrefix(subject, "taskwire.") {
		return m
	}
	e := new(Event)
	switch err := json.Unmarshal(body, e); {
	case err != nil:
		m.Malformed = err.Error()
	case e.ID == "" || !strings.HasSuffix(subject, "."+e.Kind()+"."+e.Verb()):
		m.Malformed = "it has no id, or its type is not its subject's"
	default:
		m.Event = e
	}
	return m
}

// Kind is "pod" for taskwire.pod.failed.
func (e *Event) Kind() string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(e.Type, "taskwire."), ".")
	return kind
}

// Verb is "failed" for taskwire.pod.failed.
func (e *Event) Verb() string { return e.Type[strings.LastIndexByte(e.Type, '.')+1:] }

// about returns the pod, task or alert that the event is about, or nil.
func (e *Event) about() (Key, *Subject) {
	switch kind, d := e.Kind(), &e.Data; {
	case kind == "pod" && d.Pod != nil:
		return Key{kind, d.Pod.UID}, d.Pod
	case kind == "task" && d.Task != nil:
		return Key{kind, d.Task.ID}, d.Task
	case kind == "alert" && d.Alert != nil:
		return Key{kind, d.Alert.ID}, d.Alert
	}
	return Key{}, nil
}
