package normalize

// This file is about a task that runs again after it has ended, as when a workflow is
// retried. It starts its next attempt, which remembers only the number of its interruptions.
// Restarts within an attempt are in task_failures.go and task_interruptions.go.

import (
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// ownerRunsAgain reports whether the owner of a task that has ended has taken its outcome back.
func (t *task) ownerRunsAgain() bool {
	return t.hasEnded() && t.Owner != nil && t.Owner.ReportsOutcome && t.Owner.isActive()
}

// runsAgainWith reports whether a change in a pod starts the next attempt of a task
// that its pods decide. old is nil for a new pod.
func (t *task) runsAgainWith(p, old *pod) bool {
	if !t.hasEnded() || !t.podsCanStartAttempt() {
		return false
	}
	if old == nil {
		return true
	}
	// The pod had left the watched scope, and is back.
	return old.hasEnded() && !p.hasEnded()
}

func (t *task) podsCanStartAttempt() bool {
	if t.Owner == nil {
		return !t.Orphan
	}
	return !t.Owner.ReportsOutcome && t.Owner.isActive()
}

// nextAttempt returns a copy of a task that has ended, as it starts to run again.
func (t *task) nextAttempt() *task {
	next := t.edit()
	next.Task.Attempt++
	next.Task.State = events.StatePending
	next.Task.FirstFailure = nil
	next.Task.Waits = nil
	next.Task.StartedAt = time.Time{}
	next.Task.FinishedAt = time.Time{}
	next.Task.DeletedAt = time.Time{}
	next.Cause = nil
	next.Interruption = nil

	next.Failures = rootcause.Failures{}
	next.Setback = nil
	next.Logs = nil
	next.IgnoredFailures = 0
	next.OutcomeDue = time.Time{}
	next.EndedOnFailure = false
	next.PodSummary = t.PodSummary.withoutEndedPods()
	return next
}

// withoutEndedPods is the summary that a new attempt starts with.
func (s *podSummary) withoutEndedPods() podSummary {
	return podSummary{
		PodCounts: events.PodCounts{
			Total:       s.live(),
			Pending:     s.Pending,
			Running:     s.Running,
			Terminating: s.Terminating,
		},
		Present:     s.Present,
		Gated:       s.Gated,
		LastCreated: s.LastCreated,
	}
}
