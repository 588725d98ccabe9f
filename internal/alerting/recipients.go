package alerting

import (
	"maps"
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// recipients maps a sink's name to the part of an alert that it is told of: some
// indexes into Alert.Tasks and perhaps someNodes, or the single value allTasks.
//
// For example, when a node is lost under the tasks of two teams, the operators'
// sink may have [allTasks], and each team's sink the indexes of its own tasks.
type recipients map[string][]int

// These task indexes stand for something else. They are stored.
const (
	// allTasks is the whole alert.
	allTasks = -1
	// someNodes is an outage without its tasks, for a sink that only some of its nodes are routed to.
	someNodes = -2
)

// add lets a sink hear of one task, or of allTasks. It reports whether that is new.
func (r recipients) add(sink string, taskIndex int) bool {
	indexes := r[sink]
	if slices.Contains(indexes, taskIndex) || slices.Contains(indexes, allTasks) {
		return false
	}

	if taskIndex == allTasks {
		r[sink] = []int{allTasks}
	} else {
		// The slice is shared with the stored problem, which must not change.
		r[sink] = append(slices.Clone(indexes), taskIndex)
	}
	return true
}

// writeTo replaces the Sinks of an alert, and of the tasks that it lists.
func (r recipients) writeTo(alert *events.Alert) {
	alert.Sinks = nil
	alert.NodeSinks = nil
	alert.Tasks = slices.Clone(alert.Tasks)
	for i := range alert.Tasks {
		alert.Tasks[i].Sinks = nil
	}

	for _, sink := range slices.Sorted(maps.Keys(r)) {
		for _, taskIndex := range r[sink] {
			switch taskIndex {
			case allTasks:
				alert.Sinks = append(alert.Sinks, sink)
			case someNodes:
				alert.NodeSinks = append(alert.NodeSinks, sink)
			default:
				task := &alert.Tasks[taskIndex]
				task.Sinks = append(task.Sinks, sink)
			}
		}
	}
}

// setRecipients is called just before an alert event is written. It brings
// p.Notified up to date, and writes into p.Alert which sinks get this event.
func (c *Core) setRecipients(p *problem) {
	var added map[string]bool
	stored := c.problems[p.Key]
	switch {
	case stored != nil && stored.failedWhileSilenced():
		p.Alert.Silence = stored.Alert.Silence
	case p.Alert.Resolution == "":
		// A resolution is not routed. It goes to the sinks that were told of the alert.
		routed := c.route(p)
		p.Notified = routed.all
		p.Alert.Silence = routed.silenceID
		added = routed.added
	}

	chosen := recipients{}
	for sink, taskIndexes := range p.Notified {
		if c.shouldSend(p, sink, added[sink]) {
			chosen[sink] = taskIndexes
		}
	}
	chosen.writeTo(p.Alert)
}

// shouldSend reports whether one of the problem's notified sinks gets the event
// that is about to be written. justAdded says that the alert, or one of its tasks,
// is new to the sink.
func (c *Core) shouldSend(p *problem, sinkName string, justAdded bool) bool {
	sink := c.cfg.Rules.Sink(sinkName)
	if sink == nil {
		// The webhook that needs no rules file gets every event. Any other sink was removed.
		return sinkName == rules.WebhookSink
	}
	if justAdded {
		return true
	}

	alert := p.Alert
	if alert.Resolution == events.ResolutionExpired {
		// An expiry is no news to people, but a pager must still close its incident.
		return !sink.HumanReadable()
	}
	if alert.Resolution != "" {
		return true
	}
	if alert.Silence != "" || alert.Change == events.ChangeRoute {
		return false
	}

	// A team's sink does not care that the alert has spread to other teams' tasks.
	taskIndexes := p.Notified[sinkName]
	onlyForTasks := slices.Min(taskIndexes) >= 0
	if alert.Change == events.ChangeSpread && onlyForTasks {
		return c.anyGotWorse(p, taskIndexes)
	}
	// Even a pager must learn how large an outage is. That stops growing within minutes.
	if alert.NodeCount > c.publishedNodeCount(p) {
		return true
	}

	// When many alerts come at once, a pager's few calls a minute are better spent on new ones.
	if sink.SkipsMinorUpdates() {
		return !isMinor(alert.Change) && alert.Change != events.ChangeSpread
	}
	if sink.HumanReadable() {
		return !isMinor(alert.Change)
	}
	return true
}

// publishedNodeCount returns the NodeCount of the alert's last event, if it has had one.
func (c *Core) publishedNodeCount(p *problem) int {
	if stored := c.problems[p.Key]; stored != nil && stored.Alert != nil {
		return stored.Alert.NodeCount
	}
	return 0
}

// anyGotWorse reports whether, since the alert's last event, one of some listed tasks has
// failed or has come to stand for more unlisted ones.
func (c *Core) anyGotWorse(p *problem, taskIndexes []int) bool {
	tasksBefore := c.problems[p.Key].Alert.Tasks
	for _, i := range taskIndexes {
		var before events.AlertTask
		if i < len(tasksBefore) {
			before = tasksBefore[i]
		}
		task := p.Alert.Tasks[i]
		if task.Failed && !before.Failed || task.UnlistedTasks > before.UnlistedTasks {
			return true
		}
	}
	return false
}
