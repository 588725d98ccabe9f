package normalize

// This file is all that a task knows about running more than once. That happens in two ways:
//
//   - A task that has ended runs again, as when a workflow is retried. It starts its
//     next attempt, which remembers nothing of the last.
//   - Within an attempt, the owner replaces failed pods. The task does not end, and
//     all that it keeps is its rootcause.Failures, with Recovered set once it runs again.
//
// A record of each restart would be kept here too: rememberFailure sees one begin,
// and allReplicasRunning says when it is over.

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

	next.Failures = rootcause.Failures{}
	next.OutcomeDue = time.Time{}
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

// rememberFailure lets an edited task keep a pod's cause, which may have to explain the
// task after the pod has gone. old is nil for a new pod.
func (t *task) rememberFailure(p, old *pod) {
	wasLive := old != nil && !old.hasEnded()

	switch p.Pod.State {
	case events.StateFailed:
		if p.Task.Attempt != t.Task.Attempt {
			return
		}
		t.AddFailedPod(rootcause.FailedPod{
			Failure:            rootcause.Failure{UID: p.Pod.UID, Cause: p.Cause},
			JustFailed:         old == nil || wasLive,
			OwnerAlwaysRetries: t.Owner != nil && t.Owner.AlwaysRetries,
		})

	case events.StateTerminating, events.StateStopped:
		if !wasLive || old.Cause == nil || t.Task.LongRunning {
			return
		}
		if trouble := old.trouble(); trouble.Kind == rootcause.Crashing {
			t.AddDeletedWhileCrashing(trouble.Failure)
		}
	}
}

// willRetry reports whether a pod that fails now will be replaced.
func (t *task) willRetry() bool {
	if t.Owner == nil {
		return t.Task.LongRunning && !t.Orphan
	}
	if !t.Owner.isActive() {
		return false
	}
	return t.Task.LongRunning || t.PodSummary.Failed < t.Owner.Retries
}

// allReplicasRunning reports whether the task has all its pods running, as it has when
// it has recovered from a failure.
func (t *task) allReplicasRunning() bool {
	pods := &t.PodSummary
	if t.Owner != nil && t.Owner.Wanted != nil {
		return pods.Running >= max(*t.Owner.Wanted, 1)
	}
	// Nobody says how many it should have. A pod that was made since the last failure
	// is taken for its replacement.
	failureWasReplaced := !pods.LastCreated.Before(pods.LastFailure)
	return pods.Running > 0 && pods.Pending == 0 && failureWasReplaced
}
