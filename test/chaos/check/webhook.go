package check

import (
	"slices"
	"time"
)

// ackWithin is how soon after a send an undisturbed notifier must have recorded it. A fault that begins later than
// that is no reason to send the event again.
const ackWithin = 5 * time.Second

// Call is a request that the webhook accepted, whether or not the answer reached the notifier.
type Call struct {
	At time.Time
	// ID is the event's id in the body, and HeaderID is the value of the Webhook-Id header.
	ID, HeaderID string
}

// checkWebhook checks that the webhook got every alert event on the stream, and nothing else.
func (r *Report) checkWebhook(e Evidence) {
	lastSent := r.checkCalls(e)

	onStream := map[string]bool{}
	for _, m := range e.Stream {
		if !m.HasKind("alert") {
			continue
		}
		onStream[m.Event.ID] = true
		if _, sent := lastSent[m.Event.ID]; sent {
			r.Delivered++
		} else {
			r.add(Undelivered, "%s at sequence %d (%s)", m.Event.Type, m.Seq, timeOfDay(m.Stored))
		}
	}

	// This also finds an event that was sent again under a new id.
	for id, sentAt := range lastSent {
		if !onStream[id] {
			r.add(WrongAlert, "event %s was sent at %s, and is not on the stream", id, timeOfDay(sentAt))
		}
	}
}

// checkCalls checks that each call's header matches its body, and that a fault explains each repeat. It returns the
// time of the last call with each event id.
func (r *Report) checkCalls(e Evidence) map[string]time.Time {
	lastSent := map[string]time.Time{}
	for _, call := range e.Calls {
		if call.HeaderID != call.ID {
			r.add(WrongAlert, "event %s was sent with Webhook-Id %q", call.ID, call.HeaderID)
		}
		if sentAt, isRepeat := lastSent[call.ID]; isRepeat {
			r.Repeats++
			// Only a fault in this span can have kept the notifier from recording the earlier send.
			unrecorded := Span{sentAt, sentAt.Add(min(ackWithin, call.At.Sub(sentAt)))}
			if !slices.ContainsFunc(e.NotifierInterrupted, unrecorded.Overlaps) {
				r.add(Repeated, "event %s was sent at %s and at %s", call.ID, timeOfDay(sentAt), timeOfDay(call.At))
			}
		}
		lastSent[call.ID] = call.At
	}
	return lastSent
}
