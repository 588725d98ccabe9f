package normalize

import (
	"cmp"
	"iter"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

var eventKind = schema.GroupKind{Kind: "Event"}

// usefulNormalReasons are the Normal Events that explain why something failed or waits.
var usefulNormalReasons = map[string]bool{
	"Preempted":             true,
	"Preempting":            true,
	"Evict":                 true,
	"EvictedDueToPreempted": true,
	"TaintManagerEviction":  true,
	"DeadlineExceeded":      true,
	"NodeNotReady":          true,
	"RemovingNode":          true,
	"Unschedulable":         true,
	"TriggeredScaleUp":      true,
	"NotTriggerScaleUp":     true,
	"ScaleDown":             true,
	"Nominated":             true,
}

// seenEvent is how much of a Kubernetes Event has been dealt with.
type seenEvent struct {
	UID             string `json:"uid"`
	Namespace       string `json:"namespace,omitempty"`
	ResourceVersion string `json:"rv,omitempty"`
	// Count is the highest count seen. Only a higher one is a new occurrence.
	Count int `json:"count,omitempty"`
	// Held is an occurrence that is not published yet. It waits until HeldUntil for
	// the object that it is about.
	Held      *events.Event `json:"held,omitempty"`
	HeldUntil time.Time     `json:"due,omitzero"`
	// Dropped marks the record that forgets the Event.
	Dropped bool `json:"dropped,omitempty"`
}

// copyOfHeld returns the held occurrence as observed now, for the caller to complete.
func (s *seenEvent) copyOfHeld(now time.Time) *events.Event {
	event := new(*s.Held)
	event.Data.Event = new(*s.Held.Data.Event)
	event.Data.ObservedAt = now
	return event
}

// eventTracker sees to it that each occurrence of a Kubernetes Event is published once.
// Kubernetes reports a repeat by raising the count in the same object, so the tracker
// orders an Event's versions by their counts, and not by their resourceVersions.
type eventTracker struct {
	neverExpires
	step   *step
	timers *timers
	// allNormal is Config.NormalEvents.
	allNormal bool
	// givesHint reports whether an Event that occurred at a time explains anything.
	givesHint func(*events.KubeEvent, time.Time) bool

	byUID map[string]*seenEvent
}

func newEventTracker(
	step *step,
	timers *timers,
	allNormal bool,
	givesHint func(*events.KubeEvent, time.Time) bool,
) *eventTracker {
	return &eventTracker{
		step:      step,
		timers:    timers,
		allNormal: allNormal,
		givesHint: givesHint,
		byUID:     map[string]*seenEvent{},
	}
}

// get returns what has been seen of an Event, or nil.
func (e *eventTracker) get(uid string) *seenEvent { return e.byUID[uid] }

// newOccurrence returns a seenEvent that holds the occurrence which obj reports, or nil
// if that is not new or not wanted. It stores nothing: pass the result to hold or finish.
// reporterAhead is how far ahead the clock that stamped the Event is thought to be.
func (e *eventTracker) newOccurrence(obj *corev1.Event, reporterAhead time.Duration) *seenEvent {
	kubeEvent, reportedAt := readKubeEvent(obj)
	at := checkOccurrence(obj, reportedAt, reporterAhead, e.step.now)
	if !at.Equal(reportedAt) {
		kubeEvent.FirstAt = validTime(shift(kubeEvent.FirstAt, at.Sub(reportedAt)))
	}
	if kubeEvent.FirstAt.Sub(at) > clockTolerance {
		kubeEvent.FirstAt = at // The clock has been set back since.
	}
	at = cmp.Or(at, e.step.now)

	eventType := events.EventWarning
	if obj.Type != corev1.EventTypeWarning {
		eventType = events.EventNormal
		isWanted := e.allNormal || usefulNormalReasons[obj.Reason] || e.givesHint(kubeEvent, at)
		if !isWanted {
			return nil
		}
	}
	if seen := e.get(string(obj.UID)); seen != nil && kubeEvent.Count <= seen.Count {
		return nil
	}

	data := events.Data{
		// An Event about a cluster-wide object lives in "default", so go by the object.
		Namespace: cleanName(obj.InvolvedObject.Namespace),
		Event:     kubeEvent,
		Revision:  uint64(kubeEvent.Count),
	}
	e.step.stamp(&data)
	id := record.ID(e.step.cluster, kubeEvent.UID, string(eventType), strconv.Itoa(kubeEvent.Count))
	return &seenEvent{
		UID:             kubeEvent.UID,
		Namespace:       obj.Namespace,
		ResourceVersion: obj.ResourceVersion,
		Count:           kubeEvent.Count,
		Held:            new(events.New(id, eventType, at, data)),
	}
}

// hold stores a new occurrence unpublished, and sets the timer that ends its wait. The
// same record stores hints, which may be nil.
func (e *eventTracker) hold(seen *seenEvent, hints *diagnose.Hints) {
	seen.HeldUntil = e.step.now.Add(podArrivalWait)
	e.step.writePrivate(storedState{SeenEvent: seen, Hints: hints})
	e.put(seen)
}

// finish records that a held occurrence has been dealt with. The same record publishes
// event and stores hints, either of which may be nil.
func (e *eventTracker) finish(seen *seenEvent, event *events.Event, hints *diagnose.Hints) {
	finished := &seenEvent{
		UID:             seen.UID,
		Namespace:       seen.Namespace,
		ResourceVersion: seen.ResourceVersion,
		Count:           seen.Count,
	}
	e.step.write(event, storedState{SeenEvent: finished, Hints: hints})
	e.put(finished)
}

// drop forgets an Event that no longer exists.
func (e *eventTracker) drop(seen *seenEvent) {
	dropped := &seenEvent{UID: seen.UID, Dropped: true}
	e.step.writePrivate(storedState{SeenEvent: dropped})
	e.put(dropped)
}

func (e *eventTracker) put(seen *seenEvent) {
	if seen.Dropped {
		delete(e.byUID, seen.UID)
	} else {
		e.byUID[seen.UID] = seen
	}

	var origin Origin
	if seen.Held != nil {
		origin = originOf(&seen.Held.Data)
	}
	e.timers.delays.set(timerKey{timerEvent, seen.UID}, seen.HeldUntil, origin)
}

func (e *eventTracker) apply(state *storedState, _ events.Data) {
	if state.SeenEvent != nil {
		e.put(state.SeenEvent)
	}
}

func (e *eventTracker) dump() iter.Seq[record.Record] {
	return dumpEach(e.byUID, func(seen *seenEvent) record.Record {
		return privateRecord(storedState{SeenEvent: seen})
	})
}

func (e *eventTracker) known(_ objectFilter, yield func(KnownObject)) {
	for uid, seen := range e.byUID {
		yield(KnownObject{Kind: eventKind, Namespace: seen.Namespace, UID: uid, ResourceVersion: seen.ResourceVersion})
	}
}
