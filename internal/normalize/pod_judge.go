package normalize

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// evidence is all that bears on one pod's state.
type evidence struct {
	*events.Pod
	cfg   *Config
	clues *clues
	node  *node         // nil if it is not known
	prior *events.Cause // what was said last
	now   time.Time

	wasGated bool
}

// judge sets a pod's state and cause from its facts. endedBy stands in for the
// time of its end if the containers give none.
func (c *Core) judge(p, old *pod, endedBy time.Time) {
	e := evidence{Pod: p.Pod, cfg: &c.cfg, clues: c.cluesAbout(p), node: c.nodes[p.Pod.Node], prior: p.Cause, now: c.now}
	e.wasGated = old != nil && gated(old.Pod)
	p.Heals, e.CrashLoop = time.Time{}, false
	var cause *events.Cause
	switch {
	case old != nil && old.Pod.State.Ended():
		e.State, e.FinishedAt, e.TerminatingAt, e.ExitCode = old.Pod.State, old.Pod.FinishedAt, old.Pod.TerminatingAt, old.Pod.ExitCode
		if cause = e.correction(); cause == nil {
			return
		}
	case finalPhase(e.Pod) || !e.DeletedAt.IsZero():
		e.State, cause = e.outcome()
		e.finish(endedBy, cause)
	case !e.TerminatingAt.IsZero():
		e.State, cause = events.StateTerminating, e.doom()
	case e.Node == "" && e.Phase != string(corev1.PodRunning):
		e.State = events.StatePending
		if cause = e.unschedulable(); cause != nil {
			e.State = events.StateUnschedulable
		}
	default:
		cause = e.judgeScheduled(p, old != nil && old.Pod.State == events.StateRunning)
	}

	e.ExitCode = nil
	if e.State == events.StateSucceeded {
		e.ExitCode = new(0)
	}
	if cause != nil {
		c.attribute(cause, p)
		e.ExitCode = cause.ExitCode
	}
	p.Cause = cause
}

// attribute completes a cause with whose it is and since when.
func (c *Core) attribute(cause *events.Cause, p *pod) {
	cause.Pod, cause.Node, cause.Rank = p.Pod.Name, p.Pod.Node, p.Pod.Rank
	if prior := p.Cause; cause.At.IsZero() && prior != nil && prior.Code == cause.Code {
		cause.At = prior.At
	}
	cause.At = cmp.Or(cause.At, p.Pod.FinishedAt, c.now)
	if t := c.tasks.Get(p.Task.ID); t != nil && p.Pod.State == events.StateFailed {
		cause.Retrying = t.willRetry()
		if prior := c.pods.Get(p.Pod.UID); prior != nil && prior.Pod.State == events.StateFailed {
			cause.Retrying = prior.Cause.Retrying
		}
	}
}

// judgeScheduled judges a pod that has a node and is not on its way out.
func (e evidence) judgeScheduled(p *pod, wasRunning bool) *events.Cause {
	running := wasRunning || e.Phase == string(corev1.PodRunning)
	doom, blocked := e.doom(), e.blocked(running)
	crash, loop, heals := e.crash()
	p.Heals, e.CrashLoop = heals, loop
	switch {
	case running:
		e.State = events.StateRunning
	case doom == nil && (blocked != nil || loop):
		e.State = events.StateStuck
	default:
		e.State = events.StateScheduled
	}
	if loop {
		return cmp.Or(doom, crash)
	}
	return cmp.Or(doom, blocked, crash)
}

// outcome judges a pod that is over. The order of the rules matters: a
// harmless deletion also ends in phase Failed, and a preempted pod can exit 0.
func (e evidence) outcome() (events.State, *events.Cause) {
	if cause := cmp.Or(e.kubeletVerdict(), e.ownFailure()); cause != nil {
		return events.StateFailed, cause
	}
	if e.ownSuccess() {
		return events.StateSucceeded, e.survivedOOM()
	}
	if cause := cmp.Or(e.disruption(), e.nodeLost()); cause != nil {
		return events.StateFailed, cause
	}
	switch {
	case !e.TerminatingAt.IsZero() || !e.DeletedAt.IsZero() && !finalPhase(e.Pod):
		return events.StateStopped, nil
	case e.Phase == string(corev1.PodSucceeded):
		return events.StateSucceeded, e.survivedOOM()
	}
	if cause := e.firstExit(func(c *events.Container) bool { return c.Role != events.RoleSidecar && !succeeded(c.Exit) }); cause != nil {
		return events.StateFailed, cause
	}
	return events.StateFailed, newCause(events.CauseUnknown, events.FaultUnknown, e.Reason, e.Message, "The pod failed, and its status does not say why.")
}

// correction returns a failed pod's cause if it has since become clearer.
func (e evidence) correction() *events.Cause {
	if e.State != events.StateFailed {
		return nil
	}
	state, cause := e.outcome()
	switch {
	case state != events.StateFailed:
		return nil
	case cause.Code == e.prior.Code:
		return choose(cause.Signature != "" && cause.Signature != e.prior.Signature, cause, nil)
	case cause.Code == events.CauseNodeLost:
		return choose(e.prior.Code == events.CauseUnknown || e.clues.find(events.CauseNodeLost, "") != nil, cause, nil)
	}
	return choose(e.prior.Code == events.CauseUnknown || cause.Code == events.CauseProbeFailed || cause.Code == events.CauseDeviceLost, cause, nil)
}

// doom is why a pod that has not ended yet is going to fail.
func (e evidence) doom() *events.Cause {
	if cause := e.ownFailure(); cause != nil || e.ownSuccess() {
		return cause
	}
	if e.TerminatingAt.IsZero() {
		return e.nodeLost() // A disruption can still be called off.
	}
	return cmp.Or(e.disruption(), e.nodeLost())
}

// ownFailure is the first bad exit that nobody asked for and no restart follows.
func (e evidence) ownFailure() *events.Cause {
	return e.firstExit(func(c *events.Container) bool {
		return !restarts(e.Pod, c) && !c.Exit.Interrupted && c.Exit.Code != nil && *c.Exit.Code != 0
	})
}

func (e evidence) ownSuccess() bool {
	finished := 0
	for i := range e.Containers {
		if c := &e.Containers[i]; c.Role == "" {
			if c.State != events.ContainerTerminated || !succeeded(c.Exit) || c.Exit.Interrupted || restarts(e.Pod, c) {
				return false
			}
			finished++
		}
	}
	return finished > 0 && (e.Phase != string(corev1.PodFailed) || !e.TerminatingAt.IsZero())
}

// survivedOOM warns of a kill that the container's main process outlived.
func (e evidence) survivedOOM() *events.Cause {
	return e.firstExit(func(c *events.Container) bool { return c.Exit.Reason == "OOMKilled" && succeeded(c.Exit) })
}

// firstExit is the cause of the earliest exit that matches.
func (e evidence) firstExit(match func(*events.Container) bool) *events.Cause {
	var first *events.Cause
	for i := range e.Containers {
		if c := &e.Containers[i]; c.Exit != nil && match(c) {
			if cause := e.exitCause(c); first == nil || compareCauses(cause, first) < 0 {
				first = cause
			}
		}
	}
	return first
}

// crash is the latest bad exit of a container that is restarted, until the
// container has run well for a while.
func (e evidence) crash() (cause *events.Cause, loop bool, heals time.Time) {
	for i := range e.Containers {
		c := &e.Containers[i]
		if !e.crashed(c) && !exitsAtOnce(c, e.prior) {
			continue
		}
		if c.State == events.ContainerRunning {
			healed := c.StartedAt.Add(healthyRun)
			if c.StartedAt.IsZero() || !healed.After(e.now) {
				continue
			}
			heals = earlier(heals, healed)
		}
		brief := c.Exit.StartedAt.IsZero() || c.Exit.FinishedAt.Sub(c.Exit.StartedAt) < healthyRun
		loop = loop || c.Reason == "CrashLoopBackOff" || c.Exit.Run > 1 && brief
		if found := e.exitCause(c); cause == nil || found.At.After(cause.At) {
			cause = found
		}
	}
	return cause, loop, heals
}

func (e evidence) crashed(c *events.Container) bool {
	if c.Exit == nil || c.Exit.Interrupted || c.Exit.Reason == lostStatus || !restarts(e.Pod, c) {
		return false
	}
	return !succeeded(c.Exit) || e.probeKill(c) != nil
}

// exitsAtOnce reports a server whose command returns straight away, again and
// again. Other clean restarts are no trouble.
func exitsAtOnce(c *events.Container, prior *events.Cause) bool {
	looping := c.Reason == "CrashLoopBackOff" || prior != nil && prior.Container == c.Name
	return looping && succeeded(c.Exit) && c.Role != events.RoleInit && c.Exit.Run > 2 &&
		!c.Exit.StartedAt.IsZero() && c.Exit.FinishedAt.Sub(c.Exit.StartedAt) < 2*time.Second
}

// newCrash is an exit that deserves a restarted event, or nil.
func newCrash(p, old *pod) *events.Exit {
	if p.Pod.State.Ended() || p.Pod.State == events.StateTerminating {
		return nil
	}
	for i := range p.Pod.Containers {
		c := &p.Pod.Containers[i]
		if was := containerNamed(old.Pod, c.Name).Exit; c.Exit == nil || was != nil && was.Run >= c.Exit.Run {
			continue
		}
		probed := p.Cause != nil && p.Cause.Code == events.CauseProbeFailed && p.Cause.Container == c.Name
		if probed || (evidence{Pod: p.Pod}).crashed(c) {
			return c.Exit
		}
	}
	return nil
}

// finish sets when the pod gave its resources back.
func (e evidence) finish(endedBy time.Time, cause *events.Cause) {
	var last time.Time
	for _, c := range e.Containers {
		if c.Exit != nil {
			last = later(last, c.Exit.FinishedAt)
		}
	}
	unseen := slices.ContainsFunc(e.Containers, func(c events.Container) bool {
		return c.State == events.ContainerRunning || c.Exit != nil && c.Exit.FinishedAt.IsZero()
	})
	if last.IsZero() || unseen || e.State == events.StateStopped && last.Before(e.TerminatingAt) {
		last, e.TimesEstimated = later(last, endedBy), true
	}
	if e.State == events.StateSucceeded || cause != nil && before(cause.At, e.TerminatingAt) && e.Disruption == nil && !unseen {
		e.TerminatingAt = time.Time{} // It had ended before it was deleted.
	}
	e.FinishedAt = later(last, e.ScheduledAt)
}
