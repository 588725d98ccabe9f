package normalize

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// outcome is how a task ends. The zero value means that it goes on.
type outcome struct {
	state events.State
	// at is when it ended, or zero if that is not known.
	at time.Time
	// delay is how long to wait before publishing it, in case another pod arrives.
	delay time.Duration
}

// stopIfNamespaceIsDeleted takes the deletion of an edited task's namespace for that of its
// owner. Kubernetes deletes the pods first, and the owner reports their loss as a failure.
// deletedAt is zero if the namespace is not being deleted.
func (t *task) stopIfNamespaceIsDeleted(deletedAt time.Time) {
	if deletedAt.IsZero() || t.Owner == nil || t.Task.CreatedAt.After(deletedAt) {
		return
	}
	owner := new(*t.Owner)
	owner.DeletedAt = times.Earliest(owner.DeletedAt, deletedAt)

	failedSince := owner.Verdict == events.StateFailed && !owner.VerdictAt.Before(deletedAt)
	if failedSince && t.Task.State != events.StateFailed {
		owner.Verdict = ""
		owner.VerdictAt = time.Time{}
		owner.Cause = nil
	}
	t.Owner = owner
}

// advanceState sets the state of a task that has not ended before. podExplainsFailure
// says that a pod's cause is at hand, should the task have failed.
func (t *task) advanceState(podExplainsFailure bool, now time.Time) {
	end := t.outcome(podExplainsFailure)
	if end.state == "" {
		t.OutcomeDue = time.Time{}
		t.Task.State = t.ongoingState()
		return
	}

	t.OutcomeDue = cmp.Or(t.OutcomeDue, now.Add(end.delay))
	if end.delay != 0 && t.OutcomeDue.After(now) {
		t.Task.State = t.ongoingState()
		return
	}

	t.OutcomeDue = time.Time{}
	t.Task.State = end.state
	t.Task.FinishedAt = cmp.Or(end.at, now)
}

// ongoingState is the state of a task that has not ended. One that has run stays
// running while it is between pods.
func (t *task) ongoingState() events.State {
	switch {
	case t.Owner != nil && t.Owner.Verdict == events.StateSuspended:
		return events.StateSuspended
	case t.PodSummary.Running > 0, t.Task.State == events.StateRunning:
		return events.StateRunning
	}
	return events.StatePending
}

// outcome asks the owner first. The pods decide only if it cannot say.
func (t *task) outcome(podExplainsFailure bool) outcome {
	owner := t.Owner
	pods := &t.PodSummary

	if owner != nil {
		if end := t.outcomeByVerdict(podExplainsFailure); end.state != "" {
			return end
		}
		if !owner.DeletedAt.IsZero() {
			return t.outcomeOfDeletedOwner()
		}
	}

	// A pod on a lost node stays terminating for good, and nobody is left to end the task.
	if t.Orphan && pods.current() <= 0 && pods.Terminating > 0 {
		if t.outcomeByPods() == events.StateFailed {
			return outcome{state: events.StateFailed, at: pods.LastEnd, delay: quietPeriod}
		}
		return outcome{state: events.StateUnknown, delay: quietPeriod}
	}

	ownerWillSay := owner != nil && owner.ReportsOutcome
	if ownerWillSay || !pods.allEnded() {
		return outcome{}
	}
	end := outcome{state: t.outcomeByPods(), at: pods.LastEnd}
	if !t.isBarePod() {
		end.delay = cmp.Or(t.QuietPeriod, quietPeriod)
	}
	return end
}

// outcomeByPods is the outcome that a task's pods give it when its owner cannot say. For a Job
// that was never seen, it ignores a failure whose pod was replaced: the Job had survived that one.
func (t *task) outcomeByPods() events.State {
	pods := t.PodSummary
	if t.isUnseenJob() && pods.lastFailureWasReplaced() {
		pods.Failed = 0
	}
	return pods.outcome()
}

// outcomeByVerdict is the outcome in the owner's status, if it has one. Owners and pods
// come on separate watches, so it is delayed if the pod that goes with it is missing.
func (t *task) outcomeByVerdict(podExplainsFailure bool) outcome {
	owner := t.Owner
	var needsNoPod bool
	switch {
	case owner.Verdict == events.StateFailed:
		needsNoPod = podExplainsFailure || owner.Cause.Code == events.CauseDeadlineExceeded
	case owner.FailedIfPodFailed && podExplainsFailure:
		return outcome{state: events.StateFailed, at: owner.VerdictAt}
	case owner.Verdict.Ended():
		simplyStopped := owner.Verdict == events.StateStopped && !owner.FailedIfPodFailed
		needsNoPod = simplyStopped || t.PodSummary.Succeeded > 0
	default:
		return outcome{}
	}

	end := outcome{state: owner.Verdict, at: owner.VerdictAt}
	if !needsNoPod {
		end.delay = podArrivalWait
	}
	return end
}

// outcomeOfDeletedOwner is how a task ends whose owner went without a verdict. A custom
// resource's pods can outlive it, as when its CRD is removed. They then decide.
func (t *task) outcomeOfDeletedOwner() outcome {
	owner := t.Owner
	pods := &t.PodSummary

	if owner.Custom {
		if pods.current() > 0 {
			return outcome{}
		}
		endedByThemselves := pods.allEnded() && pods.Stopped == 0
		outlivedOwner := !pods.LastEnd.Before(owner.DeletedAt.Truncate(time.Second))
		podsDecide := outlivedOwner || !owner.ReportsOutcome
		if endedByThemselves && podsDecide {
			return outcome{state: pods.outcome(), at: pods.LastEnd}
		}
	}

	if owner.GoneUnseen {
		return outcome{state: events.StateUnknown, at: owner.DeletedAt}
	}
	return outcome{state: events.StateStopped, at: owner.DeletedAt}
}
