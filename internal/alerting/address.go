package alerting

import (
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// audience says, for each sink, what it hears of an alert: the whole, or some
// places in the alert's list of tasks.
type audience map[string][]int

const whole = -1

// add reports whether it made a difference.
func (a audience) add(sink string, place int) bool {
	if slices.Contains(a[sink], place) || slices.Contains(a[sink], whole) {
		return false
	}
	a[sink] = choose(place == whole, []int{whole}, append(slices.Clone(a[sink]), place))
	return true
}

// route adds the sinks that the routes now choose to those that were told, which
// keep hearing so that they learn of the end. It also returns those to whom
// something is new, and the silence that holds the alert back, if any.
func (c *Core) route(p *problem) (all audience, fresh map[string]bool, silence string) {
	all, fresh = audience{}, map[string]bool{}
	for sink, places := range p.Told {
		if c.cfg.Rules.Sink(sink) != nil || sink == rules.WebhookSink && c.cfg.Webhook {
			all[sink] = places
		}
	}
	if c.cfg.Webhook && all.add(rules.WebhookSink, whole) {
		fresh[rules.WebhookSink] = true
	}
	follow := func(e *events.Event, place int) string {
		if id := c.silenced(e); id != "" {
			return id
		}
		for _, choice := range c.cfg.Rules.Route(c.input(e)) {
			for _, sink := range choice.Sinks {
				if all.add(sink, place) {
					fresh[sink] = true
				}
			}
		}
		return ""
	}
	e := p.event(events.AlertUpdated, c.now)
	if silence = follow(e, whole); silence != "" {
		return all, fresh, silence
	}
	for _, s := range sorted(c.symptoms[p.Key]) {
		if s.Task == nil || p.Node != "" && !s.Covers { // Whoever's task failed on a suspect node has an alert already.
			continue
		}
		if place := slices.IndexFunc(p.Alert.Tasks, func(t events.AlertTask) bool { return t.ID == s.Task.ID }); place >= 0 {
			e.Data.Namespace, e.Data.Task = s.Namespace, s.Task
			follow(e, place)
		}
	}
	return all, fresh, ""
}

// address writes into the alert that is about to be published whom it is for.
func (c *Core) address(p *problem) {
	alert, fresh := p.Alert, map[string]bool{}
	if old := c.problems[p.Key]; old != nil && old.Finished && old.Alert != nil && old.Alert.Silence != "" {
		alert.Silence = old.Alert.Silence // What ended under a silence stays unsaid.
	} else if alert.Resolution == "" {
		p.Told, fresh, alert.Silence = c.route(p)
		p.Told = choose(len(p.Told) > 0, p.Told, nil)
	}
	hears := maps.Clone(p.Told)
	maps.DeleteFunc(hears, func(name string, places []int) bool {
		sink := c.cfg.Rules.Sink(name)
		switch {
		case sink == nil || fresh[name]:
			return sink == nil && name != rules.WebhookSink
		case alert.Resolution != "":
			return alert.Resolution == events.ResolutionExpired && sink.HumanReadable()
		case alert.Silence != "", alert.Change == events.ChangeRoute:
			return true
		case alert.Change == events.ChangeSpread && places[0] != whole:
			return !slices.ContainsFunc(places, func(i int) bool { return c.newlyFailed(p, i) })
		}
		if sink.Type == "pagerduty" { // In a storm its few calls a minute are better spent on new alerts.
			return quiet(alert.Change) || alert.Change == events.ChangeSpread
		}
		return quiet(alert.Change) && sink.HumanReadable()
	})
	hears.mark(alert)
}

func (c *Core) newlyFailed(p *problem, place int) bool {
	before := c.problems[p.Key].Alert.Tasks
	return p.Alert.Tasks[place].Failed && (place >= len(before) || !before[place].Failed)
}

func (a audience) mark(alert *events.Alert) {
	alert.Sinks, alert.Tasks = nil, slices.Clone(alert.Tasks)
	for i := range alert.Tasks {
		alert.Tasks[i].Sinks = nil
	}
	for _, sink := range slices.Sorted(maps.Keys(a)) {
		for _, place := range a[sink] {
			if place == whole {
				alert.Sinks = append(alert.Sinks, sink)
			} else {
				alert.Tasks[place].Sinks = append(alert.Tasks[place].Sinks, sink)
			}
		}
	}
}

// View is what one sink is to be told of an alert event, or nil if nothing. A
// team's sink sees its own tasks only.
func View(e *events.Event, sink string) *events.Event {
	old := e.Data.Alert
	if slices.Contains(old.Sinks, sink) {
		return e
	}
	alert := *old
	alert.Tasks, alert.Pods, alert.Sinks = nil, 0, []string{sink}
	for _, task := range old.Tasks {
		if slices.Contains(task.Sinks, sink) {
			task.Sinks = nil
			alert.Tasks, alert.Pods = append(alert.Tasks, task), alert.Pods+task.Pods
		}
	}
	if alert.TaskCount = len(alert.Tasks); alert.TaskCount == 0 {
		return nil
	}
	alert.Title = old.Title[:max(len(old.Title)-len(TasksSuffix(old.TaskCount)), 0)] + TasksSuffix(alert.TaskCount)
	view := *e
	view.Data.Alert = &alert
	return &view
}

// OpenAlerts returns the open alerts that a sink has been told of, as it sees them.
func (c *Core) OpenAlerts(sink string) (open []*events.Event) {
	for _, p := range sorted(c.problems) {
		if p.Told[sink] != nil {
			e := p.event(events.AlertUpdated, p.SentAt)
			e.Data.Alert = new(*p.Alert)
			audience{sink: p.Told[sink]}.mark(e.Data.Alert)
			open = append(open, View(e, sink))
		}
	}
	return open
}

// SetRules puts a set of rules in force. Trouble that was found by a rule that is gone
// ends, and open alerts go to the sinks that have not heard of them. With the
// same rules as before it says nothing.
func (c *Core) SetRules(set *rules.Set, now time.Time) []record.Record {
	c.out, c.cfg.Rules, c.now = nil, set, latest(c.now, now.UTC())
	orphaned := edits{}
	c.eachSymptom(func(s *symptom) {
		if set.Rule(s.Rule) == nil {
			c.drop(s)
			c.editing(orphaned, s.Problem)
		}
	})
	for _, p := range sorted(orphaned) {
		c.conclude(p, events.ResolutionExpired)
	}
	c.reroute()
	return c.out
}

func (c *Core) reroute() {
	for _, p := range sorted(c.problems) {
		if p.Alert == nil || p.Finished && p.Alert.Silence != "" { // What ended under a silence stays unsaid.
			continue
		}
		switch all, fresh, silence := c.route(p); {
		case p.Alert.Silence != "" && silence == "":
			c.publish(p.edit(), p.Alert, p.Cause, events.ChangeReminder)
		case len(fresh) > 0:
			c.publish(p.edit(), p.Alert, p.Cause, events.ChangeRoute)
		case len(all) < len(p.Told): // Forget a sink that is gone, in case it comes back.
			p = p.edit()
			p.Told = choose(len(all) > 0, all, nil)
			c.write(nil, note{Problem: p})
		}
	}
}
