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
	if p.Outage {
		routed.silenceID = c.outageSilence(p, e)
	} else {
		routed.silenceID = c.matchingSilence(e)
	}
	if routed.silenceID == "" {
		c.routeWholeAlert(&routed, p, e)
		c.routeListedTasks(&routed, p, e)
	}

	if len(routed.all) == 0 {
		routed.all = nil
	}
	return routed
}

// routeWholeAlert adds the sinks that the routes choose for the alert itself.
func (c *Core) routeWholeAlert(routed *routing, p *problem, e *events.Event) {
	if p.Outage {
		c.routeNodes(routed, p, e)
		return
	}
	for _, sink := range c.routedSinks(e) {
		routed.add(sink, allTasks)
	}
}

// routeListedTasks routes the alert again for each task that it lists. That is how a
// team hears that a lost node took its task down.
func (c *Core) routeListedTasks(routed *routing, p *problem, e *events.Event) {
	if len(p.Alert.Tasks) == 0 {
		return
	}
	indexByID := map[string]int{}
	for i, task := range p.Alert.Tasks {
		indexByID[task.ID] = i
	}

	for _, s := range sortedValues(c.symptomsByProblem[p.Key]) {
		// A task that failed on a suspect node has an alert of its own already.
		hasOwnAlert := p.isAboutNodes() && !s.ReplacesTaskAlert
		if s.Task == nil || hasOwnAlert {
			continue
		}
		taskIndex, isListed := indexByID[s.Task.ID]
		if !isListed {
			continue
		}
		for _, sink := range c.sinksOfTask(p, e, s) {
			routed.add(sink, taskIndex)
		}
	}
}

// sinksOfTask returns the sinks for a problem's alert event if it were about a symptom's task
// alone. There are none if a silence covers the task.
func (c *Core) sinksOfTask(p *problem, e *events.Event, s *symptom) []string {
	part := new(*e)
	if p.Outage {
		part = aboutNode(e, s.Cause.Node, s.Cause.Code)
	}
	part.Data.Namespace = s.Namespace
	part.Data.Task = s.Task

	if c.matchingSilence(part) != "" {
		return nil
	}
	return c.routedSinks(part)
}

// routedSinks returns the sinks that the routes choose for an alert event, each once.
func (c *Core) routedSinks(e *events.Event) []string {
	var sinks []string
	for _, choice := range c.cfg.Rules.Route(c.ruleInput(e)) {
		sinks = append(sinks, choice.Sinks...)
	}
	slices.Sort(sinks)
	return slices.Compact(sinks)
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

		p = c.withListForRoutes(p)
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
