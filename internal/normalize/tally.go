package normalize

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// tally sums up a task's pods, so that nothing about a task needs a walk
// through them. It follows from the pods' records.
type tally struct {
	events.PodCounts
	// Present counts the pods that still exist, ended or not.
	Present int `json:"present,omitempty"`
	// Gated counts the pending pods that wait behind a scheduling gate.
	Gated int `json:"gated,omitempty"`

	FirstStart    time.Time `json:"firstStart,omitzero"`
	LastCreated   time.Time `json:"lastCreated,omitzero"`
	LastScheduled time.Time `json:"lastScheduled,omitzero"`
	LastEnd       time.Time `json:"lastEnd,omitzero"`
	LastFailure   time.Time `json:"lastFailure,omitzero"`
	// LastWinner is when the newest pod that succeeded was created.
	LastWinner time.Time `json:"lastWinner,omitzero"`
}

// count takes in a pod's change. old is nil for a new pod.
func (t *tally) count(p, old *pod) {
	if old == nil {
		t.Total++
	} else {
		t.add(old.Pod, -1)
	}
	t.add(p.Pod, +1)
	if old == nil || old.Pod.StartedAt.IsZero() || p.Pod.State == events.StateRunning { // An earlier attempt's pod does not start this one by going.
		t.FirstStart = earlier(t.FirstStart, p.Pod.StartedAt)
	}
	t.LastCreated, t.LastScheduled = later(t.LastCreated, p.Pod.CreatedAt), later(t.LastScheduled, p.Pod.ScheduledAt)
	if old != nil && old.Pod.State.Ended() {
		return
	}
	t.LastEnd = later(t.LastEnd, p.Pod.FinishedAt)
	switch p.Pod.State {
	case events.StateSucceeded:
		t.Succeeded++
		t.LastWinner = later(t.LastWinner, p.Pod.CreatedAt)
	case events.StateFailed:
		t.Failed++
		t.LastFailure = later(t.LastFailure, p.Pod.FinishedAt)
	case events.StateStopped:
		t.Stopped++
	}
}

func (t *tally) add(p *events.Pod, sign int) {
	t.Restarts += sign * p.Restarts
	if p.DeletedAt.IsZero() {
		t.Present += sign
	}
	switch {
	case p.State.Ended():
	case p.State == events.StateRunning:
		t.Running += sign
	case p.State == events.StateTerminating:
		t.Terminating += sign
	default:
		t.Pending += sign
		if gated(p) {
			t.Gated += sign
		}
	}
}

func (t *tally) current() int { return t.Pending + t.Running }

func (t *tally) live() int { return t.current() + t.Terminating }

// restart forgets the pods that have ended, for a new attempt.
func (t *tally) restart() {
	*t = tally{
		PodCounts: events.PodCounts{Total: t.live(), Pending: t.Pending, Running: t.Running, Terminating: t.Terminating},
		Present:   t.Present, Gated: t.Gated, LastCreated: t.LastCreated,
	}
}

// Recount corrects every task's counts of live pods.
// It is for a state that was folded from a stream with a hole in it, once
// the lists have filled that.
func (c *Core) Recount(now time.Time) []record.Record {
	return c.step(now, Origin{Reconstructed: true}, "", func() {
		counted := map[string]*tally{}
		for p := range c.pods.All() {
			if counted[p.Task.ID] == nil {
				counted[p.Task.ID] = &tally{}
			}
			counted[p.Task.ID].add(p.Pod, +1)
		}
		for _, id := range slices.Sorted(c.tasks.Keys()) {
			t, truth := c.tasks.Peek(id).edit(), valueOr(counted[id], tally{})
			t.Tally.Pending, t.Tally.Running, t.Tally.Terminating = truth.Pending, truth.Running, truth.Terminating
			t.Tally.Present, t.Tally.Gated = truth.Present, truth.Gated
			if !t.Task.State.Ended() {
				t.Tally.Total = max(t.Tally.Total, truth.live(), choose(t.Owner == nil, 1, 0))
			}
			c.settle(t, false)
		}
	})
}

// outcome is what the pods alone say of a task once they have all ended.
func (t *tally) outcome() events.State {
	retried := t.Succeeded > 0 && t.LastWinner.After(t.LastFailure)
	switch {
	case t.Failed > 0 && !retried:
		return events.StateFailed
	case t.Succeeded > 0:
		return events.StateSucceeded
	case t.Stopped > 0:
		return events.StateStopped
	}
	return events.StateUnknown
}
