package normalize

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// taskEvidence is all that bears on a task besides the task itself.
type taskEvidence struct {
	now time.Time
	// initial says that the step's input comes from a first list.
	initial bool

	// worstTrouble is the worst trouble among the task's live pods.
	worstTrouble rootcause.Trouble
	// podsDown is how many of its running pods are not doing their work.
	podsDown int
	// queueCause is why a queue or a gang scheduler holds the task back, or nil.
	queueCause *events.Cause
	// hints is what Events have said of the task's owners, or nil.
	hints *diagnose.Hints
	// namespaceAnnotations are those that the task inherits, or nil.
	namespaceAnnotations map[string]string
}

// judge sets an edited task's state, cause and times.
func (t *task) judge(evidence taskEvidence) {
	t.reviewTrouble(&evidence)
	t.reviewSetback(&evidence)
	if t.allReplicasRunning(evidence.podsDown) {
		t.NoteAllRunning(t.Task.LongRunning)
	}
	evidence.queueCause = t.explainReadyTimeout(evidence.queueCause, evidence.worstTrouble)

	t.noteStart()
	if !t.hasEnded() {
		final := t.Choose(evidence.worstTrouble).Final
		t.advanceState(final != nil && !t.laterRunMayBeUnseen(final), evidence.now)
	}
	t.reviewVanished(evidence.now)
	t.publishSetbackIfCertain(&evidence)

	choice := t.Choose(evidence.worstTrouble)
	if t.ranOutOfRetries() {
		choice.Final = cmp.Or(choice.Final, choice.RecentCrash)
	}
	t.Cause = cmp.Or(t.causeInState(choice, &evidence), duplicateRunCause(t.Task))

	// Once a task is deleted, only the explanation of its failure can still change.
	if t.Task.State == events.StateFailed {
		t.Task.FirstFailure = choice.Final.Summary()
	} else if !t.isDeleted() {
		t.Task.FirstFailure = choice.Root.Summary()
	}
	if t.isDeleted() {
		return
	}

	t.Task.Annotations = overlay(evidence.namespaceAnnotations, t.Annotations)
	t.trackWaits(evidence.now, evidence.initial)
	if t.hasEnded() && t.objectIsGone() {
		t.Task.DeletedAt = evidence.now
	}
}

// laterRunMayBeUnseen reports whether an owner has failed long after a failure that it would
// retry. The pods of its last run are then probably still on their way.
func (t *task) laterRunMayBeUnseen(known *rootcause.Failure) bool {
	ownerFailed := t.Owner != nil && t.Owner.Verdict == events.StateFailed
	wouldRetry := known.Cause.Retrying && t.Decisive == nil
	return ownerFailed && wouldRetry && t.Owner.outlived(known.Cause.At)
}

// reviewTrouble leaves out a terminating pod whose failure the task has on record. It has
// none if its state was stored by a release that did not record such failures.
func (t *task) reviewTrouble(evidence *taskEvidence) {
	switch {
	case evidence.worstTrouble.Kind != rootcause.Leaving:
	case t.First == nil:
		evidence.worstTrouble.Kind = rootcause.Failing
	default:
		evidence.worstTrouble = rootcause.Trouble{}
	}
}

// allReplicasRunning reports whether the task has all its pods running, as it has when
// it has recovered from a failure. down is how many of them only seem to.
func (t *task) allReplicasRunning(down int) bool {
	pods := &t.PodSummary
	if s := t.Setback; s != nil && s.RunsAgain && !s.HasResumed() {
		return false
	}
	working := pods.Running
	if !t.Task.LongRunning {
		working -= down
	}

	if t.Owner != nil && t.Owner.Wanted != nil {
		return working >= max(*t.Owner.Wanted, 1)
	}
	// Nobody says how many it should have. A pod that was made since the last failure
	// is taken for its replacement.
	lastFailure := times.Latest(pods.LastFailure, t.lastSetbackUntil())
	return working > 0 && pods.Pending == 0 && !pods.LastCreated.Before(lastFailure)
}

func (t *task) ranOutOfRetries() bool {
	owner := t.Owner
	return owner != nil && owner.Verdict == events.StateFailed && owner.Cause.Code == events.CauseBackoffLimit
}

// explainReadyTimeout replaces the cause of a queue that has tired of waiting for the task's
// pods with the reason why they did not start. queueCause may be nil.
func (t *task) explainReadyTimeout(queueCause *events.Cause, worst rootcause.Trouble) *events.Cause {
	if queueCause == nil || !isReadyTimeout(queueCause) {
		return queueCause
	}
	blocked := t.DeletedWhileBlocked
	if worst.Kind == rootcause.Blocked || worst.Kind == rootcause.Unschedulable {
		blocked = &worst.Failure
	}
	if blocked == nil {
		return queueCause
	}

	cause := *blocked.Cause
	cause.Reason = queueCause.Reason
	cause.Retrying = queueCause.Retrying
	if !cause.Retrying {
		cause.Summary = "Its queue gave up waiting for its pods. " + cause.Summary
		cause.Advice = queueCause.Advice
	}
	return diagnose.NewCause(cause)
}

// noteStart makes a task running once a pod has started, even if that pod was never
// seen to run.
func (t *task) noteStart() {
	firstStart := t.PodSummary.FirstStart
	if firstStart.IsZero() {
		return
	}
	if t.Task.State == events.StatePending && t.Task.StartedAt.IsZero() {
		t.Task.State = events.StateRunning
	}
	if !t.isDeleted() {
		t.Task.StartedAt = times.Earliest(t.Task.StartedAt, firstStart)
	}
}

// objectIsGone reports whether the task's owner is gone, or for a task without one, its pods.
func (t *task) objectIsGone() bool {
	switch {
	case t.Orphan:
		return true
	case t.Owner != nil:
		return t.Owner.Gone
	}
	return t.PodSummary.Present <= 0
}

// overlay returns one map on top of another, such as a task's own annotations on its namespace's.
func overlay[V any](inherited, own map[string]V) map[string]V {
	if inherited == nil {
		return own
	}
	all := maps.Clone(inherited)
	maps.Copy(all, own)
	return all
}

// causeInState is the cause of a task whose state has been decided, or nil.
func (t *task) causeInState(choice rootcause.Choice, evidence *taskEvidence) *events.Cause {
	switch t.Task.State {
	case events.StateFailed:
		return t.failureCause(choice.Final)
	case events.StateUnknown:
		if t.EndedOnFailure {
			return t.failureCause(choice.Final)
		}
	case events.StatePending, events.StateRunning:
		return t.ongoingCause(choice, evidence)
	case events.StateSuspended:
		if evidence.queueCause == nil && t.Owner.Custom {
			return choice.Unrecovered // Some operators pause a job when a pod fails.
		}
		return evidence.queueCause
	}
	return nil
}

// failureCause is a failed task's cause. An owner says BackoffLimitExceeded whatever
// happened, so a pod's cause comes first. But after a deadline the pods were only deleted.
func (t *task) failureCause(root *rootcause.Failure) *events.Cause {
	var ownersCause *events.Cause
	if t.Owner != nil && t.Owner.Verdict == events.StateFailed {
		ownersCause = t.Owner.Cause
	}
	ranOutOfTime := ownersCause != nil && ownersCause.Code == events.CauseDeadlineExceeded
	if root == nil {
		return cmp.Or(ownersCause, t.Cause)
	}
	if ranOutOfTime && !onlyRetriesRanOutOfTime(ownersCause, root.Cause) {
		return ownersCause
	}

	cause := new(*root.Cause)
	cause.Retrying = false
	return cause
}

// onlyRetriesRanOutOfTime reports whether a workflow's step failed by itself, and the deadline
// only kept it from being retried. A step that the deadline ends is killed by a signal.
func onlyRetriesRanOutOfTime(ownersCause, podsCause *events.Cause) bool {
	wasKilled := podsCause.Code == events.CauseExitCode && podsCause.Fault == events.FaultUnknown
	return strings.Contains(ownersCause.Message, argoRetryWindowOver) && !wasKilled
}

// ongoingCause is what is wrong now with a task that is pending or running, or nil.
func (t *task) ongoingCause(choice rootcause.Choice, evidence *taskEvidence) *events.Cause {
	if t.waitsOnlyForQueue(choice, evidence) {
		return evidence.queueCause
	}
	if choice.Ongoing != nil {
		return choice.Ongoing
	}
	if cause := t.whyPodsAreMissing(evidence.hints); cause != nil {
		return cause
	}
	return choice.Unrecovered
}

// waitsOnlyForQueue reports whether a queue holds the task back, and its pods have
// nothing better to say.
func (t *task) waitsOnlyForQueue(choice rootcause.Choice, evidence *taskEvidence) bool {
	if evidence.queueCause == nil || t.PodSummary.Running != 0 {
		return false
	}
	trouble := evidence.worstTrouble.Kind
	podsOnlyWait := trouble == rootcause.NoTrouble || trouble == rootcause.WaitingForGang
	allOverAfterFailure := t.PodSummary.live() <= 0 && choice.Root != nil
	return podsOnlyWait && !allOverAfterFailure
}

// whyPodsAreMissing explains a task whose owner cannot create its pods, or returns nil.
// A Deployment says so in its status. Other owners say so only in an Event.
func (t *task) whyPodsAreMissing(hints *diagnose.Hints) *events.Cause {
	if t.Owner != nil && t.Owner.Verdict == "" && t.Owner.Cause != nil {
		return t.Owner.Cause
	}

	refusal := hints.Find(events.CauseCreateFailed, "")
	if refusal == nil || !t.mayWantMorePods() {
		return nil
	}
	if t.PodSummary.LastCreated.After(refusal.Last) {
		return nil // The owner has created a pod since.
	}
	if t.PodSummary.LastEnd.After(refusal.Last) && t.Cause == nil {
		return nil // It is short of a pod because one has just ended.
	}
	return createFailedCause(refusal.Reason, refusal.Message, refusal.First)
}

func (t *task) mayWantMorePods() bool {
	if t.Owner == nil {
		return true
	}
	hasEnough := t.Owner.Wanted != nil && t.PodSummary.live() >= *t.Owner.Wanted
	return t.Owner.Verdict == "" && t.Owner.DeletedAt.IsZero() && !hasEnough
}

// whyJudgedByPods says what is wrong with the task's owner, if its pods have to decide
// in its place. It is empty otherwise.
func (t *task) whyJudgedByPods() string {
	owner := t.Owner
	switch {
	case owner == nil:
		return ""
	case owner.StatusUnreadable:
		return "has a status that is not understood"
	case !owner.Custom:
		return ""
	case owner.Gone && owner.GoneUnseen && t.PodSummary.current() > 0:
		return "is gone"
	case !owner.ReportsOutcome && t.hasEnded() && owner.DeletedAt.IsZero():
		return "does not say how it ended"
	}
	return ""
}
