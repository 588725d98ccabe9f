package alerting

import (
	"cmp"
	"reflect"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// updateEvery bounds the rate of an alert's updates, unless its severity rises.
	updateEvery = 30 * time.Second
	// gather is the least time that an update waits for more of the same.
	gather = 5 * time.Second
)

// problem is the trouble of one task, node or other group. Once written it is
// never changed: edit makes the copy to work on.
type problem struct {
	Key       string `json:"key"`
	ID        string `json:"id,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// It is about the Task, or else the Node, or else something of this Kind, or else the cluster.
	Task *events.Task `json:"task,omitempty"`
	Node string       `json:"node,omitempty"`
	Kind string       `json:"kind,omitempty"`

	// Failure is the cause of the pod that failed first, and Rule the gravest that found one.
	Failure    *events.Cause   `json:"failure,omitempty"`
	Rule       string          `json:"rule,omitempty"`
	Severity   events.Severity `json:"severity,omitempty"`
	FailedPods int             `json:"failedPods,omitempty"`
	Finished   bool            `json:"finished,omitempty"`
	// Scaling says that an autoscaler is adding nodes for the task.
	Scaling bool `json:"scaling,omitempty"`

	// Review is when to see whether the alert should open or be updated.
	Review time.Time `json:"review,omitzero"`
	// Lingers is when it ends, as Ending says, unless trouble returns.
	Lingers  time.Time         `json:"lingers,omitzero"`
	Ending   events.Resolution `json:"ending,omitempty"`
	Recovers time.Time         `json:"recovers,omitzero"`
	Expires  time.Time         `json:"expires,omitzero"`
	Remind   time.Time         `json:"remind,omitzero"`
	// Closed is when a node's last alert ended.
	Closed time.Time `json:"closed,omitzero"`

	// Alert and Cause are what was last published, at SentAt.
	Alert    *events.Alert `json:"alert,omitempty"`
	Cause    *events.Cause `json:"cause,omitempty"`
	SentAt   time.Time     `json:"sentAt,omitzero"`
	Revision uint64        `json:"revision,omitempty"`
	// Told has the sinks that have heard of the alert, and Size the count that people last heard.
	Told audience `json:"told,omitempty"`
	Size int      `json:"size,omitempty"`
	Over bool     `json:"over,omitempty"`
}

func (p *problem) edit() *problem { return new(*p) }

// schedule asks for a review of trouble that is ripe at a time. A rise in
// severity waits only for what comes with it.
func (c *Core) schedule(p *problem, severity events.Severity, ripe time.Time) {
	switch {
	case p.Alert == nil:
		p.Review = soonest(p.Review, ripe)
	case graver(p.Alert.Severity, severity) != p.Alert.Severity:
		p.Review = soonest(p.Review, latest(ripe, p.SentAt.Add(gather)))
	default:
		p.Review = soonest(p.Review, c.nextUpdate(p))
	}
}

// nextUpdate leaves time for what usually follows a change.
func (c *Core) nextUpdate(p *problem) time.Time {
	return latest(p.SentAt.Add(updateEvery), c.now.Add(gather))
}

func (c *Core) due(at time.Time) bool { return !at.IsZero() && !at.After(c.now) }

// wake deals with a problem whose timer has come.
func (c *Core) wake(p *problem) {
	expired, recovered := c.due(p.Expires), c.due(p.Recovers)
	if expired && (p.Finished || len(c.symptoms[p.Key]) == 0) {
		c.resolve(p, events.ResolutionExpired)
		return
	}
	if expired || recovered {
		p.Failure, p.Rule, p.Severity, p.FailedPods, p.Recovers, p.Expires = nil, "", "", 0, time.Time{}, time.Time{}
	}
	if c.due(p.Remind) {
		if p.Remind = (time.Time{}); c.cfg.RemindEvery > 0 && c.troubled(p) {
			c.publish(p, p.Alert, p.Cause, events.ChangeReminder)
			return
		}
	}
	c.conclude(p, events.ResolutionRecovered)
}

// troubled reports whether anything keeps a problem going. The tasks that a node
// took down do not, once the node itself is back or gone.
func (c *Core) troubled(p *problem) bool {
	return p.Failure != nil || c.has(p, func(s *symptom) bool { return !s.Covers || p.Lingers.IsZero() && !s.spent(p) })
}

// conclude stores an edited problem, and publishes whatever is due. If nothing
// is left of it, it ends as how says.
func (c *Core) conclude(p *problem, how events.Resolution) {
	old := c.problems[p.Key]
	if c.troubled(p) {
		p.Lingers, p.Ending = time.Time{}, ""
	} else if p.Lingers.IsZero() || c.due(p.Lingers) {
		if p.Node != "" && p.Alert != nil {
			c.review(p) // No task that it took down may go untold.
		}
		c.resolve(p.edit(), cmp.Or(p.Ending, how))
		return
	}
	if p.Alert != nil && !reflect.DeepEqual(p.Failure, old.Failure) {
		p.Review = soonest(p.Review, c.nextUpdate(p))
	}
	if c.due(p.Review) && c.review(p) {
		return
	}
	if !reflect.DeepEqual(p, old) {
		c.write(nil, note{Problem: p})
	}
}

// review opens or updates the alert if there is something to say, and reports whether it did.
func (c *Core) review(p *problem) bool {
	alert, cause, nextRipe := c.describe(p)
	if p.Review = nextRipe; !nextRipe.IsZero() && (alert != nil || p.Alert != nil || p.Node != "") {
		p.Review = latest(nextRipe, c.now.Add(updateEvery)) // One review per update, however many pods ripen.
	}
	if alert == nil {
		return false
	}
	var change events.Change
	if p.Alert != nil {
		if change = changeIn(p, alert, cause); change == "" {
			return false
		}
	}
	c.publish(p, alert, cause, change)
	return true
}

// changeIn says what is new. Words alone are no news: a scheduler's change with
// every node that comes or goes.
func changeIn(p *problem, alert *events.Alert, cause *events.Cause) events.Change {
	switch old := p.Alert; {
	case alert.Severity != old.Severity:
		return events.ChangeSeverity
	case p.Finished && p.Revision > 1 && cause.Code == p.Cause.Code:
		return "" // A failed task is worth two messages, however slowly its pods follow.
	case cause.Code != p.Cause.Code, p.Failure == nil && p.Node == "" && alert.Rule != old.Rule,
		p.Failure != nil && (cause.Pod != p.Cause.Pod || cause.Signature != p.Cause.Signature && cause.Fault == events.FaultInfrastructure):
		return events.ChangeCause
	case alert.TaskCount > old.TaskCount, failedTasks(alert) > failedTasks(old), size(alert) > size(old) && size(alert) >= 2*p.Size && size(alert) > 1:
		return events.ChangeSpread
	case size(alert) > size(old):
		return events.ChangeCount
	case p.Failure != nil && cause.Signature != p.Cause.Signature:
		return events.ChangeDetail
	}
	return ""
}

// quiet reports a change that is worth no message to people.
func quiet(change events.Change) bool {
	return change == events.ChangeCount || change == events.ChangeDetail
}

func size(a *events.Alert) int { return max(a.Pods, a.Count) }

func failedTasks(a *events.Alert) (n int) {
	for _, task := range a.Tasks {
		n += choose(task.Failed, 1, 0)
	}
	return n
}

// publish opens the alert, or with a change updates it.
func (c *Core) publish(p *problem, alert *events.Alert, cause *events.Cause, change events.Change) {
	p.Alert, p.Cause, p.SentAt = new(*alert), cause, c.now
	p.Alert.Change = change
	p.Revision++
	c.address(p)
	if !quiet(change) && change != events.ChangeRoute {
		p.Size, p.Remind = size(alert), time.Time{}
		if c.cfg.RemindEvery > 0 && !p.Finished && alert.Severity != events.SeverityInfo {
			p.Remind = c.now.Add(c.cfg.RemindEvery)
		}
	}
	c.write(p.event(choose(change == "", events.AlertOpened, events.AlertUpdated), c.now), note{Problem: p})
}

// resolve ends a problem. A node's is kept, with no alert, while late word of
// the tasks that it took down could open another.
func (c *Core) resolve(p *problem, how events.Resolution) {
	next := &problem{Key: p.Key, Over: true}
	if c.has(p, func(s *symptom) bool { return s.Covers && !s.Expires.IsZero() }) {
		next = &problem{Key: p.Key, Cluster: p.Cluster, Name: p.Name, Node: p.Node, Closed: choose(p.Alert != nil, c.now, p.Closed)}
	}
	if p.Alert == nil {
		if old := c.problems[p.Key]; !reflect.DeepEqual(next, old) && (old != nil || c.symptoms[p.Key] != nil) {
			c.write(nil, note{Problem: next})
		}
		return
	}
	p.Alert = new(*p.Alert)
	p.Alert.Resolution, p.Alert.ResolvedAt, p.Alert.Change, p.Alert.Pods = how, c.now, "", max(p.Alert.Pods, p.FailedPods)
	p.Revision++
	c.address(p)
	c.write(p.event(events.AlertResolved, c.now), note{Problem: next})
}

func (p *problem) event(t events.Type, at time.Time) *events.Event {
	return new(events.New(record.ID(p.ID, string(t), strconv.FormatUint(p.Revision, 10)), t, at, events.Data{
		Cluster: p.Cluster, Namespace: p.Namespace, ObservedAt: at, Revision: p.Revision, Task: p.Task, Alert: p.Alert, Cause: p.Cause,
	}))
}
