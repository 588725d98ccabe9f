package normalize

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/times"
)

// Due is when Tick next has something to do, or zero.
func (c *Core) Due() time.Time {
	next, _ := c.timers.next()
	return next.at
}

// Tick fires the earliest timer, if it is due. Call it until Due is after now.
func (c *Core) Tick(now time.Time) []record.Record {
	next, queue := c.timers.next()
	if next.at.IsZero() || next.at.After(now) {
		return nil
	}
	queue.Delete(next.timerKey)
	return c.fire(next, now)
}

// Flush publishes all that is waiting out a short delay, as if its time had come.
// It is for the end of a recording.
func (c *Core) Flush() []record.Record {
	var records []record.Record
	for {
		next, ok := c.timers.delays.First()
		if !ok {
			return records
		}
		c.timers.delays.Delete(next.timerKey)
		records = append(records, c.fire(next, times.Latest(c.step.now, next.at))...)
	}
}

// fire runs a timer's step. Its trigger is the last resourceVersion of the timer's object.
func (c *Core) fire(due timer, now time.Time) []record.Record {
	c.beginStep(now, due.origin, "")

	switch due.kind {
	case timerPod:
		p := c.pods.get(due.id)
		c.step.trigger = p.ResourceVersion
		c.refreshPod(p)
	case timerNode:
		n := c.nodes.get(due.id)
		c.step.trigger = n.ResourceVersion
		c.nodes.confirmReadiness(n)
	case timerEvent:
		c.publishHeldEvent(c.kubeEvents.get(due.id))
	case timerTask:
		c.fireTaskTimer(due.id, countsCanWait)
	case timerTaskCounts:
		c.fireTaskTimer(due.id, countsAreDue)
	}
	return c.step.records
}

func (c *Core) fireTaskTimer(id string, counts countsUrgency) {
	t := c.tasks.get(id)
	if t == nil {
		return
	}
	c.step.trigger = t.ResourceVersion
	if t.ownerVanished() {
		// What is published now was worked out after a gap. The timer's own origin does not say
		// so if the timer was set before that gap.
		c.step.origin.Reconstructed = true
	}
	c.tasks.save(c.judgeTask(t.edit()), counts)
}
