package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// failedTaskExpiry is how long the alert of a failed task stays open.
	failedTaskExpiry = time.Hour
	// failedPodExpiry ends an alert about failed pods if their task is never heard of again.
	failedPodExpiry = 24 * time.Hour
	// scaleUpMemory is how long an autoscaler's Event is remembered for a task that
	// has no symptom yet.
	scaleUpMemory = 30 * time.Second
)

// newTaskProblem returns an empty problem for the event's task.
func newTaskProblem(e *events.Event) *problem {
	return &problem{
		Key:       taskProblemKey(e),
		Cluster:   e.Data.Cluster,
		Namespace: e.Data.Namespace,
		Name:      e.Data.Task.Name,
		Task:      taskSummary(e),
	}
}

// resolveObsoleteTaskProblem resolves the problem of the event's task if the task
// has moved on. It runs before the rules, so that trouble in a new attempt starts
// a new problem.
func (c *Core) resolveObsoleteTaskProblem(e *events.Event) {
	if e.Data.Task == nil {
		return
	}
	p := c.problems[taskProblemKey(e)]
	if p == nil {
		return
	}
	resolution, obsolete := c.isObsoletedBy(p, e)
	if !obsolete {
		return
	}

	p = c.openIfHeld(p)
	vanished := resolution == events.ResolutionDeleted && e.Data.Task.State == events.StateUnknown
	if vanished && p.Alert != nil {
		c.resolveAfterLastPods(p)
		return
	}
	c.resolve(p, resolution)
}

// resolveAfterLastPods ends the problem of a task that vanished in a gap, after deletionGrace.
// The list that ends a gap can give the task's deletion before its pods' last failures. Those
// then join the open alert, and do not open a second one.
func (c *Core) resolveAfterLastPods(p *problem) {
	for _, s := range sortedValues(c.symptomsByProblem[p.Key]) {
		c.removeSymptom(s)
	}
	p.forgetFailure()
	p.Requeue = requeueWait{}
	p.ResolveAt = c.now.Add(deletionGrace)
	p.Resolution = events.ResolutionDeleted
	c.write(storedState{Problem: p})
}

// isObsoletedBy reports whether an event of the problem's task ends the problem, and how.
func (c *Core) isObsoletedBy(p *problem, e *events.Event) (resolution events.Resolution, obsolete bool) {
	task := e.Data.Task
	if task.Attempt > p.Task.Attempt || rules.OptedOut(&e.Data) {
		return events.ResolutionExpired, true
	}

	// Only the task's own events can end it. A problem that has outlived the end of
	// its task, as that of a failed task does, is left to expire.
	if e.Type.Kind() != events.KindTask || p.endsInFailure(task) || p.Task.State.Ended() {
		return "", false
	}

	if task.State == events.StateSucceeded {
		return events.ResolutionRecovered, true
	}
	if task.State.Ended() {
		return events.ResolutionDeleted, true
	}

	// A suspension that has a cause, such as a preemption, is trouble itself.
	suspended := task.State == events.StateSuspended
	suspendedOnPurpose := suspended && e.Data.Cause == nil
	if c.tallies[p.Key].queueGaveUp > 0 {
		// Its alert is critical, so lesser trouble must not keep it open once the task is back.
		return events.ResolutionRecovered, suspendedOnPurpose || !suspended
	}
	// A task that its queue admits again also looks suspended on purpose, for a moment.
	outlastsReadmission := !p.Requeue.Until.IsZero() || c.tallies[p.Key].interruptedOften > 0
	return events.ResolutionRecovered, suspendedOnPurpose && !outlastsReadmission
}

// endsInFailure reports whether the task has failed. A task that vanished in a gap
// counts too, if a pod had failed and the task was not recovering: more of its
// pods' failures may follow, and they belong to the same alert.
func (p *problem) endsInFailure(task *events.Task) bool {
	if task.State == events.StateUnknown {
		return p.Failure != nil && p.RecoverAt.IsZero()
	}
	return task.State == events.StateFailed
}

// addFailure records the finding of an "until: recovered" rule in a task's problem.
// A failure has no grace period.
func (c *Core) addFailure(p *problem, finding rules.Finding, e *events.Event) {
	if e.Data.Task.Attempt < p.Task.Attempt {
		return
	}
	if finding.Cause.Retrying && p.isOfEarlierRun(finding.Cause, e.Data.Pod) {
		return
	}
	p.weighFailure(finding.Cause, e)

	if !p.TaskFailed {
		p.RecoverAt = time.Time{}
		p.ExpireAt = c.now.Add(failedPodExpiry)

		// A task that vanished in a gap will send no verdict, so this failure is final.
		if e.Data.Task.State == events.StateUnknown {
			p.TaskFailed = true
			p.ExpireAt = c.now.Add(failedTaskExpiry)
		}
	}

	if isMoreSevere(finding.Rule.Severity, p.FailureSeverity) {
		p.FailureRule = finding.Rule.Name
		p.FailureSeverity = finding.Rule.Severity
	}

	// This pod may be a victim of the failure that the alert names, or the one that ends the
	// task. Give the watcher a moment to say which, before anyone is paged with the wrong one.
	reportAt := c.now
	namesAnotherPod := e.Type == events.PodFailed && !p.TaskFailed && !p.isFailureOf(e.Data.Pod)
	if namesAnotherPod && p.Alert != nil {
		reportAt = c.now.Add(updateDebounce)
	}
	c.scheduleEvaluation(p, p.FailureSeverity, reportAt)
}

// followTask keeps a task's problem up to date with every event of the task and
// its pods, whether or not a rule matched the event.
func (c *Core) followTask(changed drafts, e *events.Event) {
	if e.Data.Task == nil {
		return
	}
	if isScaleUp(e) {
		c.markScaling(changed, e)
	}
	c.noteResumption(e)

	kind := e.Type.Kind()
	if kind != events.KindPod && kind != events.KindTask {
		return
	}
	p := c.draftOf(changed, taskProblemKey(e))
	if p == nil {
		return
	}

	c.followLogReading(p, e)
	if kind == events.KindPod {
		p.adoptRevisedPodCause(e)
	} else {
		c.onTaskEvent(changed, p, e)
	}
}

// onTaskEvent updates a task's problem from an event of the task itself.
func (c *Core) onTaskEvent(changed drafts, p *problem, e *events.Event) {
	failed := p.endsInFailure(e.Data.Task)
	isReported := p.Alert != nil || p.Failure != nil

	switch {
	case failed && isReported:
		c.markTaskFailed(p, e)
	case failed && !c.hasSymptom(p, isUntilExpired):
		// No rule wants this failure reported, or a node's alert reports it. The symptoms
		// that were waiting to be cleared no longer matter.
		delete(changed, p.Key)
		c.resolve(p, events.ResolutionExpired)
		return
	case p.Failure != nil:
		p.adoptInterruption(e)
		c.trackRecovery(p, e)
	}
	c.trackOldPods(p, e.Data.Task)
	c.trackRequeue(p, e)
	p.refreshTask(e)
}

// markTaskFailed makes a problem's failure final. The alert then sends no
// reminders, and stays open until it expires.
func (c *Core) markTaskFailed(p *problem, e *events.Event) {
	if !p.TaskFailed {
		p.TaskFailed = true
		p.TaskFailedAt = c.now
		p.ExpireAt = c.now.Add(failedTaskExpiry)
		p.RecoverAt = time.Time{}
		p.RemindAt = time.Time{}
	}
	p.adoptVerdict(e)
}

// trackRecovery starts or cancels the countdown for a task that runs on after a pod
// has failed. The watcher clears the task's cause once the pod has been replaced.
func (c *Core) trackRecovery(p *problem, e *events.Event) {
	cause := e.Data.Cause

	// Neither a duplicate run nor a silent one is still short of the pod that failed.
	healthy := cause == nil || cause.Code == events.CauseDuplicateRun || cause.IsSilence()
	if !healthy {
		p.RecoverAt = time.Time{}
		p.adoptFirstFailure(e)
		return
	}
	if p.RecoverAt.IsZero() {
		p.RecoverAt = c.now.Add(c.cfg.RecoverAfter)
	}
}

// trackOldPods notes whether pods are still terminating after a failure. See symptom.graceEnd.
func (c *Core) trackOldPods(p *problem, task *events.Task) {
	anyTerminating := task.Pods != nil && task.Pods.Terminating > 0
	remain := anyTerminating && p.Failure != nil && !task.LongRunning
	if p.OldPodsRemain && !remain {
		p.OldPodsGoneAt = c.now
		p.evaluateBy(c.nextUpdateAt(p))
	}
	p.OldPodsRemain = remain
}

// refreshTask updates the problem's copy of its task from a task event, so that
// routes see an annotation that was added after the trouble began.
func (p *problem) refreshTask(e *events.Event) {
	task := taskSummary(e)
	task.Attempt = p.Task.Attempt
	if task.Labels == nil {
		task.Labels = p.Task.Labels // They may have come from a pod.
	}
	if e.Data.Task.State.Ended() {
		task.State = e.Data.Task.State
	}
	p.Task = task
}

// markScaling remembers that an autoscaler is adding nodes for the event's task.
func (c *Core) markScaling(changed drafts, e *events.Event) {
	p := c.draftOf(changed, taskProblemKey(e))
	if p == nil {
		// The autoscaler's Event can arrive before the pod is seen to be unschedulable. Keep
		// an empty problem for a moment, for that symptom to join.
		p = newTaskProblem(e)
		p.ResolveAt = c.now.Add(scaleUpMemory)
		changed[p.Key] = p
	}
	p.Scaling = true
}
