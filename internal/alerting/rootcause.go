package alerting

// This file holds all of alerting's part in choosing the cause that an alert names.
//
// The real choice is made by the watcher (internal/normalize), which ranks all the
// failures of a task and puts the winner on the task's events. But an alert opens
// on the first failed pod, before any such event has arrived. So this package makes
// a provisional choice, by time alone, and replaces it when the watcher's answer
// comes. The watcher's answer wins. To change which failure explains a task, change
// the watcher's ranking, not this file.
//
// problem.Failure is chosen in four steps, in the order in which they usually happen:
//
//	a pod fails                     keepEarliestFailure
//	that pod's cause is revised     adoptRevisedPodCause
//	the task runs on, with a cause  adoptFirstFailure
//	the task fails                  adoptVerdict
//
// Whenever the alert is built, rootCause then weighs that failure against the symptoms.

import (
	"cmp"
	"slices"

	"github.com/taskwire/taskwire/pkg/events"
)

// ruleFailing is the built-in rule that finds pods that are bound to fail but have
// not ended. Once a pod of the task has failed, they count as part of that failure.
const ruleFailing = "failing"

// keepEarliestFailure takes the cause of a new failure if it happened before the
// known one. The cause of a task.failed event is the watcher's answer, and is
// always taken.
func (p *problem) keepEarliestFailure(cause *events.Cause, e *events.Event) {
	if p.Failure == nil || cause.At.Before(p.Failure.At) || e.Type == events.TaskFailed {
		p.Failure = cause
	}
}

// adoptRevisedPodCause takes the cause from a later event of the pod that failed
// first. A Kubernetes Event or the pod's log can explain a failure after the fact.
func (p *problem) adoptRevisedPodCause(e *events.Event) {
	if p.Failure == nil || p.TaskFailed || e.Data.Cause == nil {
		return
	}

	pod := e.Data.Pod
	failedEarlier := pod.State == events.StateFailed && e.Type != events.PodFailed
	if failedEarlier && pod.Name == p.Failure.Pod {
		p.Failure = e.Data.Cause
	}
}

// adoptFirstFailure takes the cause of a task that has not failed, if the watcher
// names it as the task's first failure and it is no later than the known one. Such
// a task can have other causes too, such as a replacement pod that is unschedulable.
func (p *problem) adoptFirstFailure(e *events.Event) {
	cause, first := e.Data.Cause, e.Data.Task.FirstFailure
	isFirstFailure := first != nil && first.Pod == cause.Pod && first.At.Equal(cause.At)
	if isFirstFailure && !cause.At.After(p.Failure.At) {
		p.Failure = cause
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
	// If a rule matched task.failed, keepEarliestFailure has just taken this cause, with
	// any summary or advice that the rule put on it. Do not undo that.
	alreadyTaken := e.Type == events.TaskFailed && cause.Code == p.Failure.Code
	if !alreadyTaken {
		p.Failure = cause
	}
}

// rootCause returns the cause that the alert should name, and the rule that it is
// reported under. The cause is nil if there is no failure and no symptom.
func (c *Core) rootCause(p *problem, symptoms []*symptom) (cause *events.Cause, rule string) {
	if len(symptoms) == 0 || p.TaskFailed {
		return p.Failure, p.FailureRule
	}

	lead := slices.MinFunc(symptoms, c.compareSymptoms)
	if p.Failure == nil {
		return lead.Cause, lead.Rule
	}

	if lead.Rule == ruleFailing {
		// The pod that went wrong first may be the last to end, as when a second container
		// keeps it running.
		if lead.Cause.At.Before(p.Failure.At) {
			return lead.Cause, p.FailureRule
		}
		return p.Failure, p.FailureRule
	}

	// A failure that is only informational, such as one that is retried, gives way to
	// a symptom that needs attention.
	if p.FailureSeverity == events.SeverityInfo && lead.Severity != events.SeverityInfo {
		return lead.Cause, lead.Rule
	}
	return p.Failure, p.FailureRule
}

// compareSymptoms puts first the symptom that best explains a problem.
func (c *Core) compareSymptoms(a, b *symptom) int {
	// Rules are listed with the most serious first.
	if a.Rule != b.Rule {
		return cmp.Compare(c.cfg.Rules.Rank(a.Rule), c.cfg.Rules.Rank(b.Rule))
	}
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	// Among conditions that last, such as stuck pods, the oldest explains the rest.
	if a.UntilCleared {
		return a.Cause.At.Compare(b.Cause.At)
	}
	// Among things that happen once, such as gaps, the newest says the most.
	return b.Since.Compare(a.Since)
}
