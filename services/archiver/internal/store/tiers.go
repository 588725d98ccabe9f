package store

import (
	"time"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// An event's tier is its partition of the table event_log, and decides how long it
// is kept. An event starts in one of these two. There is a third, "lasting", to
// which pruning moves a task's last log lines.
const (
	// tierRoutine is most events. It has a partition for each day, which is dropped whole.
	tierRoutine = "routine"
	// tierTrouble is the events that explain failures. They are kept as long as pods are.
	tierTrouble = "trouble"
)

func tierOf(eventType events.Type) string {
	switch eventType.Kind() {
	case events.KindAlert, events.KindLog:
		return tierTrouble
	case events.KindNode, events.KindWatcher:
		// These are few, and even the ordinary ones help to explain trouble.
		return tierTrouble
	}
	switch eventType.Verb() {
	case "failed", "restarted", "interrupted", "stuck", "unschedulable", "warning", "unavailable":
		return tierTrouble
	}
	return tierRoutine
}

// addDayPartitions creates the partitions that routine events at these times need.
const addDayPartitions = `SELECT taskwire.add_event_days($1::timestamptz[])`

// dayRows returns one time from each UTC day on which there is a routine event.
func dayRows(entries []*Entry) []row {
	dayOf := func(e *Entry) time.Time {
		if tierOf(e.event.Type) != tierRoutine {
			return time.Time{}
		}
		return e.event.Time.UTC().Truncate(day)
	}
	return rowsByKey(entries, dayOf, func(h history) row {
		return row{storable.Time(h.latest().event.Time)}
	})
}
