package alerting

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

var start = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// story feeds a core, and after every step checks a second one that is folded from its records.
type story struct {
	t               *testing.T
	live, refolded  *Core
	now             time.Time
	task            events.Task
	said            []string
	initial         bool
	namespace, node string
	alerts          []*events.Event
	heard           map[string][]*events.Event // by sink
}

func newStory(t *testing.T) *story { return storyWith(t, "") }

// storyWith uses a rules file.
func storyWith(t *testing.T, file string) *story {
	cfg := Defaults
	cfg.Rules = parse(t, file)
	cfg.RuleFailed = func(name string, err error) { t.Errorf("%s: %v", name, err) }
	return &story{t: t, live: New(cfg), refolded: New(cfg), now: start, namespace: "ml", node: "node-1", heard: map[string][]*events.Event{},
		task: events.Task{TaskRef: events.TaskRef{ID: "t", Kind: "Job", Name: "llm", Attempt: 1}, State: events.StateRunning}}
}

func parse(t *testing.T, file string) *rules.Set {
	set, err := rules.Parse("rules.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// fold passes records through their stored form.
func (s *story) fold(into *Core, records []record.Record) {
	for _, r := range records {
		var stored *events.Event
		memo, err := json.Marshal(r.Private)
		if r.Event != nil && err == nil {
			body, _ := json.Marshal(r.Event)
			stored = new(events.Event)
			*stored, err = events.Decode(body)
		}
		if err = errors.Join(err, into.Fold(stored, memo)); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *story) take(records []record.Record) {
	if len(records) == 0 {
		return
	}
	for _, r := range records {
		if e := r.Event; e != nil {
			a := e.Data.Alert
			s.alerts = append(s.alerts, e)
			s.said = append(s.said, strings.TrimSpace(fmt.Sprintln(e.Time.Sub(start), e.Type.Verb(), a.Severity, e.Data.Cause.Code, a.Pods, a.Resolution)))
			for _, sink := range s.live.cfg.Rules.SinkNames() {
				if view := View(e, sink); view != nil {
					s.heard[sink] = append(s.heard[sink], view)
				}
			}
		}
	}
	s.fold(s.refolded, records)
	s.check("refolded", s.refolded)
	s.check("dumped", s.restarted())
}

func (s *story) restarted() *Core {
	next := New(s.live.cfg)
	s.fold(next, s.live.Dump())
	return next
}

func (s *story) check(what string, other *Core) {
	got, want := other.state, s.live.state
	got.silences, want.silences = nil, nil // They hold programs.
	if !reflect.DeepEqual(got, want) || len(other.silences) != len(s.live.silences) || s.live.Due() != other.Due() {
		s.t.Fatalf("the %s state differs after %v\n%s", what, s.said, cmp.Diff(want.problems, got.problems)+cmp.Diff(want.symptoms, got.symptoms))
	}
}

func (s *story) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.take(s.live.Tick(s.now))
}

func (s *story) event(t events.Type, data events.Data) {
	data.Initial = s.initial
	if data.Cluster == "" {
		data.Cluster = "default"
	}
	e := events.New(fmt.Sprint(s.now, t, s.task.ID, data.Pod), t, s.now, data)
	s.take(s.live.Handle(&e, s.now))
}

func (s *story) send(t events.Type, pod *events.Pod, cause *events.Cause) {
	s.event(t, events.Data{Namespace: s.namespace, Task: new(s.task), Pod: pod, Cause: cause})
}

func (s *story) pod(name string, state events.State, cause *events.Cause) {
	s.send(events.TypeOf(events.KindPod, string(state)), &events.Pod{UID: s.task.ID + name, Name: name, State: state, Node: s.node}, cause)
}

// about turns the story to another task.
func (s *story) about(namespace string, n int) {
	s.namespace = namespace
	s.task = events.Task{TaskRef: events.TaskRef{ID: fmt.Sprint("t", n), Kind: "Job", Name: fmt.Sprint("job-", n), Attempt: 1}, State: events.StateRunning}
}

func (s *story) taskIs(state events.State, cause *events.Cause) {
	s.task.State = state
	s.send(events.TypeOf(events.KindTask, string(state)), nil, cause)
}

func (s *story) cause(code events.CauseCode) *events.Cause {
	return &events.Cause{Code: code, Summary: "Why.", At: s.now}
}

// want lets every timer run out, and compares all that was said.
func (s *story) want(lines ...string) {
	s.t.Helper()
	s.wait(48 * time.Hour)
	if got, want := strings.Join(s.said, "\n"), strings.Join(lines, "\n"); got != want {
		s.t.Errorf("said:\n%s\nwant:\n%s", got, want)
	}
	if ended := len(lines) == 0 || strings.Contains(lines[len(lines)-1], "resolved"); ended && len(s.live.problems)+len(s.live.symptoms) > 0 {
		s.t.Errorf("state is left: %v %v", s.live.problems, s.live.symptoms)
	}
}
