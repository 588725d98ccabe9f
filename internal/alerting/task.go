package alerting

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// finishedLife is how long the alert of a failed task stays open.
	finishedLife = time.Hour
	// failureLife ends an alert about failed pods whose task never says more.
	failureLife = 24 * time.Hour
)

func taskKey(e *events.Event) string { return e.Data.Cluster + "/" + e.Data.Task.ID }

// endTask resolves the problem of a task that has no more use for it.
func (c *Core) endTask(e *events.Event) {
	task := e.Data.Task
	if task == nil || c.problems[taskKey(e)] == nil {
		return
	}
	p := c.problems[taskKey(e)].edit()
	switch {
	case task.Attempt > p.Task.Attempt, rules.OptedOut(&e.Data):
		c.resolve(p, events.ResolutionExpired)
	case e.Type.Kind() != events.KindTask, p.endsInFailure(task), p.Task.State.Ended():
	case task.State == events.StateSucceeded, task.State == events.StateSuspended && e.Data.Cause == nil:
		c.resolve(p, events.ResolutionRecovered)
	case task.State.Ended():
		c.resolve(p, events.ResolutionDeleted)
	}
}

// endsInFailure also holds for a task that vanished in a gap with a failure unmended.
// More of its pods' failures may follow, and they are the same problem.
func (p *problem) endsInFailure(task *events.Task) bool {
	return task.State == events.StateFailed || task.State == events.StateUnknown && p.Failure != nil && p.Recovers.IsZero()
}

// fail adds a failure to a task's problem.
func (c *Core) fail(p *problem, f rules.Finding, e *events.Event) {
	if e.Data.Task.Attempt < p.Task.Attempt {
		return
	}
	if e.Type == events.PodFailed {
		p.FailedPods++
	}
	if !p.Finished {
		if p.Failure == nil || f.Cause.At.Before(p.Failure.At) || e.Type == events.TaskFailed {
			p.Failure = f.Cause
		}
		p.Finished = e.Data.Task.State == events.StateUnknown // It will say no more.
		p.Recovers, p.Expires = time.Time{}, c.now.Add(choose(p.Finished, finishedLife, failureLife))
	}
	if graver(p.Severity, f.Rule.Severity) != p.Severity {
		p.Rule, p.Severity = f.Rule.Name, f.Rule.Severity
	}
	c.schedule(p, p.Severity, c.now)
}

// followTask keeps a task's problem in step with the task, whatever the rules say.
func (c *Core) followTask(touched edits, e *events.Event) {
	task, cause := e.Data.Task, e.Data.Cause
	if task == nil {
		return
	}
	if scalingUp(e) {
		c.noteScaling(touched, e)
	}
	kind := e.Type.Kind()
	if kind != events.KindPod && kind != events.KindTask {
		return
	}
	switch p := c.editing(touched, taskKey(e)); {
	case p == nil:
	case kind == events.KindPod:
		if pod := e.Data.Pod; e.Type != events.PodFailed && pod.State == events.StateFailed && cause != nil && p.Failure != nil && p.Failure.Pod == pod.Name && !p.Finished {
			p.Failure = cause // It has become clearer.
		}
	case p.endsInFailure(task):
		c.finish(touched, p, e)
	case p.Failure == nil:
	case cause == nil, cause.Code == events.CauseDuplicateRun:
		p.Recovers = cmp.Or(p.Recovers, c.now.Add(c.cfg.RecoverAfter))
	case task.FirstFailure != nil && task.FirstFailure.Pod == cause.Pod && task.FirstFailure.At.Equal(cause.At) && !cause.At.After(p.Failure.At):
		p.Failure, p.Recovers = cause, time.Time{}
	default:
		p.Recovers = time.Time{}
	}
	if p := touched[taskKey(e)]; p != nil && kind == events.KindTask { // So that a new annotation counts.
		now := brief(e)
		if now.Attempt = p.Task.Attempt; now.Labels == nil {
			now.Labels = p.Task.Labels
		}
		now.State = choose(task.State.Ended(), task.State, "")
		p.Task = now
	}
}

// finish gives a problem its task's failure as the last word.
func (c *Core) finish(touched edits, p *problem, e *events.Event) {
	if p.Alert == nil && p.Failure == nil {
		if !c.has(p, func(s *symptom) bool { return !s.Lasting }) { // No rule wants it told, or a node's alert tells it.
			delete(touched, p.Key)
			c.resolve(p, events.ResolutionExpired)
		}
		return
	}
	if !p.Finished {
		p.Finished, p.Recovers, p.Expires, p.Remind = true, time.Time{}, c.now.Add(finishedLife), time.Time{}
	}
	if p.Failure == nil {
		p.Failure, p.Rule, p.Severity = p.Cause, p.Alert.Rule, p.Alert.Severity
	}
	if cause := e.Data.Cause; cause != nil && (e.Type != events.TaskFailed || cause.Code != p.Failure.Code) {
		p.Failure = cause // The watcher knows best which pod failed first.
	}
}

func scalingUp(e *events.Event) bool {
	return e.Type == events.EventNormal && (e.Data.Event.Reason == "TriggeredScaleUp" || e.Data.Event.Reason == "Nominated")
}

// noteScaling remembers that an autoscaler is at work for a task. Its Event can
// come before the pod's own word, so it is kept for a moment by itself.
func (c *Core) noteScaling(touched edits, e *events.Event) {
	p := c.editing(touched, taskKey(e))
	if p == nil {
		p = &problem{Key: taskKey(e), Cluster: e.Data.Cluster, Namespace: e.Data.Namespace, Name: e.Data.Task.Name, Task: brief(e), Lingers: c.now.Add(linger)}
		touched[p.Key] = p
	}
	p.Scaling = true
}
