package store

import (
	"context"
	"slices"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// LogPage is what follows a cursor in the event log: some events of one segment, and then perhaps a notice.
type LogPage struct {
	Events []LogEvent
	// Through is the last place in the segment that the page covers, whether or not an event is there.
	Through LogCursor
	// Notice is set if the page ends its segment, and the next one starts with a notice.
	Notice *LogNotice
	// Next is where to read on from: Through, or else the start of the next segment.
	Next LogCursor
	// CaughtUp says that nothing followed Next when the page was read.
	CaughtUp bool
	// OwnBytes is the size of the events, unless they are shared with another page.
	OwnBytes int
}

// LogNotice tells followers of something that no event in the log shows.
type LogNotice struct {
	// Kind is "gap" or "repair".
	Kind   string
	Reason string
	At     time.Time
}

// LogEvent is an event, with the values that followers can filter by.
type LogEvent struct {
	Cursor LogCursor
	// JSON is an api.Event, on one line.
	JSON []byte

	cluster   string
	namespace string
	eventType string
	taskID    string
	causeCode string
}

// IsEmpty reports whether the page has nothing to tell a follower.
func (p LogPage) IsEmpty() bool { return len(p.Events) == 0 && p.Notice == nil }

// Filter returns the page with only the events after a cursor that match the query and the caller's scope. It does
// in memory what eventFilters and eventInScope do in SQL, so that many followers can share one page.
func (p LogPage) Filter(ctx context.Context, after LogCursor, q Query) LogPage {
	namespaces, limited := scopeOf(ctx)
	var kept []LogEvent
	for _, e := range p.Events {
		visible := !limited || e.isInScope(namespaces)
		if visible && e.Cursor.Seq > after.Seq && e.matches(q) {
			kept = append(kept, e)
		}
	}
	p.Events = kept
	p.OwnBytes = 0
	return p
}

func (e LogEvent) matches(q Query) bool {
	allows := func(filter, value string) bool { return q.Filters[filter] == "" || q.Filters[filter] == value }
	return allows("cluster", e.cluster) &&
		allows("namespace", e.namespace) &&
		allows("type", e.eventType) &&
		allows("task", e.taskID) &&
		allows("cause", e.causeCode)
}

func (e LogEvent) isInScope(namespaces []string) bool {
	if e.namespace != "" {
		return slices.Contains(namespaces, e.namespace)
	}
	kind := events.Type(e.eventType).Kind()
	return kind == events.KindNode || kind == events.KindWatcher
}
