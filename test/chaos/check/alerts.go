package check

import (
	"slices"
	"time"
)

// ackWithin is how soon after a send an undisturbed notifier must have recorded
// it. A later fault is no reason to repeat it.
const ackWithin = 5 * time.Second

// Call is a request that the webhook took, whether or not its answer got back.
type Call struct {
	At time.Time
	// ID is the body's, and HeaderID the Webhook-Id header's.
	ID, HeaderID string
}

// judgeAlerts wants one alert for each failed task, and none for another.
// Alerts about no task, such as a gap's, are only held to being delivered.
func (v *Verdict) judgeAlerts(e Evidence, histories map[Key][]Message) {
	opened, lingering := map[string]int{}, leftTerminating(e.Ledger)
	for _, m := range e.Stream {
		if m.Event != nil && m.Event.Type == "taskwire.alert.opened" && m.Event.Data.Task != nil {
			if due, ok := lingering[m.Event.Data.Task.ID]; ok && m.Stored.After(due) && m.Event.Data.Alert.Rule == "terminating" {
				continue
			}
			opened[m.Event.Data.Task.ID]++
			v.Alerts++
		}
	}
	// A failure that never reached the stream is a loss, and was judged as one.
	known := map[string]bool{}
	for _, o := range e.Ledger.Objects {
		if slices.ContainsFunc(histories[o.Key], func(m Message) bool { return m.Event.Verb() == "failed" }) {
			known[o.Task] = true
		}
	}
	for _, o := range e.Ledger.Objects {
		want := 0
		if o.has("failed") && known[o.Task] {
			want = 1
		}
		if o.Kind == "task" && opened[o.UID] != want {
			v.add(WrongAlert, "%s %s and has %d alerts, want %d", o, o.state(), opened[o.UID], want)
		}
	}
}

// leftTerminating gives, for each task with a pod that the driver left
// terminating for good, when that starts to deserve an alert of its own.
func leftTerminating(ledger Ledger) map[string]time.Time {
	due := map[string]time.Time{}
	for _, o := range ledger.Objects {
		if last := len(o.Changes) - 1; o.Kind == "pod" && last >= 0 && o.change("terminating") == last {
			at := o.Changes[last].Write.From.Add(15 * time.Minute)
			if earlier, ok := due[o.Task]; !ok || at.Before(earlier) {
				due[o.Task] = at
			}
		}
	}
	return due
}

func (v *Verdict) judgeCalls(e Evidence) {
	lastCall := map[string]time.Time{}
	for _, call := range e.Calls {
		if call.HeaderID != call.ID {
			v.add(WrongAlert, "event %s was sent with Webhook-Id %q", call.ID, call.HeaderID)
		}
		if sent, again := lastCall[call.ID]; again {
			v.Repeats++
			open := Span{sent, sent.Add(min(ackWithin, call.At.Sub(sent)))}
			if !slices.ContainsFunc(e.Interruptions, open.Overlaps) {
				v.add(Repeated, "event %s was sent at %s and at %s", call.ID, clock(sent), clock(call.At))
			}
		}
		lastCall[call.ID] = call.At
	}
	stored := map[string]bool{}
	for _, m := range e.Stream {
		if m.Event == nil || m.Event.Kind() != "alert" {
			continue
		}
		stored[m.Event.ID] = true
		if _, sent := lastCall[m.Event.ID]; sent {
			v.Sent++
		} else {
			v.add(Undelivered, "%s at sequence %d (%s)", m.Event.Type, m.Seq, clock(m.Stored))
		}
	}
	for id, at := range lastCall {
		if !stored[id] { // Which is also how a repeat under a new id shows.
			v.add(WrongAlert, "event %s was sent at %s, and is not on the stream", id, clock(at))
		}
	}
}
