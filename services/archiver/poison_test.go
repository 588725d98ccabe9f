package archiver_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestPoisonIsSetAsideAndItsBatchMatesAreStored(t *testing.T) {
	r := newRig(t)
	const subject = "taskwire.prod.ml.pod.running"
	bad := podEvent("train", "bad", events.StateRunning)
	r.publishPods("train", 0, 2)
	r.publishRaw(subject, "not\x00JSON\xff")
	r.publishRaw(subject, "")
	r.publishRaw(subject, strings.Repeat("x", 900<<10))
	r.publish(event(events.PodRunning, events.Data{}))
	r.publishPods("train", 2, 4)
	r.publishEdited(bad, `"revision"`, `"huge":1e999999,"revision"`)
	r.publishPods("train", 4, 5)
	r.publishEdited(bad, `"containers"`, `"rank":99999999999,"containers"`)
	r.publishPods("train", 5, 6)
	a := r.start()
	r.settle()

	r.want(totals, "6|6|6")
	r.want(`SELECT stream_seq, split_part(reason, ':', 1) FROM taskwire.set_aside WHERE subject = '`+subject+`' ORDER BY 1`,
		"3|malformed event", "4|malformed event", "5|malformed event", "6|malformed event", "9|refused by Postgres", "11|refused by Postgres")
	r.want(`SELECT size, length(body), encode(substr(body, 1, 9), 'escape') FROM taskwire.set_aside WHERE stream_seq < 6 ORDER BY stream_seq`,
		`9|9|not\000JSON\377`, "0|0|", "921600|65536|xxxxxxxxx")
	a.awaitMetric("set_aside_total", 6)
	a.awaitMetric("events_written_total", 6)
}

func TestTextThatPostgresWouldRefuseIsCleanedAndStored(t *testing.T) {
	r := newRig(t)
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
	for _, tc := range cases {
		e := podEvent("train", tc.name, events.StateFailed)
		e.Data.Pod.Node, e.Data.Cause = "TEXT", &events.Cause{Code: events.CauseExitCode, Summary: "TEXT"}
		r.publishEdited(e, "TEXT", tc.json, `"revision"`, `"extra":[{"`+tc.json+`":1}],"revision"`)
	}
	r.start()
	r.settle()
	r.want(`SELECT reason FROM taskwire.set_aside`)
	for _, tc := range cases {
		r.want(`SELECT cause_summary FROM taskwire.pods WHERE name = '`+tc.name+`'`, tc.want)
		r.want(`SELECT jsonb_object_keys(data->'extra'->0) FROM taskwire.events WHERE name = '`+tc.name+`'`, tc.want)
	}
}

func TestKeysTooLongForAnIndexStayDistinct(t *testing.T) {
	r := newRig(t)
	var long string // Random, because Postgres compresses index entries.
	for len(long) < 5000 {
		long += rand.Text()
	}
	for _, key := range []string{long + "a", long + "b", "nul\x00"} {
		pod := podEvent(key, key, events.StateRunning)
		pod.ID, pod.Data.Task.User = key, key
		r.publishEdited(pod, `"ml"`, `"`+long+`"`)
		r.publishEdited(event(events.NodeAdded, events.Data{Node: &events.Node{UID: key, Name: key}}), `"prod"`, `"`+long+`"`)
	}
	a := r.start()
	r.settle()
	r.want(totals, "6|3|3")
	r.want(`SELECT count(*) FROM taskwire.nodes`, "3")

	task, err := a.client.Task(t.Context(), long+"a")
	must(t, err)
	listed, err := a.client.Task(t.Context(), task.ID)
	must(t, err)
	if len(task.Pods) != 1 || listed.ID != task.ID {
		t.Errorf("the task has %d pods, and its stored id finds %q", len(task.Pods), listed.ID)
	}
}
