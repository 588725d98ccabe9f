package alerting

import (
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// routing is the result of running an alert through the silences and the routes.
type routing struct {
	// all holds the sinks that the routes choose now, and those that were told before.
	// A sink is kept whatever the routes say by then, so that it hears the end. The
	// map is nil if empty, as it would be after a trip through JSON.
	all recipients
	// added holds the sinks to which the alert, or one of its tasks, is new.
	added map[string]bool
	// silenceID names the silence that keeps the alert from its routes, if any.
	silenceID string
}

func (r *routing) add(sink string, taskIndex int) {
	if r.all.add(sink, taskIndex) {
		r.added[sink] = true
	}
}

// route works out who should know of a problem's alert. It does not change the problem.
func (c *Core) route(p *problem) routing {
	routed := routing{all: recipients{}, added: map[string]bool{}}
	for sink, taskIndexes := range p.Notified {
		if c.sinkExists(sink) {
			routed.all[sink] = taskIndexes
		}
	}
	if c.cfg.Webhook {
		routed.add(rules.WebhookSink, allTasks)
	}

	e := p.alertEvent(events.AlertUpdated, c.now)
	routed.silenceID = c.matchingSilence(e)
	if routed.silenceID == "" {
		c.addRoutedSinks(&routed, e, allTasks)
		c.routeListedTasks(&routed, p, e)
	}

	if len(routed.all) == 0 {
		routed.all = nil
	}
	return routed
}

// routeListedTasks routes the alert again for each task that it lists, as if it
// were about that task alone. That is how a team hears that a lost node took its
// task down. It overwrites the namespace and the task of the alert event e.
func (c *Core) routeListedTasks(routed *routing, p *problem, e *events.Event) {
	for _, s := range sortedValues(c.symptomsByProblem[p.Key]) {
		// A task that failed on a suspect node has an alert of its own already.
		hasOwnAlert := p.Node != "" && !s.ReplacesTaskAlert
		if s.Task == nil || hasOwnAlert {
			continue
		}
		taskIndex := slices.IndexFunc(p.Alert.Tasks, func(task events.AlertTask) bool { return task.ID == s.Task.ID })
		if taskIndex < 0 {
			continue
		}

		e.Data.Namespace = s.Namespace
		e.Data.Task = s.Task
		if c.matchingSilence(e) == "" {
			c.addRoutedSinks(routed, e, taskIndex)
		}
	}
}

// addRoutedSinks adds the sinks that the routes choose for an alert event.
func (c *Core) addRoutedSinks(routed *routing, e *events.Event, taskIndex int) {
	for _, choice := range c.cfg.Rules.Route(c.ruleInput(e)) {
		for _, sink := range choice.Sinks {
			routed.add(sink, taskIndex)
		}
	}
}

// sinkExists reports whether a sink is still configured, in the rules file or by a flag.
func (c *Core) sinkExists(name string) bool {
	if name == rules.WebhookSink && c.cfg.Webhook {
		return true
	}
	return c.cfg.Rules.Sink(name) != nil
}

// rerouteOpenAlerts is called when the rules have changed or a silence has ended.
// It sends each open alert to the sinks that should now know of it.
func (c *Core) rerouteOpenAlerts() {
	for _, p := range sortedValues(c.problems) {
		if p.Alert == nil || p.failedWhileSilenced() {
			continue
		}

		routed := c.route(p)
		silenceEnded := p.Alert.Silence != "" && routed.silenceID == ""
		switch {
		case silenceEnded:
			c.publish(p.clone(), p.Alert, p.Cause, events.ChangeReminder)
		case len(routed.added) > 0:
			c.publish(p.clone(), p.Alert, p.Cause, events.ChangeRoute)
		case len(routed.all) < len(p.Notified):
			// Forget a sink that was removed, so that it is told again if it comes back.
			p = p.clone()
			p.Notified = routed.all
			c.write(storedState{Problem: p})
		}
	}
}
