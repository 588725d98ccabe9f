package alerting

import (
	"reflect"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// publish writes an alert.updated event, or alert.opened if change is noChange. The
// event's record also stores the problem.
func (c *Core) publish(p *problem, alert *events.Alert, cause *events.Cause, change events.Change) {
	p.Alert = new(*alert)
	p.Alert.Change = change
	p.Cause = cause
	p.PublishedAt = c.now
	p.Revision++
	c.setRecipients(p)

	// A change of route goes only to the sinks that were added.
	reachesPeople := !isMinor(change) && change != events.ChangeRoute
	if reachesPeople {
		p.NotifiedSize = alertSize(alert)
		p.RemindAt = c.nextReminderAt(p)
	}

	eventType := events.AlertUpdated
	if change == noChange {
		eventType = events.AlertOpened
	}
	c.writeWithEvent(p.alertEvent(eventType, c.now), storedState{Problem: p})
}

// nextReminderAt returns when to repeat an alert that is sent now, or zero for never.
func (c *Core) nextReminderAt(p *problem) time.Time {
	if c.cfg.RemindEvery <= 0 || p.TaskFailed || p.isAboutSuspect() || p.Alert.Severity == events.SeverityInfo {
		return time.Time{}
	}
	return c.now.Add(c.cfg.RemindEvery)
}

// resolve ends a problem, and writes alert.resolved if its alert had opened.
func (c *Core) resolve(p *problem, resolution events.Resolution) {
	resolved := c.problemAfterResolving(p)

	if p.Alert == nil {
		stored := c.problems[p.Key]
		anythingStored := stored != nil || c.symptomsByProblem[p.Key] != nil
		if anythingStored && !reflect.DeepEqual(resolved, stored) {
			c.write(storedState{Problem: resolved})
		}
		return
	}

	p.Alert = new(*p.Alert)
	p.Alert.Resolution = resolution
	p.Alert.ResolvedAt = c.now
	p.Alert.Change = noChange
	p.Alert.NodesDown = 0
	p.Alert.Pods = max(p.Alert.Pods, p.FailedPods)
	p.Revision++
	c.setRecipients(p)
	c.writeWithEvent(p.alertEvent(events.AlertResolved, c.now), storedState{Problem: resolved})
}

// problemAfterResolving returns what to store in place of a problem that ends.
// Usually that deletes it. But a problem about nodes is kept, with no alert, until
// the tasks that they took down have expired. Otherwise late events about those
// tasks' pods would open a second alert.
func (c *Core) problemAfterResolving(p *problem) *problem {
	isExpiringLostTask := func(s *symptom) bool { return s.ReplacesTaskAlert && !s.ExpireAt.IsZero() }
	if !c.hasSymptom(p, isExpiringLostTask) {
		return &problem{Key: p.Key, Deleted: true}
	}

	kept := &problem{
		Key:            p.Key,
		Cluster:        p.Cluster,
		Name:           p.Name,
		Node:           p.Node,
		Outage:         p.Outage,
		LastResolvedAt: p.LastResolvedAt,
	}
	if p.Alert != nil {
		kept.LastResolvedAt = c.now
	}
	return kept
}

// alertEvent wraps the problem's current alert in an event. The id depends only on
// the alert, the type and the revision, so a new leader derives the same one.
func (p *problem) alertEvent(eventType events.Type, at time.Time) *events.Event {
	id := record.ID(p.ID, string(eventType), strconv.FormatUint(p.Revision, 10))
	e := events.New(id, eventType, at, events.Data{
		Cluster:    p.Cluster,
		Namespace:  p.Namespace,
		ObservedAt: at,
		Revision:   p.Revision,
		Task:       p.Task,
		Alert:      p.Alert,
		Cause:      p.Cause,
	})
	return &e
}
