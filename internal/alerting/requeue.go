package alerting

// This file keeps a task's alert open between two tries of its queue. Kueue deletes pods that
// do not start in time, waits, and admits the task again. The stuck pods are gone meanwhile,
// but their trouble is not.

import (
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// podsReadyTimeout is the reason in the cause of a task that Kueue has put back in its queue.
	podsReadyTimeout = "PodsReadyTimeout"
	// requeueExpiry ends the wait for the next try if the task is never heard of again.
	requeueExpiry = 24 * time.Hour
	// readmissionGrace tells a readmission from a person's suspending the task. Both show as
	// a suspension with no cause, but a readmitted task moves on at once.
	readmissionGrace = 30 * time.Second
)

// requeueWait keeps a problem going that may have no symptom. A stored value is never modified.
type requeueWait struct {
	// Until is when the wait ends, unless the task's next event extends it.
	Until time.Time `json:"until"`
	// Resolution is how the alert then ends, if nothing else keeps it open.
	Resolution events.Resolution `json:"ending"`
}

// trackRequeue starts, extends or ends a problem's wait, from an event of its task.
func (c *Core) trackRequeue(p *problem, e *events.Event) {
	task, cause := e.Data.Task, e.Data.Cause
	suspended := task.State == events.StateSuspended
	requeued := suspended && cause != nil && cause.Reason == podsReadyTimeout
	startsWait := requeued && p.Alert != nil
	if !startsWait && p.Requeue.Until.IsZero() {
		return
	}

	anyPodPending := task.Pods != nil && task.Pods.Pending > 0
	podsHaveStarted := task.State == events.StateRunning && !anyPodPending
	switch {
	case podsHaveStarted, task.State.Ended(), c.tallies[p.Key].queueGaveUp > 0:
		p.Requeue = requeueWait{}
	case suspended && cause == nil:
		p.Requeue = requeueWait{Until: c.now.Add(readmissionGrace), Resolution: events.ResolutionRecovered}
	default:
		p.Requeue = requeueWait{Until: c.now.Add(requeueExpiry), Resolution: events.ResolutionExpired}
	}
}
