package alerting

// This file chooses problem.Failure: the first failure of the task's latest run.
//
// The real choice is made by the watcher (internal/normalize), which ranks all the
// failures of a task and puts the winner on the task's events. But an alert opens
// on the first failed pod, before any such event has arrived. So this package makes
// a provisional choice, by time alone, and replaces it when the watcher's answer
// comes. The watcher's answer wins. To change which failure explains a task, change
// the watcher's ranking, not this file.
//
// These are the steps, in the order in which they usually happen:
//
//	a pod fails                     weighFailure
//	that pod's cause is revised     adoptRevisedPodCause
//	the task runs on, with a cause  adoptFirstFailure
//	the task is interrupted         adoptInterruption
//	the task fails                  weighFailure, and then adoptVerdict

import (
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/internal/util/victim"
	"github.com/taskwire/taskwire/pkg/events"
)

// weighFailure counts a new failure, and takes its cause if it is the first of the
// latest run. The cause of a task.failed event is the watcher's answer, and is always taken.
func (p *problem) weighFailure(cause *events.Cause, e *events.Event) {
	if p.isOfEarlierRun(cause, e.Data.Pod) {
		return
	}

	switch {
	case p.TaskFailed:
		// From now on only adoptVerdict changes the cause.
	case p.Failure == nil:
		p.setFailure(cause, podID(e))
	case e.Type == events.TaskFailed:
		p.adoptWatchersFailure(cause, "", e.Data.Task)
	case p.isOfLaterRun(cause, e):
		p.startRun()
		p.setFailure(cause, podID(e))
	case cause.At.Before(p.Failure.At) && !p.isExplainedByLogs():
		p.setFailure(cause, podID(e))
	}

	p.LastFailureAt = times.Latest(p.LastFailureAt, cause.At)
	if !cause.Retrying {
		p.Unretried = true
	}
	if e.Type == events.PodFailed {
		p.FailedPods++
	}
}

// isOfEarlierRun reports whether a pod's failure is late news of a run that the alert has
// moved on from. A pod on a lost node, for example, ends minutes after it failed. pod may be nil.
func (p *problem) isOfEarlierRun(cause *events.Cause, pod *events.Pod) bool {
	if pod == nil || pod.CreatedAt.After(p.PreviousRunFailedAt) {
		return false
	}
	return p.predatesLatestRun(cause)
}

// predatesLatestRun reports whether the task has had several runs, and a cause is older
// than the failure of the latest.
func (p *problem) predatesLatestRun(cause *events.Cause) bool {
	return !p.PreviousRunFailedAt.IsZero() && p.Failure != nil && cause.At.Before(p.Failure.At)
}

// isOfLaterRun reports whether a new failure happened after the work was run again.
func (p *problem) isOfLaterRun(cause *events.Cause, e *events.Event) bool {
	if !p.followsRuns(e.Data.Task) || !cause.At.After(p.Failure.At) {
		return false
	}
	isReplacement := e.Data.Pod != nil && e.Data.Pod.CreatedAt.After(p.Failure.At)
	hadRecovered := !p.RecoverAt.IsZero() && cause.At.Sub(p.Failure.At) > victim.Window
	return isReplacement || hadRecovered
}

// followsRuns reports whether a later failure may take the place of the known one. A service
// has no runs, and a failure that nobody will retry matters more than whatever follows it.
func (p *problem) followsRuns(task *events.Task) bool {
	return !task.LongRunning && !p.Unretried
}

// startRun forgets the failed pods that have been counted, because a later run has failed.
// The caller then sets that run's failure.
func (p *problem) startRun() {
	p.PreviousRunFailedAt = p.lastFailureAt()
	p.FailedPods = 0
	p.RecoverAt = time.Time{}
}

// lastFailureAt falls back on the first failure, since an older release stored no other.
func (p *problem) lastFailureAt() time.Time {
	return times.Latest(p.LastFailureAt, p.Failure.At)
}

func (p *problem) setFailure(cause *events.Cause, podUID string) {
	p.Failure = cause
	p.FailurePodUID = podUID
	p.FailureIsWatchers = false
}

// isExplainedByLogs reports whether the watcher has chosen the failure by more than the
// order of the exits. No single pod's event can then improve on it.
func (p *problem) isExplainedByLogs() bool {
	return p.FailureIsWatchers && (p.Failure.Signature != "" || p.Failure.Code == events.CauseStalled)
}

// adoptWatchersFailure takes a failure that the watcher names. If that came after all the
// failures that have been counted, they belong to an earlier run.
func (p *problem) adoptWatchersFailure(cause *events.Cause, podUID string, task *events.Task) {
	// A cause with no pod, such as a deadline, can follow the failures of its own run.
	mayBeOfLaterRun := cause.Pod != "" || !p.RecoverAt.IsZero()
	if mayBeOfLaterRun && !task.LongRunning && cause.At.After(p.lastFailureAt()) {
		p.startRun()
	}
	p.setFailure(cause, podUID)
	p.FailureIsWatchers = true
}

// adoptRevisedPodCause takes the cause from a later event of the pod that failed
// first. A Kubernetes Event or the pod's log can explain a failure after the fact.
func (p *problem) adoptRevisedPodCause(e *events.Event) {
	if p.Failure == nil || p.TaskFailed || e.Data.Cause == nil || p.isExplainedByLogs() {
		return
	}

	pod := e.Data.Pod
	failedEarlier := pod.State == events.StateFailed && e.Type != events.PodFailed
	if failedEarlier && p.isFailureOf(pod) {
		p.Failure = e.Data.Cause
	}
}

// isFailureOf goes by the UID if that is known, because a replacement can have the same name.
func (p *problem) isFailureOf(pod *events.Pod) bool {
	if p.FailurePodUID == "" {
		return pod.Name == p.Failure.Pod
	}
	return pod.UID == p.FailurePodUID
}

// adoptFirstFailure takes the cause of a task that has not failed, if the watcher names it
// as the first failure of the latest run. Such a task can have other causes too, such as a
// replacement pod that is unschedulable.
func (p *problem) adoptFirstFailure(e *events.Event) {
	cause, task := e.Data.Cause, e.Data.Task
	first := task.FirstFailure
	if first == nil || first.Pod != cause.Pod || !first.At.Equal(cause.At) {
		return
	}

	if cause.At.After(p.Failure.At) && !p.followsRuns(task) {
		return
	}
	if p.Unretried && !cause.At.After(p.PreviousRunFailedAt) {
		return // A run that was retried does not explain a later failure that will not be.
	}
	p.adoptWatchersFailure(cause, first.UID, task)
}

// adoptInterruption takes the cause of an interruption that no failed pod has told of, such
// as an eviction by a queue.
func (p *problem) adoptInterruption(e *events.Event) {
	interruption := e.Data.Interruption
	if e.Type != events.TaskInterrupted || interruption == nil || interruption.Cause == nil {
		return
	}

	if interruption.Cause.At.Equal(p.Failure.At) {
		p.Unretried = false // It was retried after all.
	}
	if p.followsRuns(e.Data.Task) && interruption.At.After(p.lastFailureAt()) {
		p.startRun()
		p.setFailure(interruption.Cause, interruption.PodUID)
	}
}

// adoptVerdict takes the watcher's cause from an event of a task that has failed.
// The problem must have a failure or an open alert.
func (p *problem) adoptVerdict(e *events.Event) {
	if p.Failure == nil {
		// No rule matched the failure, so the open alert goes on with what it has said.
		p.Failure = p.Cause
		p.FailureRule = p.Alert.Rule
		p.FailureSeverity = p.Alert.Severity
	}

	cause := e.Data.Cause
	if cause == nil {
		return
	}
	// If a rule matched task.failed, weighFailure has just taken this cause, with any
	// summary or advice that the rule put on it. Do not undo that.
	alreadyTaken := e.Type == events.TaskFailed && isSameFailure(cause, p.Failure)
	if !alreadyTaken {
		p.Failure = cause
	}
}

// isSameFailure compares times too, because a later run can fail in the same way in a pod
// of the same name.
func isSameFailure(a, b *events.Cause) bool {
	return a.Code == b.Code && a.Pod == b.Pod && a.At.Equal(b.At)
}

func (p *problem) forgetFailure() {
	p.setFailure(nil, "")
	p.FailureRule = ""
	p.FailureSeverity = ""
	p.FailedPods = 0
	p.Unretried = false
	p.LastFailureAt = time.Time{}
	p.PreviousRunFailedAt = time.Time{}
	p.RecoverAt = time.Time{}
	p.ExpireAt = time.Time{}
}
