package alerting

import (
	"cmp"
	"reflect"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// updateInterval is the least time between two events of an alert, unless its
	// severity rises.
	updateInterval = 30 * time.Second
	// symptomsPerUpdateInterval is the size above which a task's alert is updated less often.
	// See evaluationInterval.
	symptomsPerUpdateInterval = 1000
	// updateDebounce is a short wait before an update, so that changes that come
	// together are published together.
	updateDebounce = 5 * time.Second
)

// problem is the trouble of one task, node, cluster or other group, and the alert
// that was published about it. Its symptoms are stored apart, so that a change to
// one pod does not rewrite the others.
//
// A stored problem is never modified. Change a clone, and pass it to commitProblem.
type problem struct {
	// Key is the same whenever this task, node or group is in trouble.
	Key string `json:"key"`
	// ID is the id of the alert, and is new each time that the trouble starts.
	ID        string `json:"id,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// The first of Task, Node and Kind that is set says what the problem is about.
	// If none is, it is about the cluster.
	Task *events.Task `json:"task,omitempty"`
	Node string       `json:"node,omitempty"`
	Kind string       `json:"kind,omitempty"`
	// Outage says that it is about several of the cluster's nodes. See outage.go.
	Outage bool `json:"outage,omitempty"`
	// TakesNodes says that it is about a loss that has not been resolved, so that other nodes
	// which are lost at about the same time join it.
	TakesNodes bool `json:"takesNodes,omitempty"`

	// Failure is the cause of the pod that failed first in the latest run. See failure.go.
	Failure       *events.Cause `json:"failure,omitempty"`
	FailurePodUID string        `json:"failureUid,omitempty"`
	// FailureIsWatchers says that Failure is the watcher's choice, which no pod's event overrules.
	FailureIsWatchers bool `json:"watchers,omitempty"`
	// FailureRule is the most severe rule that has found a failure.
	FailureRule     string          `json:"rule,omitempty"`
	FailureSeverity events.Severity `json:"severity,omitempty"`
	// FailedPods counts the failed pods of the latest run.
	FailedPods int `json:"failedPods,omitempty"`
	// Unretried says that one of them is not expected to be replaced.
	Unretried bool `json:"unretried,omitempty"`
	// LastFailureAt is the time of the last failure that was found, and PreviousRunFailedAt
	// that of the last one in the run before. Both are by the cluster's clock.
	LastFailureAt       time.Time `json:"lastFailure,omitzero"`
	PreviousRunFailedAt time.Time `json:"previousRun,omitzero"`
	// TaskFailed says that the failure is final: the task has failed, or has vanished
	// in a gap after a pod failed.
	TaskFailed bool `json:"finished,omitempty"`
	// TaskFailedAt is when the task's own event said so.
	TaskFailedAt time.Time `json:"finishedAt,omitzero"`
	// Scaling says that an autoscaler is adding nodes for the task.
	Scaling bool `json:"scaling,omitempty"`
	// OldPodsRemain says that pods are still terminating after a failure, and so hold the
	// room that their replacements need. OldPodsGoneAt is when the last of them ended.
	OldPodsRemain bool      `json:"oldPods,omitempty"`
	OldPodsGoneAt time.Time `json:"oldPodsGone,omitzero"`
	// Requeue is set while the task's queue is about to try it again. See requeue.go.
	Requeue requeueWait `json:"requeue,omitzero"`

	// HoldUntil keeps the alert from opening while the watcher reads logs. See hold.go.
	HoldUntil time.Time `json:"holdUntil,omitzero"`
	// EvaluateAt is when to see whether the alert should open or be updated.
	EvaluateAt time.Time `json:"review,omitzero"`
	// ResolveAt is when the problem ends with Resolution, unless trouble returns first.
	ResolveAt  time.Time         `json:"lingers,omitzero"`
	Resolution events.Resolution `json:"ending,omitempty"`
	// RecoverAt is when the task will have run well for long enough to forget Failure.
	RecoverAt time.Time `json:"recovers,omitzero"`
	// ExpireAt is when Failure is forgotten even though the task has not recovered.
	ExpireAt time.Time `json:"expires,omitzero"`
	// RemindAt is when the alert is sent again.
	RemindAt time.Time `json:"remind,omitzero"`
	// SuspectUntil is when a suspect node's alert ends, unless another task fails there.
	SuspectUntil time.Time `json:"suspectUntil,omitzero"`
	// LastResolvedAt is when a node's previous alert ended.
	LastResolvedAt time.Time `json:"closed,omitzero"`

	// Alert and Cause are what was last published. Alert is nil until the alert opens.
	Alert       *events.Alert `json:"alert,omitempty"`
	Cause       *events.Cause `json:"cause,omitempty"`
	PublishedAt time.Time     `json:"sentAt,omitzero"`
	// Revision counts the alert's events.
	Revision uint64 `json:"revision,omitempty"`
	// Notified holds the sinks that have been told of the alert.
	Notified recipients `json:"told,omitempty"`
	// NotifiedSize is the alertSize in the last message that went to people.
	NotifiedSize int `json:"size,omitempty"`
	// Deleted marks the record that removes the problem and its symptoms.
	Deleted bool `json:"over,omitempty"`
}

// clone returns a shallow copy. What its fields point to must be replaced, not modified.
func (p *problem) clone() *problem {
	return new(*p)
}

// evaluateBy makes sure that the problem is evaluated no later than deadline.
func (p *problem) evaluateBy(deadline time.Time) {
	p.EvaluateAt = times.Earliest(p.EvaluateAt, deadline)
}

// scheduleEvaluation decides when to act on a new symptom or failure whose grace
// period ends at graceEnd.
func (c *Core) scheduleEvaluation(p *problem, severity events.Severity, graceEnd time.Time) {
	switch {
	case p.Alert == nil:
		p.evaluateBy(graceEnd)
	case isMoreSevere(severity, p.Alert.Severity):
		// A rise in severity does not wait for updateInterval.
		p.evaluateBy(times.Latest(graceEnd, p.PublishedAt.Add(updateDebounce)))
	default:
		p.evaluateBy(c.nextUpdateAboutPodsAt(p))
	}
}

// nextUpdateAt returns the earliest time for an ordinary update about a change
// that happens now.
func (c *Core) nextUpdateAt(p *problem) time.Time {
	return times.Latest(p.PublishedAt.Add(updateInterval), c.now.Add(updateDebounce))
}

// nextUpdateAboutPodsAt is nextUpdateAt for a change that only adds or removes one pod's trouble.
func (c *Core) nextUpdateAboutPodsAt(p *problem) time.Time {
	return times.Latest(p.PublishedAt.Add(c.evaluationInterval(p)), c.nextUpdateAt(p))
}

// evaluationInterval is updateInterval, or more for a task with very many symptoms. An evaluation
// reads them all, so at a fixed interval a task that keeps growing would cost the square of its
// size. Other problems do not wait longer, because their updates tell teams of their tasks.
func (c *Core) evaluationInterval(p *problem) time.Duration {
	symptoms := len(c.symptomsByProblem[p.Key])
	if p.Task == nil || symptoms <= symptomsPerUpdateInterval {
		return updateInterval
	}
	return updateInterval * time.Duration(symptoms) / symptomsPerUpdateInterval
}

// onProblemTimer handles a problem when any of its deadlines has come.
func (c *Core) onProblemTimer(p *problem) {
	if c.isDue(p.ExpireAt) {
		if c.endsWithItsFailure(p) {
			c.resolve(p, events.ResolutionExpired)
			return
		}
		p.forgetFailure()
	}
	if c.isDue(p.RecoverAt) {
		p.forgetFailure()
	}
	resolution := events.ResolutionRecovered
	if c.isDue(p.Requeue.Until) {
		resolution = p.Requeue.Resolution
		p.Requeue = requeueWait{}
	}

	if c.isDue(p.RemindAt) {
		p.RemindAt = time.Time{}
		if c.cfg.RemindEvery > 0 && c.isActive(p) {
			c.publish(p, p.Alert, p.Cause, events.ChangeReminder)
			return
		}
	}
	c.commitProblem(p, resolution)
}

// endsWithItsFailure reports whether a problem is over when its failure expires. A task that
// runs on and still has symptoms loses only the failure.
func (c *Core) endsWithItsFailure(p *problem) bool {
	return p.TaskFailed || len(c.symptomsByProblem[p.Key]) == 0
}

// isActive reports whether a failure, a symptom or a requeue keeps the problem going.
func (c *Core) isActive(p *problem) bool {
	if p.Failure != nil || !p.Requeue.Until.IsZero() {
		return true
	}
	// The tasks that a node took down stop counting once the node is back or gone.
	nodeCleared := !p.ResolveAt.IsZero()
	counts := c.tallies[p.Key]
	return counts.own > 0 || counts.newTasks > 0 && !nodeCleared
}

// commitProblem stores a changed clone of a problem, and publishes whatever is due.
// If nothing keeps the problem going, it ends with its own Resolution, or else
// with defaultResolution.
func (c *Core) commitProblem(p *problem, defaultResolution events.Resolution) {
	stored := c.problems[p.Key]

	if c.isActive(p) {
		p.ResolveAt = time.Time{}
		p.Resolution = ""
	} else if p.ResolveAt.IsZero() || c.isDue(p.ResolveAt) {
		if p.isAboutNodes() && p.Alert != nil {
			// Send a last update, so that every task that the node took down is listed.
			c.evaluate(p)
		}
		c.resolve(p.clone(), cmp.Or(p.Resolution, defaultResolution))
		return
	}

	if p.Alert != nil && !reflect.DeepEqual(p.Failure, stored.Failure) {
		p.evaluateBy(c.nextUpdateAt(p))
		if p.correctsBlame() {
			p.evaluateBy(times.Latest(c.now, p.PublishedAt.Add(updateDebounce)))
		}
	}
	if p.isHeld(c.now) && c.isDue(p.EvaluateAt) {
		p.EvaluateAt = p.HoldUntil
	}
	if c.isDue(p.EvaluateAt) {
		if published := c.evaluate(p); published {
			return // The alert event's record has stored the problem.
		}
	}
	if !reflect.DeepEqual(p, stored) {
		c.write(storedState{Problem: p})
	}
}

// evaluate opens or updates the problem's alert if there is something new to say,
// and sets the time of the next evaluation.
func (c *Core) evaluate(p *problem) (published bool) {
	report := c.reportableSymptoms(p)
	alert, cause := c.describe(p, report)

	// Once an alert is open, evaluate at most once for each update, however many grace
	// periods end in between. The same goes for a node with no alert, since its
	// suspect-node check looks at every other problem.
	rateLimited := alert != nil || p.Alert != nil || p.Node != ""
	p.EvaluateAt = times.Earliest(report.nextGraceEnd, c.nextNodeWellAt(p))
	if rateLimited && !p.EvaluateAt.IsZero() {
		p.EvaluateAt = times.Latest(p.EvaluateAt, c.now.Add(c.evaluationInterval(p)))
	}

	if alert == nil {
		return false
	}
	if p.Alert == nil {
		c.publish(p, alert, cause, noChange)
		return true
	}

	change := classifyChange(p, alert, cause)
	if change == noChange {
		return false
	}
	c.publish(p, alert, cause, change)
	return true
}
