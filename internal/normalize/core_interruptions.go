package normalize

// A task holds one setback at a time, and one event can announce only one interruption. So
// whatever begins the next setback must first settle the last, and save the task in between.
// This file has the three ways in which that happens.

import (
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// settleSetbackBefore runs before a change in a pod is saved. old is nil for a new pod, and
// failure is nil if the change brings none.
func (c *Core) settleSetbackBefore(p, old *pod, failure *podFailure) {
	c.splitListedSetback(p)

	t := c.tasks.get(p.Task.ID)
	if failure == nil || !failure.isNew || t.Setback == nil {
		return
	}
	t = t.edit()
	t.settleSetbackBefore(failure, old, c.pods.downByTask[t.Task.ID], c.step.now)
	c.updateTask(t)
}

// splitListedSetback corrects a setback that was put together from a list, once p or an
// earlier pod shows that the task ran again between two of its failures. For example, Spark
// replaced a lost executor, and an hour later its driver failed.
func (c *Core) splitListedSetback(p *pod) {
	t := c.tasks.get(p.Task.ID)
	if t.Setback == nil || t.Setback.Later == nil {
		return
	}
	s := t.Setback.Clone()
	later := *s.Later

	replaced := s.RunsAgain || s.IsReplacement(p.Pod, p.slot(), false) || (t.Owner != nil && t.Owner.AlwaysRetries)
	newestPodAt := times.Latest(t.PodSummary.LastCreated, p.Pod.CreatedAt)
	inBetween := !newestPodAt.Before(s.At) && !newestPodAt.After(later.Cause.At)
	if !replaced || !inBetween {
		return
	}

	s.Later = nil
	s.RunsAgain = true
	s.LastFailureAt = s.At
	s.Resume(newestPodAt)
	t = t.edit()
	t.Setback = s
	t = c.publishSetbackNow(t)

	t.StartRun(later, s.At)
	t.Setback = setback.New(later, 0, t.PodSummary.Succeeded, c.step.now)
	t.Setback.AddFailure(later, setback.AnySlot, c.step.now)
	c.updateTask(t)
}

// takeInEviction returns an edited task, with a queue's eviction added if there is a new one.
func (c *Core) takeInEviction(t *task) *task {
	eviction := c.newEviction(t)
	if eviction == nil {
		return t
	}
	if s := t.Setback; s != nil && s.HasResumed() && !s.IsPublished() {
		t = c.publishSetbackNow(t) // The task has lived to be evicted.
	}
	t.addEviction(eviction, c.step.now)
	return t
}

// newEviction returns a queue's eviction that the task has not taken in yet, or nil.
func (c *Core) newEviction(t *task) *events.Cause {
	if entry := c.queues.entryFor(t.Task.ID, t.Gang); entry != nil && t.isNewEviction(entry.Cause) {
		return entry.Cause
	}
	// A release that had no interruptions may have stored the task while it was evicted.
	if t.Task.State == events.StateSuspended && t.isNewEviction(t.Cause) {
		return t.Cause
	}
	return nil
}

// publishSetbackNow saves an edited task with its setback as an interruption, and returns
// a new copy to edit.
func (c *Core) publishSetbackNow(t *task) *task {
	t.publishSetback()
	c.tasks.save(c.judgeTask(t), countsCanWait)
	return c.tasks.get(t.Task.ID).edit()
}
