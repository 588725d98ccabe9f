package normalize

// This file decides when a task's setback is over, and when it is certain enough to be
// published as an interruption. Package setback says which failures belong to it.

import (
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// ownerReactionWait is how long an owner is given to give up after a failure or a restart.
	ownerReactionWait = 10 * time.Second
	// giveUpWait replaces it for an owner whose limit on restarts has been reached. If it has
	// not given up by then, the limit does not mean what we think.
	giveUpWait = 2 * time.Minute
)

// noteWorkRunsAgain looks in a pod for a sign that the work which failed is being run
// again. old is nil for a new pod.
func (t *task) noteWorkRunsAgain(p, old *pod, now time.Time) {
	s := t.Setback
	if s == nil || s.HasResumed() {
		return
	}
	justRestarted := s.HasRestarted(p.Pod) && (!s.RunsAgain || old == nil || !s.HasRestarted(old.Pod))
	firstReplacement := (!s.RunsAgain || s.RestartedInPlace) && s.IsReplacement(p.Pod, p.slot(), old == nil)
	if !justRestarted && !firstReplacement {
		return
	}

	t.Setback = s.Clone()
	t.Setback.RunsAgain = true
	t.Setback.RestartedInPlace = justRestarted
	t.Setback.ChangedAt = now
}

// settleSetbackBefore is called on an edited task before a pod's new failure is counted.
// That failure can prove that the task outlived its last setback, which must then be
// published before the next one takes its place.
func (t *task) settleSetbackBefore(failure *podFailure, old *pod, down int, now time.Time) {
	if t.hasMovedOnFrom(failure) {
		return
	}
	t.noteWorkRunsAgain(failure.pod, old, now)

	s := t.Setback.Clone()
	t.Setback = s
	ofLaterRun := s.IsOfLaterRun(failure.Failure, failure.slot)
	ranAgain := ofLaterRun && !failure.startedAt.IsZero()
	if ranAgain && (failure.foundLate || !s.EvictedAt.IsZero()) {
		s.RunsAgain = true
	}
	if !s.RunsAgain {
		return
	}

	if ranAgain && !s.HasResumed() {
		// A container can start and fail between two versions of its pod.
		pods := t.podsNow(down)
		pods.LastStart = times.Latest(pods.LastStart, failure.startedAt)
		if !old.isWorking() {
			pods.Working++
			pods.Pending--
		}
		if failure.foundLate {
			s.Resume(failure.startedAt) // Its peers' times are not known.
		} else if s.IsWhole(pods) {
			s.Resume(pods.LastStart)
		}
	}

	provesItLivedOn := ofLaterRun || !t.joinsSetback(failure)
	if provesItLivedOn && !t.ownerIsAboutToGiveUp() {
		t.publishSetback()
	}
}

// podsNow sums up the task's pods for its setback. down is how many of the running ones
// are not doing their work.
func (t *task) podsNow(down int) setback.Pods {
	pods := setback.Pods{
		Working:   t.PodSummary.Running - down,
		Pending:   t.PodSummary.Pending,
		Succeeded: t.PodSummary.Succeeded,
		LastStart: t.PodSummary.LastStart,
	}
	if t.Owner != nil {
		pods.Wanted = t.Owner.Wanted
	}
	return pods
}

// reviewSetback brings an edited task's open setback up to date with the rest of its state.
func (t *task) reviewSetback(evidence *taskEvidence) {
	if t.Setback == nil || t.Setback.HasResumed() {
		return
	}
	if t.setbackCameFromSuspension(evidence) {
		t.Setback = nil
		return
	}

	s := t.Setback.Clone()
	t.Setback = s
	if worst := evidence.worstTrouble; worst.Kind == rootcause.Failing {
		// The peers of a pod on a lost node fail long before Kubernetes deletes that pod.
		s.ConsiderRoot(worst.Failure)
	}
	if evidence.queueCause != nil && !s.EvictedAt.IsZero() && evidence.queueCause.At.Equal(s.EvictedAt) {
		return // The pods that are running are those from before the eviction.
	}
	if !s.EvictedAt.IsZero() && !t.PodSummary.LastCreated.Before(s.EvictedAt) {
		s.RunsAgain = true
	}

	pods := t.podsNow(evidence.podsDown)
	ranToSuccess := t.ownerSaysSucceeded() && s.RunsAgain && !pods.LastStart.Before(s.LastFailureAt)
	if s.IsWhole(pods) || ranToSuccess {
		s.Resume(pods.LastStart)
		t.Recovered = t.First != nil
	}
}

func (t *task) ownerSaysSucceeded() bool {
	return t.Owner != nil && t.Owner.Verdict == events.StateSucceeded && t.PodSummary.live() <= 0
}

// setbackCameFromSuspension reports whether the failures only followed from a person's
// suspending the task. A rank can lose its peer before its own pod is deleted.
func (t *task) setbackCameFromSuspension(evidence *taskEvidence) bool {
	s := t.Setback
	owner := t.Owner
	if owner == nil || owner.Verdict != events.StateSuspended || evidence.queueCause != nil {
		return false
	}
	afterSuspension := !owner.VerdictAt.IsZero() && !s.At.Before(owner.VerdictAt)
	return afterSuspension && !s.IsPublished() && rootcause.FollowsAnotherFailure(s.Root.Cause)
}

// publishSetbackIfCertain is called on an edited task once its state has been decided. It
// sets the interruption that the task's events carry.
func (t *task) publishSetbackIfCertain(evidence *taskEvidence) {
	s := t.Setback
	if s == nil {
		return
	}
	if !s.IsPublished() {
		certainAt := t.whenCertainToLiveOn(evidence)
		if certainAt.IsZero() || certainAt.After(evidence.now) {
			t.Setback = s.Clone()
			t.Setback.PublishAt = certainAt
			return
		}
		t.publishSetback()
	}

	if interruption := t.Setback.Interruption(); !sameState(interruption, t.Interruption) {
		t.Interruption = interruption
	}
	if s.HasResumed() && t.First != nil && !t.First.Cause.At.After(s.LastFailureAt) {
		t.Recovered = true
		t.Outlived = true
	}
}

// publishSetback makes the setback the task's next interruption, unless it is one already.
func (t *task) publishSetback() {
	if t.Setback.IsPublished() {
		return
	}
	t.Task.InterruptionCount++
	t.Setback = t.Setback.Clone()
	t.Setback.Number = t.Task.InterruptionCount
	t.Setback.PublishAt = time.Time{}
}

// whenCertainToLiveOn is when the task will have outlived its setback, unless something
// else happens first. It is zero if the mere passing of time will not show that.
//
// That the work runs again is not yet proof. An owner can replace one pod and then give up
// over its victims, and it counts a container's restart only once that has happened.
func (t *task) whenCertainToLiveOn(evidence *taskEvidence) time.Time {
	s := t.Setback
	switch {
	case !s.EvictedAt.IsZero():
		return evidence.now
	case !s.RunsAgain, t.ownerGaveUp():
		return time.Time{}
	case t.hasEnded():
		return evidence.now
	case t.PodSummary.current() <= 0:
		return time.Time{}
	case t.ownerIsAboutToGiveUp():
		return s.ChangedAt.Add(giveUpWait)
	case t.ownerOutlastsVictims(), t.noVictimIsLeft(evidence):
		return evidence.now
	}

	certainAt := s.ChangedAt.Add(ownerReactionWait)
	if s.Size == 1 {
		return certainAt
	}
	return times.Latest(certainAt, rootcause.VictimWindowEnd(s.OpenedAt))
}

// ownerGaveUp reports whether the task has failed, or is about to, other than by its deadline.
func (t *task) ownerGaveUp() bool {
	owner := t.Owner
	if owner != nil && owner.Verdict == events.StateFailed {
		return owner.Cause.Code != events.CauseDeadlineExceeded
	}
	return t.Task.State == events.StateFailed
}

// ownerIsAboutToGiveUp reports whether a container has just been restarted for the last
// time that the owner allows.
func (t *task) ownerIsAboutToGiveUp() bool {
	s := t.Setback
	return !s.IsPublished() && s.RestartedInPlace && t.restartsAreUsedUp()
}

// noVictimIsLeft reports whether the owner has made a new pod after every pod that could
// still fail with the root cause has done so.
func (t *task) noVictimIsLeft(evidence *taskEvidence) bool {
	s := t.Setback
	if s.RestartedInPlace || t.PodSummary.LastCreated.Before(s.LastFailureAt) {
		return false
	}
	return s.Size == 1 || t.podsNow(evidence.podsDown).Working <= 0
}

// isNewEviction reports whether a cause is a queue's eviction that interrupts the task,
// and that it has not taken in yet. cause may be nil.
func (t *task) isNewEviction(cause *events.Cause) bool {
	if cause == nil || cause.Pod != "" || t.Task.LongRunning || t.AwaitingFirstPod {
		return false
	}
	isEviction := cause.Code == events.CausePreempted || cause.Code == events.CauseEvicted
	willReadmit := cause.Retrying && !strings.HasPrefix(cause.Reason, kueueDeactivated)
	// Pods that never became ready have been waiting, and had no work to lose.
	neverRan := cause.Reason == kueuePodsReadyTimeout && t.PodSummary.FirstStart.IsZero()
	return isEviction && willReadmit && !neverRan && cause.At.After(t.LastEvictionAt)
}

// addEviction takes a queue's eviction into an edited task's setback, or begins a new one.
func (t *task) addEviction(cause *events.Cause, now time.Time) {
	t.LastEvictionAt = cause.At
	if s := t.Setback; s != nil && !s.HasResumed() && !t.wentOnWithoutRetry() {
		t.Setback = s.Clone()
	} else {
		size := max(t.PodSummary.live(), 0)
		t.Setback = setback.New(rootcause.Failure{Cause: cause}, size, t.PodSummary.Succeeded, now)
	}
	t.Setback.AddEviction(cause)
}

// adoptStoredFailure gives a setback to a task that was between two runs when its state was
// stored by a release that had no interruptions. That release kept no BeganAt.
func (t *task) adoptStoredFailure() {
	first := t.First
	if first == nil || !first.BeganAt.IsZero() || t.Setback != nil {
		return
	}
	if t.Task.LongRunning || t.hasEnded() {
		return
	}

	t.First = new(*first)
	t.First.BeganAt = times.Earliest(t.Task.CreatedAt, first.Cause.At.Add(-time.Second))
	if t.Recovered {
		t.Outlived = true
		return
	}
	t.Setback = setback.New(*t.First, 0, t.PodSummary.Succeeded, t.ObservedAt)
	t.Setback.AddFailure(*t.First, setback.AnySlot, t.ObservedAt)
	t.Setback.LastFailureAt = times.Latest(t.Setback.LastFailureAt, t.PodSummary.LastFailure)
}
