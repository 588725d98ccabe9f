package normalize

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// failure is a pod's cause, kept after the pod has gone.
type failure struct {
	UID   string        `json:"uid"`
	Cause *events.Cause `json:"cause"`
}

func failureOf(p *pod) *failure { return &failure{p.Pod.UID, p.Cause} }

func firstFailure(a, b *failure) *failure {
	if a == nil || b != nil && compareCauses(b.Cause, a.Cause) < 0 {
		return b
	}
	return a
}

// judgeTask sets a task's state, cause and times.
func (c *Core) judgeTask(t *task) {
	if !t.Mended && t.First != nil && t.whole() {
		t.Mended = true
	}
	if t.Mended && t.Task.LongRunning {
		t.First = nil // Last month's eviction is not the cause of today's trouble.
	}
	// An executor that was replaced, or a step that was retried, did not end the task.
	if t.First != nil && t.Last != nil && t.First.Cause.At.Before(t.Last.Cause.At) &&
		!t.Tally.LastCreated.Before(t.First.Cause.At) && !t.Tally.LastCreated.After(t.Last.Cause.At) {
		t.First = t.Last
	}
	var worst *failure
	grave := ganged
	if p, ok := c.troubled[t.Task.ID].First(); ok {
		worst, grave = failureOf(p), gravityOf(p)
	}
	root := t.First
	if grave == doomed {
		root = firstFailure(root, worst)
	}
	crashed := cmp.Or(choose(grave == crashing, worst, nil), t.Abandoned)

	wasDeleted := !t.Task.DeletedAt.IsZero()
	if t.Task.State == events.StatePending && t.Task.StartedAt.IsZero() && !t.Tally.FirstStart.IsZero() {
		t.Task.State = events.StateRunning // A pod has started, whether or not it was seen to run.
	}
	if !wasDeleted {
		t.Task.StartedAt = earlier(t.Task.StartedAt, t.Tally.FirstStart)
	}
	if !t.Task.State.Ended() {
		t.Task.State = c.taskState(t, root != nil || crashed != nil)
	}

	switch t.Task.State {
	case events.StateFailed:
		root = cmp.Or(root, crashed)
		t.Cause = t.failureCause(root)
	case events.StatePending, events.StateRunning:
		t.Cause = c.troubleOf(t, root, worst, grave)
	case events.StateSuspended:
		if t.Cause = c.queueTrouble(t); t.Cause == nil && t.Owner.Custom && root != nil && !t.Mended {
			t.Cause = root.Cause // Some owners pause when a pod fails.
		}
	default:
		t.Cause = nil
	}
	t.Cause = cmp.Or(t.Cause, duplicateCause(t.Task))
	if !wasDeleted {
		t.Task.Annotations = c.annotationsOf(t)
		c.trackWaits(t)
	}
	if !wasDeleted || t.Task.State == events.StateFailed {
		t.Task.FirstFailure = root.public()
	}
	if gone := t.Owner != nil && t.Owner.Gone || t.Orphan || t.Owner == nil && t.Tally.Present <= 0; gone && t.Task.State.Ended() && !wasDeleted {
		t.Task.DeletedAt = c.now
	}
}

// taskState is the state of a task that has not ended before.
func (c *Core) taskState(t *task, explained bool) events.State {
	outcome, at, wait := t.outcome(explained)
	if outcome == "" {
		t.Due = time.Time{}
	} else if t.Due = cmp.Or(t.Due, c.now.Add(wait)); wait == 0 || !t.Due.After(c.now) {
		t.Due, t.Task.FinishedAt = time.Time{}, cmp.Or(at, c.now)
		return outcome
	}
	switch {
	case t.Owner != nil && t.Owner.Verdict == events.StateSuspended:
		return events.StateSuspended
	case t.Tally.Running > 0, t.Task.State == events.StateRunning:
		return events.StateRunning
	}
	return events.StatePending
}

// outcome is how a task ends, when, and how long to wait before saying so.
func (t *task) outcome(explained bool) (outcome events.State, at time.Time, wait time.Duration) {
	o := t.Owner
	podsOver := t.Tally.Total > 0 && t.Tally.live() <= 0
	switch {
	case o != nil && o.Verdict == events.StateFailed:
		explained = explained || o.Cause.Code == events.CauseDeadlineExceeded
		return o.Verdict, o.At, choose(explained, 0, explainWait)
	case o != nil && o.OrFailed && explained:
		return events.StateFailed, o.At, 0
	case o != nil && o.Verdict.Ended():
		return o.Verdict, o.At, choose(t.Tally.Succeeded > 0 || o.Verdict == events.StateStopped && !o.OrFailed, 0, explainWait)
	case o != nil && !o.DeletedAt.IsZero():
		return t.deletedOutcome(podsOver)
	case t.Orphan && t.Tally.current() <= 0 && t.Tally.Terminating > 0: // On a lost node they never end.
		if t.Tally.outcome() == events.StateFailed {
			return events.StateFailed, t.Tally.LastEnd, quietPeriod
		}
		return events.StateUnknown, at, quietPeriod
	case o != nil && o.Decides, !podsOver:
		return "", at, 0
	}
	return t.Tally.outcome(), t.Tally.LastEnd, choose(t.barePod(), 0, cmp.Or(t.Quiet, quietPeriod))
}

// deletedOutcome is how a task ends whose owner went without giving one. A
// custom resource's pods can outlive it, as when its CRD is removed; they then decide.
func (t *task) deletedOutcome(podsOver bool) (events.State, time.Time, time.Duration) {
	switch o := t.Owner; {
	case o.Custom && t.Tally.current() > 0:
		return "", time.Time{}, 0
	case o.Custom && podsOver && t.Tally.Stopped == 0 && (!o.Decides || !t.Tally.LastEnd.Before(o.DeletedAt.Truncate(time.Second))):
		return t.Tally.outcome(), t.Tally.LastEnd, 0
	default:
		return choose(o.Unseen, events.StateUnknown, events.StateStopped), o.DeletedAt, 0
	}
}

func (t *task) barePod() bool { return t.Task.Kind == "Pod" && t.Task.APIVersion == "v1" }

// whole reports that a task has its pods running again after a failure.
func (t *task) whole() bool {
	if t.Owner != nil && t.Owner.Wanted != nil {
		return t.Tally.Running >= max(*t.Owner.Wanted, 1)
	}
	return t.Tally.Running > 0 && t.Tally.Pending == 0 && !t.Tally.LastCreated.Before(t.Tally.LastFailure)
}

// willRetry reports whether a pod that fails now will be replaced.
func (t *task) willRetry() bool {
	o := t.Owner
	if o == nil {
		return t.Task.LongRunning && !t.Orphan
	}
	return !o.Verdict.Ended() && o.DeletedAt.IsZero() && (t.Task.LongRunning || t.Tally.Failed < o.Retries)
}

// ownerRunsAgain reports that the owner of a finished task has taken its outcome back.
func (t *task) ownerRunsAgain() bool {
	return t.Owner != nil && t.Owner.Decides && !t.Owner.Verdict.Ended() && t.Owner.DeletedAt.IsZero()
}

// runsAgainWith reports that a pod starts a new attempt of a task that its pods decide.
func (t *task) runsAgainWith(p, old *pod) bool {
	byPods := t.Owner == nil && !t.Orphan || t.Owner != nil && !t.Owner.Decides && !t.Owner.Verdict.Ended() && t.Owner.DeletedAt.IsZero()
	arrives := old == nil || old.Pod.State.Ended() && !p.Pod.State.Ended()
	return t.Task.State.Ended() && byPods && arrives
}

// failureCause is a failed task's cause. An owner says BackoffLimitExceeded
// whatever happened, so a pod's cause comes first; but after a deadline the
// pods were only deleted.
func (t *task) failureCause(root *failure) *events.Cause {
	var own *events.Cause
	if t.Owner != nil && t.Owner.Verdict == events.StateFailed {
		own = t.Owner.Cause
	}
	if root == nil || own != nil && own.Code == events.CauseDeadlineExceeded {
		return cmp.Or(own, t.Cause)
	}
	cause := new(*root.Cause)
	cause.Retrying = false
	return cause
}

// troubleOf is what is wrong now with a task that goes on.
func (c *Core) troubleOf(t *task, root, worst *failure, grave gravity) *events.Cause {
	queued := c.queueTrouble(t)
	switch {
	case queued != nil && t.Tally.Running == 0 && (worst == nil || grave == ganged) && (t.Tally.live() > 0 || root == nil):
		return queued
	case worst != nil && grave == doomed:
		return choose(t.Mended, worst, root).Cause
	case worst != nil && (grave > crashing || root == nil || t.Mended):
		return worst.Cause
	}
	if cause := c.creationTrouble(t); cause != nil {
		return cause
	}
	if root != nil && !t.Mended {
		return root.Cause
	}
	return nil
}

// creationTrouble is why a task lacks pods that it has asked for.
func (c *Core) creationTrouble(t *task) *events.Cause {
	o := t.Owner
	if o != nil && o.Verdict == "" && o.Cause != nil {
		return o.Cause
	}
	refusal := c.clues[t.Task.ID].find(events.CauseCreateFailed, "")
	if refusal == nil || t.Tally.LastCreated.After(refusal.Last) {
		return nil
	}
	if o != nil && (o.Verdict != "" || o.Wanted != nil && t.Tally.live() >= *o.Wanted) {
		return nil
	}
	if t.Tally.LastEnd.After(refusal.Last) && t.Cause == nil {
		return nil // It is short of a pod because one has just ended.
	}
	return cannotCreate(refusal.Reason, refusal.Message, refusal.First)
}

func (f *failure) public() *events.Failure {
	if f == nil {
		return nil
	}
	return &events.Failure{UID: f.UID, Pod: f.Cause.Pod, Node: f.Cause.Node, Rank: f.Cause.Rank, At: f.Cause.At}
}
