package normalize

import (
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// step is the handling of one input. It tells the parts what time it is and where the
// input came from, and gathers the records that they write. Core and its parts share
// one step, which begin resets.
type step struct {
	cluster string

	now    time.Time
	origin Origin
	// trigger is the resourceVersion that caused the step. It goes into the id of an
	// event that can happen more than once.
	trigger string

	records []record.Record
}

func (s *step) begin(now time.Time, origin Origin, trigger string) {
	s.now = now.UTC().Truncate(time.Millisecond)
	s.origin = origin
	s.trigger = trigger
	s.records = nil
}

// isLive reports whether the input comes from a live watch, so that it has just happened.
func (s *step) isLive() bool { return s.origin == Origin{} }

// expiry is when to forget an object that is kept for some time after its deletion.
// It is zero, which means never, if deletedAt is zero.
func (s *step) expiry(deletedAt time.Time, keptFor time.Duration) time.Time {
	if deletedAt.IsZero() {
		return time.Time{}
	}
	return s.now.Add(keptFor)
}

// transition is an event to publish about an object.
type transition struct {
	eventType events.Type
	// at is when it happened. Zero stands for the time of the step.
	at time.Time
}

// change is the new state of an object that subscribers know.
type change struct {
	// objectID and attempt go into the events' ids. Only a task has an attempt. For a pod
	// it is the number of its returns to the watched scope.
	objectID string
	attempt  int

	data        *events.Data
	private     storedState
	transitions []transition
}

// publish records a change: as one event for each transition, or as a private record
// if there is none. It stamps the change's data, and raises its revision for each event.
func (s *step) publish(c change) {
	s.stamp(c.data)
	if len(c.transitions) == 0 {
		c.private.Data = new(*c.data)
		s.writePrivate(c.private)
		return
	}

	for _, t := range c.transitions {
		c.data.Revision++
		event := events.New(s.eventID(&c, t.eventType), t.eventType, t.at, *c.data)
		s.write(&event, c.private)
	}
}

// eventID derives an event's id from what it reports. A new leader that works out the
// same event gives it the same id, so subscribers can drop the repeat.
func (s *step) eventID(c *change, eventType events.Type) string {
	attempt := strconv.Itoa(c.attempt)
	if eventType == events.TaskInterrupted {
		return record.ID(s.cluster, c.objectID, attempt, string(eventType), strconv.Itoa(c.data.Interruption.Number))
	}
	// A pod that has only gone out of sight can come back after it has been forgotten.
	mayReturn := eventType == events.PodDeleted && c.data.Pod.State == events.StateUnknown
	if !canRecur(eventType) && !mayReturn {
		return record.ID(s.cluster, c.objectID, attempt, string(eventType))
	}
	// The trigger is not enough: one resourceVersion can be behind several events,
	// its own and a timer's.
	revision := strconv.FormatUint(c.data.Revision, 10)
	return record.ID(s.cluster, c.objectID, attempt, string(eventType), s.trigger, revision)
}

// canRecur reports whether one object can have an event of this type more than once
// in one attempt.
func canRecur(eventType events.Type) bool {
	switch eventType.Verb() {
	case "created", "scheduled", "terminating", "succeeded", "failed", "stopped":
		return false
	case "deleted":
		// Any other kind of object can leave the watched scope and come back.
		return eventType != events.PodDeleted && eventType != events.TaskDeleted
	}
	return true
}

// stamp marks data as written by this step.
func (s *step) stamp(data *events.Data) {
	data.Cluster = s.cluster
	data.ObservedAt = s.now
	data.Initial = s.origin.Initial
	data.Reconstructed = s.origin.Reconstructed
}

// write adds a record. event is nil for one that subscribers do not see.
func (s *step) write(event *events.Event, state storedState) {
	s.records = append(s.records, newRecord(event, state))
}

// writePrivate adds a record that subscribers do not see.
func (s *step) writePrivate(state storedState) { s.write(nil, state) }

// writeEvent adds a record that changes no state.
func (s *step) writeEvent(event *events.Event) {
	s.records = append(s.records, record.Record{Event: event})
}
