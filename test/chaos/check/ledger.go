package check

import (
	"fmt"
	"slices"
	"time"
)

// Ledger is the workload's record of everything that it wrote to the API server.
type Ledger struct {
	Objects []*Object
	// Writes counts the changes to the cluster.
	Writes int
	// ReadBack counts the writes that seemed to fail, but that a read then showed to be stored.
	ReadBack int
}

// podsByTask returns the pods of each task id.
func (l Ledger) podsByTask() map[string][]*Object {
	pods := map[string][]*Object{}
	for _, o := range l.Objects {
		if o.Kind == "pod" {
			pods[o.Task] = append(pods[o.Task], o)
		}
	}
	return pods
}

// Key identifies a pod, a task or an alert. A bare pod, which has no owner, is a pod and a task with the same UID.
type Key struct{ Kind, UID string }

// Object is what the workload did to one pod or task.
type Object struct {
	Key
	Name string
	// Task is the id of a pod's task. For a task, it is the task's own id.
	Task string
	// Changes are in the order in which their events must be published. Only "restarted" can occur twice.
	Changes []Change
	// Interruptions are a task's, in order.
	Interruptions []*Interruption `json:",omitempty"`
	// RootCause is set for some tasks whose pods all fail. It is the name of the pod that failed first.
	RootCause string `json:",omitempty"`
	// GPUs is how many a pod requests.
	GPUs int `json:",omitempty"`
	// OversizedContainers is set for a pod whose failure does not fit in a message. It counts the pod's containers.
	OversizedContainers int `json:",omitempty"`
	// IsBystander is set for a pod that was written while other pods' owners hung, and nothing else was broken.
	IsBystander bool `json:",omitempty"`
}

// Interruption is a group of failures that a task outlived.
type Interruption struct {
	// Failures has the root cause first, and then its victims. No two root causes in a task are alike.
	Failures []Cause
	// Writes are those that show the failures, and that the work runs again.
	Writes []Write
}

// Cause says which pod failed, and how. It is also the part of an event's cause that the checker reads.
type Cause struct {
	Pod      string `json:"pod"`
	Code     string `json:"code"`
	ExitCode int    `json:"exitCode"`
}

// Change is an event that a write must produce. One write can produce several.
type Change struct {
	// Verb is the last part of the event's type, such as "failed".
	Verb string
	// Restarts tells the changes with the verb "restarted" apart. It is the pod's count afterwards.
	Restarts int `json:",omitempty"`
	Write    Write
	// Optional is set for a Job's `running` event, which the watcher derives from the Job's pods. If the watch of pods
	// is behind the watch of Jobs, the Job ends before any of its pods is seen to run, and there is no such event.
	Optional bool
}

// Write is one request that the API server is known to have stored.
type Write struct {
	// Span runs from the first try to the answer, or to the read which showed that the write was stored.
	Span
	// Resource is "pods" or "jobs".
	Resource string
	// Version is the resourceVersion after the write, if the server gave one.
	Version string
}

// Span is a period of time. All of a run's processes are on one machine, so their times can be compared.
type Span struct{ From, To time.Time }

// Overlaps reports whether two spans have any moment in common. It is true of spans that only touch.
func (s Span) Overlaps(other Span) bool {
	return !s.From.After(other.To) && !other.From.After(s.To)
}

func (s Span) contains(t time.Time) bool { return s.Overlaps(Span{t, t}) }

func (s Span) String() string { return "from " + dateAndTime(s.From) + " to " + dateAndTime(s.To) }

func (o *Object) String() string { return o.Kind + " " + o.Name }

// name identifies a change among those of its object. It is like "failed" or "restarted (2)".
func (c Change) name() string {
	if c.Verb == "restarted" {
		return fmt.Sprintf("%s (%d)", c.Verb, c.Restarts)
	}
	return c.Verb
}

// indexOf returns the index of the change with this name, or -1 if there is none.
func (o *Object) indexOf(name string) int {
	return slices.IndexFunc(o.Changes, func(c Change) bool { return c.name() == name })
}

func (o *Object) has(name string) bool { return o.indexOf(name) >= 0 }

// restarts returns how often a pod's container was restarted.
func (o *Object) restarts() int {
	count := 0
	for _, change := range o.Changes {
		count = max(count, change.Restarts)
	}
	return count
}

// finalState returns the state in which the workload left the object.
func (o *Object) finalState() string {
	state := "pending"
	for _, change := range o.Changes {
		switch change.Verb {
		case "created", "restarted", "deleted":
			// These verbs do not name a state.
		default:
			state = change.Verb
		}
	}
	return state
}
