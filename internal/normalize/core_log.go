package normalize

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
)

// SetLogReader has the core ask for logs from now on.
func (c *Core) SetLogReader(reader LogReader) { c.logs.reader = reader }

// requestLogsOf asks for the logs of a pod's new exits, before the pod is saved. It says in the
// pod's reference to its task whether that makes it worth waiting with an alert.
func (c *Core) requestLogsOf(p, old *pod, failure *podFailure) []pendingRead {
	t := c.tasks.get(p.Task.ID)
	reads := c.logs.requestFailedExits(p, old, t.startsRun(failure))

	reading := t.Task.ReadingLogs || slices.ContainsFunc(reads, isAwaited)
	p.Task = withReadingLogs(p.Task, reading && logMayChange(p.Cause))
	return reads
}

// ObserveLog takes in the result of a request for a log. It publishes the last lines, and
// diagnoses the pod and judges its task again.
func (c *Core) ObserveLog(result LogResult, now time.Time) []record.Record {
	c.beginStep(now, Origin{}, "")
	p := c.pods.get(result.PodUID)
	if p == nil || !c.tasks.has(p.Task.ID) {
		return nil
	}
	c.step.trigger = p.ResourceVersion
	c.recordLog(&result, p)

	// The read stays pending until the pod has its new cause, so that the task never says
	// that it has finished reading and still has the old one.
	presumedVictim := p.Cause != nil && p.Cause.Victim
	if result.log.Signature != nil || presumedVictim {
		c.refreshPod(p)
	}
	t := c.tasks.get(p.Task.ID).edit()
	t.endReads(func(read pendingRead) bool { return read.PodUID == result.PodUID })
	t.LogsForbidden = result.log.Status == rootcause.Forbidden
	t.scheduleReview(c.step.now)
	c.updateTask(t)
	return c.step.records
}

// recordLog publishes a result's lines, and keeps what it shows as a hint about its pod.
func (c *Core) recordLog(result *LogResult, p *pod) {
	event := c.logs.capturedEvent(result, p.Task)

	// For a gang it also matters that a log shows nothing, or cannot be read.
	log := result.log
	isWorthKeeping := log.Signature != nil || c.tasks.get(p.Task.ID).isGang()
	if !isWorthKeeping {
		if event != nil {
			c.step.writeEvent(event)
		}
		return
	}

	log.ReadAt = result.At
	log.WhileRunning = result.IsRunning()
	hints := c.hints.add(result.PodUID, diagnose.HintFromLog(result.Container, result.Exit.Run, log))
	c.step.write(event, storedState{Hints: hints})
}
