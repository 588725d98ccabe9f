package check

import (
	"fmt"
	"go/build"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func at(second int) time.Time { return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC) }

func message(subject, id, data string) Message {
	body := fmt.Sprintf(`{"id": %q, "type": "taskwire.%s", "data": {%s}}`, id, subject, data)
	return Read(0, at(0), "taskwire.c.ns."+subject, func(string) string { return "" }, []byte(body))
}

// Places in the sound run's stream.
const podRunning, podFailed, podDeleted, taskFailed, alertOpened = 1, 2, 3, 6, 8

// sound is a faultless run: a bare pod is created at second 0, runs at 10, fails
// at 20 and is deleted at 30.
func sound() *Evidence {
	e := &Evidence{
		Archive: Archive{Rows: map[Key]Row{}, Events: map[string]int{"alert": 1}},
		Calls:   []Call{{at(21), "alert", "alert"}},
	}
	states := []string{"pending", "running", "failed", "failed"}
	for _, kind := range []string{"pod", "task"} {
		o := &Object{Key: Key{kind, "u"}, Name: "p", Task: "u"}
		for i, verb := range []string{"created", "running", "failed", "deleted"} {
			o.Changes = append(o.Changes, Change{Verb: verb, Write: Write{Span: Span{at(10 * i), at(10 * i)}, Resource: "pods"}})
			data := fmt.Sprintf(`"revision": %d, %q: {"uid": "u", "id": "u", "state": %q}`, i+1, kind, states[i])
			e.Stream = append(e.Stream, message(kind+"."+verb, kind+verb, data))
			e.Archive.Events[kind+verb] = 1
		}
		e.Ledger.Objects = append(e.Ledger.Objects, o)
		e.Archive.Rows[o.Key] = Row{State: "failed", Task: "u", Deleted: true}
	}
	e.Stream = append(e.Stream, message("alert.opened", "alert", `"revision": 1, "alert": {"id": "a"}, "task": {"id": "u"}`))
	return e
}

func (e *Evidence) drop(i int) { e.Stream = slices.Delete(e.Stream, i, i+1) }

// publish adds an event that is archived, and delivered if it is an alert.
func (e *Evidence) publish(subject, id, data string) {
	e.Stream, e.Archive.Events[id] = append(e.Stream, message(subject, id, data)), 1
	if strings.HasPrefix(subject, "alert.") {
		e.Calls = append(e.Calls, Call{at(40), id, id})
	}
}

// gap reports one, for a time in which the API server was indeed restarted.
func (e *Evidence) gap(resource string, from, to int) {
	e.publish("watcher.gap", "gap", fmt.Sprintf(`"watcher": {"gap": {"resource": %q, "from": %q, "to": %q}}`,
		resource, at(from).Format(time.RFC3339), at(to).Format(time.RFC3339)))
	e.HistoryLost = []Span{{at(from), at(to)}}
}

// vanish has the pod's failure go unseen, so that it is deleted in state unknown.
func (e *Evidence) vanish() {
	e.drop(alertOpened)
	e.Calls = nil
	for _, i := range []int{taskFailed, podFailed} {
		e.drop(i)
		key, subject := e.Stream[i].Event.about()
		subject.State, e.Archive.Rows[key] = "unknown", Row{State: "unknown", Task: "u", Deleted: true}
	}
}

func (e *Evidence) terms(terms ...string) {
	for i, term := range terms {
		e.Stream[i].Role, e.Stream[i].Term = "watcher", term
	}
}

func TestDoctoredRuns(t *testing.T) {
	const pod = `"pod": {"uid": "u", "state": "failed"}`
	repeat := func(e *Evidence) { e.Calls = append(e.Calls, Call{at(50), "alert", "alert"}) }
	for name, c := range map[string]struct {
		doctor func(*Evidence)
		want   []Class
	}{
		"sound":  {func(*Evidence) {}, nil},
		"a loss": {func(e *Evidence) { e.drop(podRunning) }, []Class{Lost}},
		"a lost deletion": {
			func(e *Evidence) { e.drop(podDeleted) }, []Class{Lost, WrongEnd}},
		"a repeat": {
			func(e *Evidence) { e.Stream = append(e.Stream, e.Stream[podFailed]) }, []Class{Twice}},
		"a repeat under a new id": {
			func(e *Evidence) { e.publish("pod.failed", "new", `"revision": 5, `+pod) }, []Class{Twice}},
		"a swap": {
			func(e *Evidence) { slices.Reverse(e.Stream[podRunning:podDeleted]) }, []Class{OutOfOrder}},
		"a swap with rising revisions": {func(e *Evidence) {
			slices.Reverse(e.Stream[podRunning:podDeleted])
			e.Stream[podRunning].Event.Data.Revision, e.Stream[podFailed].Event.Data.Revision = 2, 3
		}, []Class{OutOfOrder}},
		"an update": {
			func(e *Evidence) { e.publish("pod.updated", "new", `"revision": 5, `+pod) }, nil},
		"a stale update": {
			func(e *Evidence) { e.publish("pod.updated", "new", `"revision": 4, `+pod) }, []Class{OutOfOrder}},
		"a second outcome": {
			func(e *Evidence) { e.publish("pod.stopped", "new", `"revision": 5, `+pod) }, []Class{Invented}},
		"a pod that never was": {
			func(e *Evidence) { e.publish("pod.created", "new", `"pod": {"uid": "x"}`) }, []Class{Invented}},
		"an event with no id": {
			func(e *Evidence) { e.publish("pod.updated", "", pod) }, []Class{Invented}},
		"a successor":      {func(e *Evidence) { e.terms("a", "a", "b", "b") }, nil},
		"a deposed leader": {func(e *Evidence) { e.terms("a", "b", "a", "b") }, []Class{Deposed}},

		"a loss in a gap": {
			func(e *Evidence) { e.drop(podRunning); e.gap("pods", 5, 15) }, nil},
		"a loss before a gap": {
			func(e *Evidence) { e.drop(podRunning); e.gap("pods", 11, 15) }, []Class{Lost}},
		"a loss in another watch's gap": {
			func(e *Evidence) { e.drop(podRunning); e.gap("jobs", 5, 15) }, []Class{Lost}},
		"a loss in a gap with no cause": {
			func(e *Evidence) { e.drop(podRunning); e.gap("pods", 5, 15); e.HistoryLost = nil }, []Class{Lost}},
		"a loss in a gap, with no excuses": {
			func(e *Evidence) { e.drop(podRunning); e.gap("pods", 5, 15); e.NoExcuses = true }, []Class{Lost}},
		"a deletion that a gap hides for good": {
			func(e *Evidence) { e.drop(podDeleted); e.gap("pods", 25, 35) }, []Class{WrongEnd}},
		"unknown after a gap": {
			func(e *Evidence) { e.vanish(); e.gap("pods", 15, 35) }, nil},
		"unknown with no gap": {(*Evidence).vanish, []Class{Lost, WrongEnd, WrongRecord}},

		"a missing row": {
			func(e *Evidence) { delete(e.Archive.Rows, Key{"pod", "u"}) }, []Class{WrongRecord}},
		"a stale row": {
			func(e *Evidence) { e.Archive.Rows[Key{"task", "u"}] = Row{State: "running", Task: "u"} }, []Class{WrongRecord}},
		"an event archived twice": {
			func(e *Evidence) { e.Archive.Events["podfailed"] = 2 }, []Class{WrongRecord}},

		"no alert": {
			func(e *Evidence) { e.drop(alertOpened); e.Calls = nil }, []Class{WrongAlert}},
		"a second alert": {
			func(e *Evidence) { e.publish("alert.opened", "new", `"alert": {"id": "b"}, "task": {"id": "u"}`) }, []Class{WrongAlert}},
		"an alert of a pod that is not terminating": {
			func(e *Evidence) {
				e.publish("alert.opened", "new", `"alert": {"id": "b", "rule": "terminating"}, "task": {"id": "u"}`)
			}, []Class{WrongAlert}},
		"an alert about no task": {
			func(e *Evidence) { e.publish("alert.opened", "new", `"alert": {"id": "b"}`) }, nil},
		"no call": {func(e *Evidence) { e.Calls = nil }, []Class{Undelivered}},
		"a call under a new id": {
			func(e *Evidence) { e.Calls = append(e.Calls, Call{at(50), "new", "new"}) }, []Class{WrongAlert}},
		"a repeated call": {repeat, []Class{Repeated}},
		"a call repeated after a crash": {
			func(e *Evidence) { repeat(e); e.Interruptions = []Span{{at(22), at(23)}} }, nil},
		"a call repeated after a much later crash": {
			func(e *Evidence) { repeat(e); e.Interruptions = []Span{{at(40), at(41)}} }, []Class{Repeated}},
	} {
		t.Run(name, func(t *testing.T) {
			e := sound()
			c.doctor(e)
			for i := range e.Stream {
				e.Stream[i].Seq = uint64(i + 1)
			}
			v := Judge(*e)
			if got := slices.Sorted(maps.Keys(v.Problems)); !slices.Equal(got, c.want) {
				t.Errorf("want %q, got:\n%s", c.want, v.Describe(5))
			}
		})
	}
}

func TestAHoleInTheCopyIsNoPass(t *testing.T) {
	e := sound()
	for i := range e.Stream {
		e.Stream[i].Seq = uint64(i + 2)
	}
	if v := Judge(*e); len(v.Problems[Blind]) != 1 {
		t.Errorf("want one hole, got:\n%s", v.Describe(5))
	}
}

func TestOwesNothingToTheProduct(t *testing.T) {
	for _, dir := range []string{".", "../workload"} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if strings.Contains(path, "taskwire") && !strings.HasSuffix(path, "/test/chaos/check") {
				t.Errorf("package %s imports %s", pkg.Name, path)
			}
		}
	}
}
