package replay_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func play(items []recording.Item) (all []*events.Event) {
	player := replay.New(normalize.Config{Cluster: "test"}, alerting.Defaults, func(e *events.Event) { all = append(all, e) })
	player.Play(items)
	player.Finish()
	return all
}

func TestRecordingsGiveTheirReadings(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		all := play(c.Items)
		checkReading(t, c.Want, all)
		checkContract(t, all)
		if want := c.Want.Alerts; want != nil {
			var causes []string
			for _, e := range all {
				if e.Type == events.AlertOpened {
					causes = append(causes, string(e.Data.Cause.Code))
				}
			}
			if !slices.Equal(causes, slices.Repeat([]string{want.Cause}, want.Opened)) {
				t.Errorf("alerts opened for %v, want %+v", causes, *want)
			}
		}
	})
}

func TestAnyInterleavingGivesTheSameTasksAndOutcomes(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		want := outcomes(play(c.Items))
		for seed := range uint64(150) {
			all := play(corpus.Interleave(c.Items, seed))
			checkReading(t, c.Want, all)
			checkContract(t, all)
			if diff := cmp.Diff(want, outcomes(all)); diff != "" || t.Failed() {
				t.Fatalf("seed %d: (-in order +interleaved)\n%s", seed, diff)
			}
		}
	})
}

func TestOneFileForEachKindReadsAsOneRecording(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		files := map[string][]recording.Item{}
		for _, item := range c.Items {
			kind := fmt.Sprintf("%T", item.Object)
			files[kind] = append(files[kind], item)
		}
		var list [][]recording.Item
		for _, file := range files {
			list = append(list, file)
		}
		all := play(replay.Merge(list))
		checkReading(t, c.Want, all)
		opened := slices.DeleteFunc(all, func(e *events.Event) bool { return e.Type != events.AlertOpened })
		if c.Want.Alerts != nil && len(opened) != c.Want.Alerts.Opened {
			t.Errorf("%d alerts, want %d", len(opened), c.Want.Alerts.Opened)
		}
	})
}

// outcomes is the last word on every pod and task, and the ids of their outcomes.
func outcomes(all []*events.Event) map[string]string {
	last := map[string]string{}
	for _, e := range all {
		cause := events.Cause{}
		if e.Data.Cause != nil {
			cause = *e.Data.Cause
		}
		switch d := e.Data; e.Type.Kind() {
		case events.KindPod:
			last["pod "+d.Pod.UID] = fmt.Sprint(d.Pod.Name, d.Task.ID, d.Pod.State, cause.Code, d.Pod.Restarts, d.Pod.DeletedAt.IsZero())
		case events.KindTask:
			last["task "+d.Task.ID] = fmt.Sprint(d.Task.TaskRef, d.Task.Parent, d.Task.State, cause.Code, cause.Pod, d.Task.DeletedAt.IsZero())
		}
		if events.State(e.Type.Verb()).Ended() {
			last[e.ID] = string(e.Type)
		}
	}
	return last
}

func checkReading(t *testing.T, want corpus.Reading, all []*events.Event) {
	t.Helper()
	pods, tasks := map[string]corpus.Outcome{}, map[string]corpus.Outcome{}
	for _, e := range all {
		if slices.Contains(want.Never, strings.TrimPrefix(string(e.Type), "taskwire.")) {
			t.Errorf("%s was published for %s", e.Type, e.Subject)
		}
		var got corpus.Outcome
		if c := e.Data.Cause; c != nil {
			got = corpus.Outcome{Cause: string(c.Code), ExitCode: c.ExitCode}
		}
		switch e.Type.Kind() {
		case events.KindPod:
			got.State = string(e.Data.Pod.State)
			pods[e.Data.Pod.Name] = got
		case events.KindTask:
			got.State = string(e.Data.Task.State)
			tasks[e.Data.Task.Kind+"/"+e.Data.Task.Name] = got
		}
	}
	compare := func(want, all map[string]corpus.Outcome) {
		for name, w := range want {
			got := all[name]
			if w.State == "" {
				got.State = ""
			}
			if w.ExitCode == nil {
				got.ExitCode = nil
			}
			if diff := cmp.Diff(w, got); diff != "" {
				t.Errorf("%s: (-want +got)\n%s", name, diff)
			}
		}
	}
	compare(want.Pods, pods)
	compare(want.Tasks, tasks)
	if len(tasks) != len(want.Tasks) {
		t.Errorf("tasks %v, want only %v", tasks, want.Tasks)
	}
}

// checkContract holds what is promised of every stream of events.
func checkContract(t *testing.T, all []*events.Event) {
	t.Helper()
	ids, revisions, ended := map[string]bool{}, map[string]uint64{}, map[string]bool{}
	for _, e := range all {
		body, _ := json.Marshal(e)
		if _, err := events.Decode(body); err != nil || strings.Contains(string(body), `\u0000`) || strings.Contains(string(body), `\u001b`) {
			t.Errorf("%s is not clean: %v", body, err)
		}
		if ids[e.ID] {
			t.Errorf("id of %s %s was used before", e.Type, e.Subject)
		}
		ids[e.ID] = true
		var object string
		switch e.Type.Kind() {
		case events.KindPod:
			object = "pod " + e.Data.Pod.UID
		case events.KindTask:
			object = "task " + e.Data.Task.ID
		default:
			continue
		}
		if first := revisions[object] == 0; first != (e.Type.Verb() == "created") || e.Data.Revision != revisions[object]+1 {
			t.Errorf("%s %s has revision %d after %d", e.Type, e.Subject, e.Data.Revision, revisions[object])
		}
		revisions[object] = e.Data.Revision
		if events.State(e.Type.Verb()).Ended() {
			if ended[object] {
				t.Errorf("%s is the second outcome of %s", e.Type, e.Subject)
			}
			ended[object] = true
		}
	}
}
