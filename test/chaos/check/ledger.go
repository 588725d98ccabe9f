// Package check judges a chaos run. It imports nothing of Taskwire's, so a
// mistake in the product cannot hide itself by being made here too. What it
// expects comes from the driver's ledger and from docs/events.md.
package check

import "time"

// Span is a stretch of time. Every process of a run shares one clock.
type Span struct{ From, To time.Time }

// Overlaps includes spans that only touch.
func (s Span) Overlaps(other Span) bool {
	return !s.From.After(other.To) && !other.From.After(s.To)
}

// Write is one change that the API server is known to have stored.
type Write struct {
	// Span runs from the first request to the answer, or to the read that settled a doubt.
	Span
	// Resource is "pods" or "jobs".
	Resource string
	// Version is the resourceVersion after the write, if the server gave one.
	Version string
}

// Change is an event that a write calls for.
type Change struct {
	Verb  string
	Write Write
	// Optional marks a Job's `running`, which follows from its pods: when their
	// watch is behind the Job's own, the Job is over before they are seen to run.
	Optional bool
}

// Key names a pod or a task. A bare pod is both, under one UID.
type Key struct{ Kind, UID string }

// Object is what the driver did to one pod or task.
type Object struct {
	Key
	Name string
	// Task is the id of a pod's task, and a task's own.
	Task    string
	Changes []Change
}

// Ledger is all that the driver wrote.
type Ledger struct {
	Objects []*Object
	// Writes counts changes to the cluster, and Doubts those settled by reading back.
	Writes, Doubts int
}

func (o *Object) String() string { return o.Kind + " " + o.Name }

// change returns a verb's place among the changes, or -1. The workload calls
// for no verb twice on one object.
func (o *Object) change(verb string) int {
	for i, c := range o.Changes {
		if c.Verb == verb {
			return i
		}
	}
	return -1
}

func (o *Object) has(verb string) bool { return o.change(verb) >= 0 }

// state is the one that the object was left in.
func (o *Object) state() string {
	state := "pending"
	for _, c := range o.Changes {
		if c.Verb != "created" && c.Verb != "restarted" && c.Verb != "deleted" {
			state = c.Verb
		}
	}
	return state
}
