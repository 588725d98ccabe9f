package alerting

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// The rules, gravest first.
const (
	ruleFailed        = "failed"
	ruleCrashLoop     = "crash-loop"
	ruleStuck         = "stuck"
	ruleCreateFailed  = "create-failed"
	ruleUnschedulable = "unschedulable"
)

var byGravity = []string{ruleFailed, ruleCrashLoop, ruleStuck, ruleCreateFailed, ruleUnschedulable}

func (c *Core) handlePod(e *events.Event) {
	pod, task := e.Data.Pod, e.Data.Task
	rule, grace := c.podRule(e)
	failed := e.Type == events.PodFailed && !e.Data.Initial && !routine(e)
	p := c.problemOf(e, (rule != "" || failed) && !task.State.Ended())
	if p == nil {
		return
	}
	switch cause := causeOf(e); {
	case failed && task.Attempt >= p.Task.Attempt:
		p.FailedPods++
		p.fail(cause, choose(cause.Retrying, events.SeverityInfo, events.SeverityCritical), c.now)
	case pod.State == events.StateFailed && p.Failure != nil && p.Failure.Pod == pod.Name && !p.Finished:
		p.Failure = cause // It has become clearer.
	}
	hadSymptom := c.setSymptom(p, pod.UID, rule, e.Data.Cause, grace)
	if hadSymptom && rule == "" && (pod.State == events.StateTerminating || pod.State.Ended() && pod.State != events.StateSucceeded) {
		p.Lingers = c.now.Add(linger)
	}
	c.conclude(p)
}

// podRule names what is wrong with a pod that has not ended, and how long that
// may last unreported.
func (c *Core) podRule(e *events.Event) (string, time.Duration) {
	pod, cause := e.Data.Pod, e.Data.Cause
	switch {
	case cause == nil || pod.State.Ended() || routine(e):
		return "", 0
	case pod.State == events.StateUnschedulable:
		return ruleUnschedulable, c.cfg.SchedulingGrace
	case pod.CrashLoop:
		return ruleCrashLoop, 0
	case pod.State == events.StateStuck, cause.Code == events.CauseImagePull, cause.Code == events.CauseConfigError:
		return ruleStuck, c.cfg.StuckGrace
	case pod.State == events.StateTerminating, deadForGood(pod, cause.Container),
		cause.Code == events.CauseNodeLost && cause.Container == "" && !e.Data.Task.LongRunning:
		// It is going to fail, but a second container or a lost node can put that off for ever.
		return ruleFailed, c.cfg.StuckGrace
	}
	return "", 0
}

func deadForGood(pod *events.Pod, container string) bool {
	return pod.RestartPolicy == "Never" && slices.ContainsFunc(pod.Containers, func(c events.Container) bool {
		return c.Name == container && c.Role != events.RoleSidecar && c.State == events.ContainerTerminated
	})
}

// routine reports a drain that takes a pod from a workload made to survive it.
func routine(e *events.Event) bool {
	return e.Data.Task.LongRunning && e.Data.Cause != nil && e.Data.Cause.Reason == "EvictionByEvictionAPI"
}

func (c *Core) handleTask(e *events.Event) {
	task, cause := e.Data.Task, e.Data.Cause
	failed := e.Type == events.TaskFailed && !e.Data.Initial
	refused := !task.State.Ended() && cause != nil && cause.Code == events.CauseCreateFailed
	p := c.problemOf(e, failed || refused)
	if p == nil {
		return
	}
	switch {
	case task.State == events.StateFailed:
		if !p.Finished {
			p.fail(causeOf(e), events.SeverityCritical, c.now)
			p.Finished, p.Expires = true, c.now.Add(finishedLife)
		}
		p.Failure = causeOf(e) // The watcher knows best which pod failed first.
	case task.State == events.StateSucceeded, task.State == events.StateSuspended && cause == nil:
		c.resolve(p, events.ResolutionRecovered)
		return
	case task.State.Ended():
		c.resolve(p, events.ResolutionDeleted)
		return
	case p.Failure == nil:
	case cause == nil:
		p.Recovers = cmp.Or(p.Recovers, c.now.Add(c.cfg.RecoverAfter))
	case task.FirstFailure != nil && task.FirstFailure.Pod == cause.Pod && task.FirstFailure.At.Equal(cause.At) && !cause.At.After(p.Failure.At):
		p.Failure, p.Recovers = cause, time.Time{}
	default:
		p.Recovers = time.Time{}
	}
	c.setSymptom(p, "", choose(refused, ruleCreateFailed, ""), cause, c.cfg.StuckGrace)
	c.conclude(p)
}

func causeOf(e *events.Event) *events.Cause {
	return cmp.Or(e.Data.Cause, &events.Cause{Code: events.CauseUnknown, Fault: events.FaultUnknown, Summary: "It failed.", At: e.Time})
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
