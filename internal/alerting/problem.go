package alerting

import (
	"reflect"
	"time"

	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// updateEvery bounds the rate of an alert's updates, unless its severity rises.
	updateEvery = 30 * time.Second
	// gather is the least time that an update waits for more of the same.
	gather = 5 * time.Second
	// linger keeps an alert open after its pod is deleted: the pod's replacement,
	// or its task's failure, is the same problem.
	linger = 30 * time.Second
	// finishedLife is how long the alert of a failed task stays open.
	finishedLife = time.Hour
	// failureLife ends an alert about failed pods whose task never says more.
	failureLife = 24 * time.Hour
)

// problem is one task's trouble. Once written it is never changed: edit makes
// the copy to work on.
type problem struct {
	Key       string         `json:"key"`
	ID        string         `json:"id"`
	Cluster   string         `json:"cluster"`
	Namespace string         `json:"namespace,omitempty"`
	Task      events.TaskRef `json:"task"`

	// Failure is the cause of the pod that failed first.
	Failure    *events.Cause   `json:"failure,omitempty"`
	Severity   events.Severity `json:"severity,omitempty"`
	FailedPods int             `json:"failedPods,omitempty"`
	Finished   bool            `json:"finished,omitempty"`

	// Review is when to see whether the alert should open or be updated.
	Review   time.Time `json:"review,omitzero"`
	Lingers  time.Time `json:"lingers,omitzero"`
	Recovers time.Time `json:"recovers,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`

	// Alert and Cause are what was last published, at SentAt.
	Alert    *events.Alert `json:"alert,omitempty"`
	Cause    *events.Cause `json:"cause,omitempty"`
	SentAt   time.Time     `json:"sentAt,omitzero"`
	Revision uint64        `json:"revision,omitempty"`
	Over     bool          `json:"over,omitempty"`
}

// symptom is trouble that lasts until its object is well. An empty Rule removes it.
type symptom struct {
	Problem string `json:"problem"`
	// Object is a pod's UID, or empty for the task itself.
	Object string        `json:"object,omitempty"`
	Rule   string        `json:"rule,omitempty"`
	Cause  *events.Cause `json:"cause,omitempty"`
	// Ripe is when its grace period ends.
	Ripe time.Time `json:"ripe,omitzero"`
}

func (p *problem) edit() *problem { return new(*p) }

// problemOf returns a copy of the problem of the event's task. If there is none
// it returns a new one if asked to, and otherwise nil.
func (c *Core) problemOf(e *events.Event, start bool) *problem {
	key := e.Data.Cluster + "/" + e.Data.Task.ID
	if p := c.problems[key]; p != nil {
		if e.Data.Task.Attempt <= p.Task.Attempt {
			return p.edit()
		}
		c.resolve(p.edit(), events.ResolutionExpired)
	}
	if !start {
		return nil
	}
	return &problem{Key: key, ID: record.ID("alert", key, e.ID), Cluster: e.Data.Cluster, Namespace: e.Data.Namespace, Task: e.Data.Task.TaskRef}
}

// fail adds a failure.
func (p *problem) fail(cause *events.Cause, severity events.Severity, now time.Time) {
	if !p.Finished {
		if p.Failure == nil || cause.At.Before(p.Failure.At) {
			p.Failure = cause
		}
		p.Recovers, p.Expires = time.Time{}, now.Add(failureLife)
	}
	p.Severity = graver(p.Severity, severity)
	if p.Alert == nil || graver(p.Alert.Severity, severity) != p.Alert.Severity {
		p.Review = now
	}
}

// setSymptom records what is wrong with one object, and reports whether
// something was before.
func (c *Core) setSymptom(p *problem, object, rule string, cause *events.Cause, grace time.Duration) bool {
	old := c.symptoms[p.Key][object]
	s := &symptom{Problem: p.Key, Object: object}
	if rule != "" {
		s.Rule, s.Cause, s.Ripe = rule, cause, c.now.Add(grace)
		if old != nil && old.Rule == rule {
			s.Ripe = old.Ripe
		}
	}
	if old == nil && rule == "" || reflect.DeepEqual(s, old) {
		return old != nil
	}
	c.write(nil, note{Symptom: s})
	if p.Alert != nil {
		p.Review = soonest(p.Review, c.nextUpdate(p))
	} else if rule != "" {
		p.Review = soonest(p.Review, s.Ripe)
	}
	return old != nil
}

// nextUpdate leaves time for what usually follows a change.
func (c *Core) nextUpdate(p *problem) time.Time {
	return latest(p.SentAt.Add(updateEvery), c.now.Add(gather))
}

// wake deals with a problem whose timer has come.
func (c *Core) wake(p *problem) {
	expired, recovered := c.due(p.Expires), c.due(p.Recovers)
	if expired && (p.Finished || len(c.symptoms[p.Key]) == 0) {
		c.resolve(p, events.ResolutionExpired)
		return
	}
	if expired || recovered {
		p.Failure, p.Severity, p.FailedPods, p.Recovers, p.Expires = nil, "", 0, time.Time{}, time.Time{}
	}
	c.conclude(p)
}

func (c *Core) due(at time.Time) bool { return !at.IsZero() && !at.After(c.now) }

// conclude stores an edited problem, and publishes whatever is due.
func (c *Core) conclude(p *problem) {
	old := c.problems[p.Key]
	if p.Failure != nil || len(c.symptoms[p.Key]) > 0 {
		p.Lingers = time.Time{}
	} else if p.Alert == nil || p.Lingers.IsZero() || c.due(p.Lingers) {
		c.resolve(p, choose(p.Lingers.IsZero(), events.ResolutionRecovered, events.ResolutionDeleted))
		return
	}
	if p.Alert != nil && (p.FailedPods != old.FailedPods || !reflect.DeepEqual(p.Failure, old.Failure)) {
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
	if p.Review = nextRipe; !nextRipe.IsZero() && (alert != nil || p.Alert != nil) {
		p.Review = latest(nextRipe, c.now.Add(updateEvery)) // One review per update, however many pods ripen.
	}
	if alert == nil {
		return false
	}
	if p.Alert == nil {
		c.publish(p, events.AlertOpened, alert, cause)
		return true
	}
	// Words alone are no news: a scheduler's change with every node that comes or goes.
	if alert.Rule == p.Alert.Rule && alert.Severity == p.Alert.Severity && alert.Pods <= p.Alert.Pods &&
		cause.Code == p.Cause.Code && (alert.Rule != ruleFailed || cause.Pod == p.Cause.Pod) {
		return false
	}
	c.publish(p, events.AlertUpdated, alert, cause)
	return true
}

func (c *Core) resolve(p *problem, how events.Resolution) {
	p.Over = true
	if p.Alert == nil {
		c.write(nil, note{Problem: &problem{Key: p.Key, Over: true}})
		return
	}
	alert := new(*p.Alert)
	alert.Resolution, alert.ResolvedAt = how, c.now
	c.publish(p, events.AlertResolved, alert, p.Cause)
}

func latest(a, b time.Time) time.Time { return choose(a.After(b), a, b) }
