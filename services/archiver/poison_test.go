package archiver_test

// This file tests messages that cannot be stored as they are. None of them may stop the archiver.

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestPoisonMessagesAreSetAsideAndTheRestOfTheBatchIsStored(t *testing.T) {
	const subject = "taskwire.prod.ml.pod.running"
	h := newHarness(t)
	bad := podEvent("train", "bad", events.StateRunning)
	h.publishPods("train", 0, 2)

	// Messages 3 to 6 are not valid events. The last of them lacks its pod.
	h.publishRaw(subject, "not\x00JSON\xff")
	h.publishRaw(subject, "")
	h.publishRaw(subject, strings.Repeat("x", 900<<10))
	h.publish(newEvent(events.PodRunning, events.Data{}))
	h.publishPods("train", 2, 4)

	// Messages 9 and 11 are valid events, but each has a number that is too large for Postgres.
	h.publishEdited(bad, `"revision"`, `"huge":1e999999,"revision"`)
	h.publishPods("train", 4, 5)
	h.publishEdited(bad, `"containers"`, `"rank":99999999999,"containers"`)
	h.publishPods("train", 5, 6)
	r := h.start()
	h.awaitArchived()

	h.wantRows(selectTotals, "6|6|6")
	h.wantRows(`
		SELECT stream_seq, split_part(reason, ':', 1)
		FROM taskwire.set_aside
		WHERE subject = '`+subject+`'
		ORDER BY 1`,
		"3|malformed event",
		"4|malformed event",
		"5|malformed event",
		"6|malformed event",
		"9|refused by Postgres",
		"11|refused by Postgres",
	)
	// A body is kept byte for byte, but only up to 64 KiB.
	h.wantRows(`
		SELECT size, length(body), encode(substr(body, 1, 9), 'escape')
		FROM taskwire.set_aside
		WHERE stream_seq < 6
		ORDER BY stream_seq`,
		`9|9|not\000JSON\377`,
		"0|0|",
		"921600|65536|xxxxxxxxx",
	)
	r.awaitMetric("set_aside_total", 6)
	r.awaitMetric("events_written_total", 6)
}

func TestTextThatPostgresWouldRefuseIsCleanedAndStored(t *testing.T) {
	h := newHarness(t)
	cases := []struct{ name, json, want string }{
		{"NUL", `a\u0000b`, "a\uFFFDb"},
		{"backslash before u0000", `a\\u0000b`, `a\u0000b`},
		{"backslash before NUL", `a\\\u0000b`, "a\\\uFFFDb"},
		{"lone high surrogate", `a\ud83db`, "a\uFFFDb"},
		{"lone low surrogate", `a\uDE00b`, "a\uFFFDb"},
		{"surrogate pair", `a\ud83d\ude00b`, "a\U0001F600b"},
		{"invalid UTF-8", "a\xffb", "a\uFFFDb"},
		{"spacing and escapes", ` a\n\u001b[0m<b> `, " a\n\x1b[0m<b> "},
		{"array syntax", `{\"a\",NULL}`, `{"a",NULL}`},
		{"huge", strings.Repeat("é", 100<<10), strings.Repeat("é", 16382) + "…"},
	}
	// Each case is a pod. Its text goes in the node's name, in the cause's summary, and in a key of an unknown field.
	const placeholder = "TEXT"
	for _, tc := range cases {
		e := podEventOnNode("train", tc.name, placeholder, events.StateFailed)
		e.Data.Cause = &events.Cause{Code: events.CauseExitCode, Summary: placeholder}
		h.publishEdited(e,
			placeholder, tc.json,
			`"revision"`, `"extra":[{"`+tc.json+`":1}],"revision"`,
		)
	}
	h.start()
	h.awaitArchived()

	h.wantRows(`SELECT reason FROM taskwire.set_aside`) // There must be no row.
	for _, tc := range cases {
		whereName := ` WHERE name = '` + tc.name + `'`
		h.wantRows(`SELECT cause_summary FROM taskwire.pods`+whereName, tc.want)
		h.wantRows(`SELECT jsonb_object_keys(data->'extra'->0) FROM taskwire.events`+whereName, tc.want)
	}
}

func TestKeysTooLongForAnIndexStayDistinct(t *testing.T) {
	h := newHarness(t)
	// The text is random, because Postgres would compress repeated text until it fitted in an index entry.
	var long string
	for len(long) < 5000 {
		long += rand.Text()
	}
	for _, key := range []string{long + "a", long + "b", "nul\x00"} {
		pod := podEvent(key, key, events.StateRunning)
		pod.ID = key
		pod.Data.Task.User = key
		node := newEvent(events.NodeAdded, events.Data{Node: &events.Node{UID: key, Name: key}})
		// The namespace and the cluster are replaced only in the JSON, so that the NATS subjects stay short.
		h.publishEdited(pod, `"ml"`, `"`+long+`"`)
		h.publishEdited(node, `"prod"`, `"`+long+`"`)
	}
	r := h.start()
	h.awaitArchived()
	h.wantRows(selectTotals, "6|3|3")
	h.wantRows(`SELECT count(*) FROM taskwire.nodes`, "3")

	// A task is found both by its original id and by the shortened id under which it is stored.
	task := r.task(long + "a")
	if len(task.Pods) != 1 {
		t.Errorf("the task has %d pods", len(task.Pods))
	}
	if found := r.task(task.ID); found.ID != task.ID {
		t.Errorf("the stored id %q finds %q", task.ID, found.ID)
	}
}
