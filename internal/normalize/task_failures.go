package normalize

// This file is how a task takes in its pods' failures. Each goes to two places: to
// rootcause.Failures, which explains the task if it fails, and to its setback, which
// becomes an interruption if it does not. task_interruptions.go has that second half.

import (
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

// followPod lets an edited task remember what a change in a pod means for it, since that
// may have to explain the task after the pod has gone. old is nil for a new pod, and
// failure is nil if the change brings none.
func (t *task) followPod(p, old *pod, failure *podFailure, now time.Time) {
	if p.Task.Attempt != t.Task.Attempt {
		return
	}
	if t.Task.LongRunning {
		t.followPodOfService(p, old)
		return
	}

	t.rememberTroubleOfDeletedPod(p, old)
	switch {
	case failure == nil:
	case failure.isNew:
		t.addFailure(failure, now)
	default:
		t.reviseFailure(failure)
	}
	// This comes second, because one version of a pod can show a crash and the restart.
	t.noteWorkRunsAgain(p, old, now)

	if p.Pod.State == events.StateFailed {
		justFailed := old == nil || !old.hasEnded()
		t.weighAsFinalCause(p, justFailed)
	}
}

// followPodOfService is followPod for a task that is not meant to finish. It has no runs
// and no interruptions, and only a pod that has failed is remembered.
func (t *task) followPodOfService(p, old *pod) {
	if p.Pod.State != events.StateFailed {
		return
	}
	failure := rootcause.Failure{UID: p.Pod.UID, Cause: p.Cause}
	if old == nil || !old.hasEnded() {
		t.Add(failure)
	} else {
		t.Revise(failure)
	}
}

func (t *task) rememberTroubleOfDeletedPod(p, old *pod) {
	beingDeleted := p.Pod.State == events.StateTerminating || p.Pod.State == events.StateStopped
	hadTrouble := old != nil && !old.hasEnded() && old.Cause != nil
	if beingDeleted && hadTrouble {
		t.AddDeletedInTrouble(old.trouble())
	}
}

// addFailure takes in a failure that was not known before.
func (t *task) addFailure(failure *podFailure, now time.Time) {
	switch {
	case t.hasMovedOnFrom(failure):
	case t.isNeverRetried(failure.pod):
		t.addFailureOutsideSetback(failure)
	case t.joinsSetback(failure):
		t.addToSetback(failure, now)
	default:
		t.beginSetback(failure, now)
	}
}

// hasMovedOnFrom reports whether a failure is from before those that the task has already
// seen. A list has its pods in any order.
func (t *task) hasMovedOnFrom(failure *podFailure) bool {
	if !failure.foundLate {
		return failure.fromList && t.isVictimOfEarlierSetback(failure)
	}
	return t.IsOfEarlierRun(failure.Failure) || (t.Setback != nil && t.Setback.CameAfter(failure.Failure))
}

// isVictimOfEarlierSetback reports whether a failure came before the task's present setback,
// and soon after the one before that, in a container that was already running then.
func (t *task) isVictimOfEarlierSetback(failure *podFailure) bool {
	earlierAt := t.EarlierRunsUntil
	if t.Setback == nil || earlierAt.IsZero() || !failure.Cause.At.Before(t.Setback.At) {
		return false
	}
	return !failure.startedAt.After(earlierAt) && rootcause.WithinVictimWindow(failure.Cause.At, earlierAt)
}

func (t *task) beginSetback(failure *podFailure, now time.Time) {
	t.StartRun(failure.Failure, t.lastSetbackUntil())
	t.Setback = setback.New(failure.Failure, t.sizeBefore(failure), t.PodSummary.Succeeded, now)
	t.Setback.AddFailure(failure.Failure, failure.slot, now)

	// The list may have given the replacement first.
	newestPodAt := t.PodSummary.LastCreated
	if failure.fromList && newestPodAt.After(failure.BeganAt) && !newestPodAt.Before(failure.Cause.At) {
		t.Setback.RunsAgain = true
	}
}

// addFailureOutsideSetback takes in a failure that cannot become an interruption, such as
// that of an index with no retries left. The rest of the task may run on for hours.
func (t *task) addFailureOutsideSetback(failure *podFailure) {
	isLateVictim := t.Setback != nil && t.Setback.IsLateVictim(failure.Failure, failure.slot)
	startsRun := t.First != nil && !isLateVictim && (t.Recovered || failure.IsOfLaterRunThan(t.First))
	if startsRun {
		t.StartRun(failure.Failure, t.lastSetbackUntil())
	} else {
		t.Add(failure.Failure)
	}

	if s := t.Setback; s != nil && !s.HasResumed() && s.Size > 1 {
		t.Setback = s.Clone()
		t.Setback.Size-- // The task will not have this pod again.
	}
}

// joinsSetback reports whether a new failure belongs with those of the task's last setback.
func (t *task) joinsSetback(failure *podFailure) bool {
	s := t.Setback
	switch {
	case s == nil:
		return false
	case s.IsLateVictim(failure.Failure, failure.slot), t.ownerIsAboutToGiveUp():
		return true
	case s.HasResumed():
		return failure.foundLate && failure.Cause.At.Before(s.ResumedAt)
	}
	return !t.wentOnWithoutRetry()
}

// wentOnWithoutRetry reports whether the task got over its open setback although no failed
// pod was replaced, as when an elastic job shrinks.
func (t *task) wentOnWithoutRetry() bool {
	s := t.Setback
	return t.Recovered && !s.RunsAgain && s.EvictedAt.IsZero()
}

func (t *task) addToSetback(failure *podFailure, now time.Time) {
	s := t.Setback.Clone()
	if t.isFirstFailureOfRun(failure) {
		t.StartRun(failure.Failure, s.LastFailureAt)
	} else {
		t.Add(failure.Failure)
	}
	if failure.foundLate {
		s.NoteListedFailure(failure.Failure)
	}
	s.AddFailure(failure.Failure, failure.slot, now)
	t.Setback = s
}

// isFirstFailureOfRun reports whether a failure that joins the setback is the first of a
// new run. A gang can fail again before all its pods are back.
func (t *task) isFirstFailureOfRun(failure *podFailure) bool {
	s := t.Setback
	if t.First == nil || len(s.Members) == 0 {
		return true // So far the setback is only an eviction.
	}
	// The pods of a large gang take a while to be created, so a pod that is newer than the
	// first failure need not be a replacement.
	hasOtherRuns := s.RunsAgain || failure.UID == t.First.UID || (t.Owner != nil && t.Owner.AlwaysRetries)
	return hasOtherRuns && failure.IsOfLaterRunThan(t.First)
}

func (t *task) lastSetbackUntil() time.Time {
	if t.Setback == nil {
		return time.Time{}
	}
	return t.Setback.LastFailureAt
}

// sizeBefore is how many pods must be working for the task to have got over a failure, or
// 0 if that is not known.
func (t *task) sizeBefore(failure *podFailure) int {
	p := failure.pod
	switch {
	case p.Step != "":
		return 1 // A workflow's steps do not depend on each other while they run.
	case failure.foundLate, failure.fromList:
		return 0
	case p.hasEnded() || p.Pod.State == events.StateTerminating:
		return max(t.PodSummary.current(), 0) + 1
	}
	return t.PodSummary.current()
}

// reviseFailure takes in a better cause for a failure that was known.
func (t *task) reviseFailure(failure *podFailure) {
	s := t.Setback
	firstWasRoot := s != nil && s.Root.IsSameAs(t.First)
	t.Revise(failure.Failure)

	tookOverFromRoot := firstWasRoot && failure.IsSameAs(t.First)
	if s != nil && (tookOverFromRoot || failure.IsSameAs(&s.Root)) {
		t.Setback = s.Clone()
		t.Setback.ConsiderRoot(failure.Failure)
		return
	}

	// A log can arrive after the next setback has begun.
	last := t.Interruption
	if last != nil && last.PodUID == failure.UID && last.Cause.At.Equal(failure.Cause.At) {
		t.Interruption = new(*last)
		t.Interruption.Cause = new(*failure.Cause)
		t.Interruption.Cause.Retrying = true
	}
}

// weighAsFinalCause asks whether the owner fails by a pod that has failed. justFailed is
// false if the pod has only changed since.
func (t *task) weighAsFinalCause(p *pod, justFailed bool) {
	if t.Owner == nil {
		return
	}
	if justFailed && t.Owner.actionFor(p) == actionIgnore {
		t.IgnoredFailures++
	}

	switch {
	case t.Owner.Blames.matches(p) && (justFailed || t.Owner.Blames.Pod != ""):
		t.blame(p)
	case !justFailed || !t.isNeverRetried(p):
	case p.Step == "":
		t.AddUnretried(*p.failure())
	case t.Owner.Blames == nil && t.stepFailsWorkflow(p):
		t.Decisive = p.failure()
	}
}

// stepFailsWorkflow guesses whether a step that is not retried is the one that fails its
// workflow, for as long as the workflow does not say. If a step was started after another
// had failed, the workflow was told to continue on that failure.
func (t *task) stepFailsWorkflow(p *pod) bool {
	if t.Decisive == nil {
		return true
	}
	return p.failure().IsOfLaterRunThan(t.Decisive) && !workloads.IsArgoExitHandler(p.Step)
}

// blame takes in a failed pod that the owner names, or the latest try of what it names.
func (t *task) blame(p *pod) {
	failure := p.failure()
	switch {
	case p.Step != "":
		t.Decisive = failure
	case t.Owner.Blames.Pod != "":
		t.Blame(*failure)
	case t.Decisive == nil || isLaterTryOfSameIndex(failure, t.Decisive):
		t.Blame(*failure)
	}
}

func isLaterTryOfSameIndex(failure, earlier *rootcause.Failure) bool {
	return sameState(failure.Cause.Rank, earlier.Cause.Rank) && failure.IsOfLaterRunThan(earlier)
}
