package normalize

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
)

// FailedExits returns the exits that the last step found. Each is found once. The
// caller may fetch their last log lines, and pass those to ObserveLog.
func (c *Core) FailedExits() []FailedExit { return c.logs.failedExits }

// ObserveLog publishes the last log lines of a container's run. If they show a failure
// signature, it diagnoses the pod again. truncated says that there were earlier lines.
func (c *Core) ObserveLog(exit FailedExit, lines []string, truncated bool, now time.Time) []record.Record {
	c.beginStep(now, Origin{}, "")
	p := c.pods.get(exit.PodUID)
	if p == nil {
		return nil
	}
	event := c.logs.capturedEvent(exit, p.Task, lines, truncated)
	if event == nil {
		return nil
	}

	if event.Data.Log.Signature == nil {
		c.step.writeEvent(event)
		return c.step.records
	}

	hints := c.hints.add(exit.PodUID, diagnose.HintFromLog(event.Data.Log))
	c.step.write(event, storedState{Hints: hints})
	c.step.trigger = p.ResourceVersion
	c.refreshPod(p)
	return c.step.records
}
