package check

// This file builds the evidence of a correct run, and has the helpers with which tests alter it.

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// These are indexes into the stream of correctRun.
const (
	podRunning  = 1
	podFailed   = 2
	podDeleted  = 3
	taskFailed  = 6
	alertOpened = 8
)

// at returns the time a number of seconds into the run.
func at(second int) time.Time { return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC) }

// newMessage makes an event of a type such as "pod.failed". The fields are the JSON members of its data.
func newMessage(eventType, id, fields string) Message {
	body := fmt.Sprintf(`{"id": %q, "type": "taskwire.%s", "data": {%s}}`, id, eventType, fields)
	noHeaders := func(string) string { return "" }
	return ParseMessage(0, at(0), "taskwire.c.ns."+eventType, noHeaders, []byte(body))
}

// correctRun returns the evidence of a run with no problems. A bare pod with the UID "u" is created at second 0, runs
// at 10, fails at 20 and is deleted at 30. The stream has the pod's four events, then its task's four, and then an
// alert, which reaches the webhook at second 21.
func correctRun() *Evidence {
	e := &Evidence{
		Archive: Archive{Rows: map[Key]Row{}, Events: map[string]int{"alert": 1}},
		Calls:   []Call{{At: at(21), ID: "alert", HeaderID: "alert"}},
	}
	steps := []struct{ verb, state string }{
		{"created", "pending"},
		{"running", "running"},
		{"failed", "failed"},
		{"deleted", "failed"},
	}
	for _, kind := range []string{"pod", "task"} {
		o := &Object{Key: Key{kind, "u"}, Name: "p", Task: "u"}
		for i, step := range steps {
			write := Write{Span: Span{at(10 * i), at(10 * i)}, Resource: "pods"}
			o.Changes = append(o.Changes, Change{Verb: step.verb, Write: write})

			id := kind + step.verb
			const format = `"revision": %d, "task": {"id": "u", "state": %q}, "pod": {"uid": "u", "state": %[2]q}`
			fields := fmt.Sprintf(format, i+1, step.state)
			e.Stream = append(e.Stream, newMessage(kind+"."+step.verb, id, fields))
			e.Archive.Events[id] = 1
		}
		e.Ledger.Objects = append(e.Ledger.Objects, o)
		e.Archive.Rows[o.Key] = Row{State: "failed", Task: "u", Deleted: true}
	}
	const alert = `"revision": 1, "alert": {"id": "a", "severity": "critical"}, "task": {"id": "u"}`
	e.Stream = append(e.Stream, newMessage("alert.opened", "alert", alert))
	return e
}

// numberFrom gives the messages consecutive sequences.
func (e *Evidence) numberFrom(firstSeq uint64) {
	for i := range e.Stream {
		e.Stream[i].Seq = firstSeq + uint64(i)
	}
}

// drop removes a message from the stream.
func (e *Evidence) drop(index int) { e.Stream = slices.Delete(e.Stream, index, index+1) }

// publish adds an event to the stream and the archive. An alert event also reaches the webhook.
func (e *Evidence) publish(eventType, id, fields string) {
	e.Stream = append(e.Stream, newMessage(eventType, id, fields))
	e.Archive.Events[id] = 1
	if strings.HasPrefix(eventType, "alert.") {
		e.callWebhook(40, id)
	}
}

func (e *Evidence) callWebhook(second int, id string) {
	e.Calls = append(e.Calls, Call{At: at(second), ID: id, HeaderID: id})
}

// reportGap publishes a gap between two seconds, and records that the API server really lost its history then.
func (e *Evidence) reportGap(resource string, from, to int) {
	fields := fmt.Sprintf(`"watcher": {"gap": {"resource": %q, "from": %q, "to": %q}}`,
		resource, at(from).Format(time.RFC3339), at(to).Format(time.RFC3339))
	e.publish("watcher.gap", "gap", fields)
	e.HistoryLost = []Span{{at(from), at(to)}}
}

// missFailure makes the watcher miss the pod's failure. There is then no alert, and the pod and its task are deleted
// in the state "unknown".
func (e *Evidence) missFailure() {
	e.drop(alertOpened)
	e.Calls = nil
	for _, index := range []int{taskFailed, podFailed} {
		e.drop(index)
		// The `deleted` event has moved up to this index.
		key, deleted := e.Stream[index].Event.object()
		deleted.State = "unknown"
		e.Archive.Rows[key] = Row{State: "unknown", Task: "u", Deleted: true}
	}
}

// setTerms says in which watcher's term each of the first messages was written.
func (e *Evidence) setTerms(terms ...string) {
	for i, term := range terms {
		e.Stream[i].Role = "watcher"
		e.Stream[i].Term = term
	}
}
