package check

import (
	"fmt"
	"testing"
	"time"
)

// republishedRun is correctRun, followed by the test's copy of the pod's `running` event.
func republishedRun() *Evidence {
	e := correctRun()
	records := func() map[string]TaskRecords {
		return map[string]TaskRecords{"u": {Rows: map[string]string{"pods": "ended"}, Usage: Usage{GPUSeconds: 160}}}
	}
	settledAt := uint64(len(e.Stream))
	e.Stream = append(e.Stream, e.Stream[podRunning])
	e.Archive.Records = records()
	e.Republications = []Republication{
		{Tasks: []string{"u"}, SettledAt: settledAt, Copies: []uint64{settledAt + 1}, Before: records()},
	}
	return e
}

func TestTellsTheTestsCopiesFromTheProductsRepeats(t *testing.T) {
	const theCopy = alertOpened + 1
	runCasesOn(t, republishedRun, []testCase{
		{
			name:  "only the copy",
			alter: func(*Evidence) {},
		},
		{
			name:  "the same event a third time",
			alter: func(e *Evidence) { e.Stream = append(e.Stream, e.Stream[podRunning]) },
			want:  []Class{Twice},
		},
		{
			name:  "the watcher's repeat in the copy's place",
			alter: func(e *Evidence) { e.Stream[theCopy].Role = "watcher" },
			want:  []Class{IncompleteCopy, Twice},
		},
		{
			name:  "a copy that is not on the stream",
			alter: func(e *Evidence) { e.drop(theCopy) },
			want:  []Class{IncompleteCopy},
		},
		{
			name:  "a copy that was archived",
			alter: func(e *Evidence) { e.Archive.Events["podrunning"] = 2 },
			want:  []Class{WrongRecord},
		},
	})
}

func TestRequiresThatCopiesChangeNothing(t *testing.T) {
	changeAlert := func(verb string, after time.Duration) func(*Evidence) {
		return func(e *Evidence) {
			e.publish("alert."+verb, "new", `"revision": 2, "alert": {"id": "a"}, "task": {"id": "u"}`)
			e.Stream[len(e.Stream)-1].Stored = at(0).Add(after)
		}
	}
	changeRow := func(e *Evidence) { e.Archive.Records["u"].Rows["pods"] = "running" }
	changeUsage := func(e *Evidence) {
		e.Archive.Records["u"] = TaskRecords{Rows: e.Archive.Records["u"].Rows, Usage: Usage{160, 160}}
	}
	changed := []Class{ChangedByCopy}
	runCasesOn(t, republishedRun, []testCase{
		{name: "a row", alter: changeRow, want: changed},
		{name: "lost hours", alter: changeUsage, want: changed},
		{name: "an alert updated", alter: changeAlert("updated", time.Minute), want: changed},
		{name: "an alert resolved", alter: changeAlert("resolved", time.Minute), want: changed},
		{name: "an alert that expires", alter: changeAlert("resolved", time.Hour)},
		{
			name: "a row that the watcher changed",
			alter: func(e *Evidence) {
				e.publish("task.updated", "new", `"revision": 5, "task": {"id": "u", "state": "failed"}`)
				changeRow(e)
			},
		},
	})
}

func TestATaskIsSettledWhenNoEventAboutItIsDue(t *testing.T) {
	cases := []struct {
		name string
		// podUID is "u" for a bare pod.
		podUID string
		// types are those of the events between the creation of the task and its pod, and the task's deletion.
		types     []string
		isSettled bool
	}{
		{"no trouble", "p", []string{"pod.succeeded", "pod.deleted"}, true},
		{"a pod remains", "p", []string{"pod.succeeded"}, false},
		{"an alert is due", "u", []string{"pod.failed", "pod.deleted"}, false},
		{"a bare pod's alert", "u", []string{"pod.failed", "pod.deleted", "alert.opened"}, true},
		{"a Job's open alert", "p", []string{"pod.failed", "pod.deleted", "alert.opened"}, false},
		{"a Job's resolved alert", "p", []string{"pod.failed", "pod.deleted", "alert.opened", "alert.resolved"}, true},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			const format = `"task": {"id": "u"}, "pod": {"uid": %q}, "alert": {"severity": "critical"}`
			fields := fmt.Sprintf(format, c.podUID)
			stream := []Message{newMessage("task.created", "id", fields), newMessage("pod.created", "id", fields)}
			for _, eventType := range append(c.types, "task.deleted") {
				stream = append(stream, newMessage(eventType, "id", fields))
			}
			if got := len(SettledTasks(stream)) == 1; got != c.isSettled {
				t.Errorf("settled: %t, want %t", got, c.isSettled)
			}
		})
	}
}
