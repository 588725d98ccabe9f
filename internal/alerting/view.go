package alerting

import (
	"slices"

	"github.com/taskwire/taskwire/pkg/events"
)

// View returns an alert event as one sink should see it, or nil if the event is
// not for that sink. A sink that was chosen only for some of the tasks or nodes
// sees its own tasks alone, so that one team does not learn of another's.
func View(e *events.Event, sink string) *events.Event {
	full := e.Data.Alert
	if slices.Contains(full.Sinks, sink) {
		return e
	}

	alert := *full
	alert.Sinks = []string{sink}
	alert.NodeSinks = nil
	NarrowTasks(&alert, func(task events.AlertTask) bool { return slices.Contains(task.Sinks, sink) })
	if len(alert.Tasks) == 0 && !slices.Contains(full.NodeSinks, sink) {
		return nil
	}
	for i := range alert.Tasks {
		alert.Tasks[i].Sinks = nil
	}

	view := *e
	view.Data.Alert = &alert
	return &view
}

// OpenAlerts returns the open alerts that a sink has been told of, as it sees them.
func (c *Core) OpenAlerts(sink string) []*events.Event {
	var open []*events.Event
	for _, p := range sortedValues(c.problems) {
		taskIndexes := p.Notified[sink]
		if taskIndexes == nil {
			continue
		}

		// The alert's last event may not have been for this sink, so address a copy to it.
		e := p.alertEvent(events.AlertUpdated, p.PublishedAt)
		e.Data.Alert = new(*p.Alert)
		recipients{sink: taskIndexes}.writeTo(e.Data.Alert)
		open = append(open, View(e, sink))
	}
	return open
}
