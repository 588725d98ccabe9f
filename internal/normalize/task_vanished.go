package normalize

// This file is about a task whose owner vanished in a gap, so that its last status will never be
// seen. A Job that failed leaves an Event behind, which gives the verdict. Any other task ends as
// unknown. But if its last pod had failed and nothing took that pod's place, the task did not
// recover, and people must hear of it as of any failure.

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// takeVerdictFromEvent makes a vanished Job failed, if an Event has said that it is. hints may be nil.
func (o *ownerStatus) takeVerdictFromEvent(hints *diagnose.Hints) {
	failure := hints.Find(diagnose.JobFailedHintCode, "")
	if failure == nil || o.Verdict.Ended() {
		return
	}
	o.Verdict = events.StateFailed
	o.VerdictAt = failure.First
	o.Cause = ownerFailureCause("Job", failure.Reason, failure.Message)
	o.Cause.At = failure.First
}

// reviewVanished decides whether an edited task that has vanished ended on a failure. It first
// waits, because the list that ends a gap can give a failed pod before its replacement.
func (t *task) reviewVanished(now time.Time) {
	if !t.hasVanished() || t.EndedOnFailure {
		return
	}
	if !t.PodSummary.endsOnFailure() {
		t.OutcomeDue = time.Time{}
		return
	}

	t.OutcomeDue = cmp.Or(t.OutcomeDue, now.Add(quietPeriod))
	if !t.OutcomeDue.After(now) {
		t.OutcomeDue = time.Time{}
		t.EndedOnFailure = true
	}
}

// ownerVanished reports whether the task's owner was deleted during a gap.
func (t *task) ownerVanished() bool { return t.Owner != nil && t.Owner.GoneUnseen }

// hasVanished reports whether a task that was meant to finish has ended as unknown, because its owner vanished.
func (t *task) hasVanished() bool {
	return t.ownerVanished() && t.Task.State == events.StateUnknown && !t.Task.LongRunning
}

// endsOnFailure reports whether a pod has failed, and is known not to have been replaced.
func (s *podSummary) endsOnFailure() bool {
	// If the failed pod was deleted inside the gap, a replacement may have come and gone unseen.
	return s.Failed > 0 && !s.lastFailureWasReplaced() && !s.NewestFailureVanished
}
