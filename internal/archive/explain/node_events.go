package explain

import (
	"slices"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// withoutOutdated takes the events of one node in the order of their publication, and leaves out those that do not
// give its state at their own time.
//
// A change of readiness is dated when it happened, but is published only once it has lasted. An event from in between
// is dated after the change, and still has the old readiness. The archiver's queries leave out the same events.
func withoutOutdated(published []api.Event) []api.Event {
	var kept []api.Event
	for _, event := range published {
		if event.Type == events.NodeReady || event.Type == events.NodeNotReady {
			kept = slices.DeleteFunc(kept, func(earlier api.Event) bool { return outdates(&event, &earlier) })
		}
		kept = append(kept, event)
	}
	return kept
}

// outdates reports whether a change of readiness had already happened at the time of an event that lacks it.
func outdates(change, event *api.Event) bool {
	sameMachine := change.Data.Node.UID == event.Data.Node.UID
	lacksChange := change.Data.Node.Ready != event.Data.Node.Ready
	return sameMachine && lacksChange && !event.Time.Before(change.Time)
}
