package replay_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

// checkExpectations compares the published events with a recording's .want.json file.
func checkExpectations(t *testing.T, recorded corpus.Case, published []*events.Event) {
	t.Helper()
	want := recorded.Want
	for _, event := range published {
		if slices.Contains(want.Never, strings.TrimPrefix(string(event.Type), "taskwire.")) {
			t.Errorf("%s was published for %s", event.Type, event.Subject)
		}
	}

	pods, tasks := lastOutcomes(published)
	checkOutcomes(t, want.Pods, pods)
	checkOutcomes(t, want.Tasks, tasks)
	if len(tasks) != len(want.Tasks) {
		t.Errorf("tasks %v, want only %v", tasks, want.Tasks)
	}
}

// lastOutcomes returns what the last event says of each pod, by name, and of each task, by
// kind and name.
func lastOutcomes(published []*events.Event) (pods, tasks map[string]corpus.Outcome) {
	pods = map[string]corpus.Outcome{}
	tasks = map[string]corpus.Outcome{}
	for _, event := range published {
		data := event.Data
		var outcome corpus.Outcome
		if data.Cause != nil {
			outcome.Cause = string(data.Cause.Code)
			outcome.ExitCode = data.Cause.ExitCode
		}

		switch event.Type.Kind() {
		case events.KindPod:
			outcome.State = string(data.Pod.State)
			pods[data.Pod.Name] = outcome
		case events.KindTask:
			outcome.State = string(data.Task.State)
			tasks[data.Task.Kind+"/"+data.Task.Name] = outcome
		}
	}
	return pods, tasks
}

// checkOutcomes compares the outcomes that are wanted. It ignores a state or an exit code
// that the wanted outcome leaves out.
func checkOutcomes(t *testing.T, wantByName, gotByName map[string]corpus.Outcome) {
	t.Helper()
	for name, want := range wantByName {
		got := gotByName[name]
		if want.State == "" {
			got.State = ""
		}
		if want.ExitCode == nil {
			got.ExitCode = nil
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}

// checkGuarantees checks what subscribers are promised of any stream of events.
func checkGuarantees(t *testing.T, published []*events.Event) {
	t.Helper()
	checkValidAndClean(t, published)
	checkUniqueIDs(t, published)
	checkLifecycles(t, published)
}

// checkValidAndClean checks that every event decodes, and has no NUL or terminal escape.
func checkValidAndClean(t *testing.T, published []*events.Event) {
	t.Helper()
	for _, event := range published {
		body, _ := json.Marshal(event)
		if _, err := events.Decode(body); err != nil {
			t.Errorf("%s is not valid: %v", body, err)
		}
		if text := string(body); strings.Contains(text, `\u0000`) || strings.Contains(text, `\u001b`) {
			t.Errorf("%s has a control character", body)
		}
	}
}

func checkUniqueIDs(t *testing.T, published []*events.Event) {
	t.Helper()
	used := map[string]bool{}
	for _, event := range published {
		if used[event.ID] {
			t.Errorf("the id of %s %s was used before", event.Type, event.Subject)
		}
		used[event.ID] = true
	}
}

// checkLifecycles checks that each pod and task is created once, in its first event, that its
// revisions count up from 1, and that it has one outcome at most.
func checkLifecycles(t *testing.T, published []*events.Event) {
	t.Helper()
	lastRevision := map[string]uint64{}
	hasOutcome := map[string]bool{}
	for _, event := range published {
		var object string
		switch event.Type.Kind() {
		case events.KindPod:
			object = "pod " + event.Data.Pod.UID
		case events.KindTask:
			object = "task " + event.Data.Task.ID
		default:
			continue
		}

		previous := lastRevision[object]
		isFirst := previous == 0
		isCreated := event.Type.Verb() == "created"
		if isFirst != isCreated || event.Data.Revision != previous+1 {
			t.Errorf("%s %s has revision %d after %d", event.Type, event.Subject, event.Data.Revision, previous)
		}
		lastRevision[object] = event.Data.Revision

		if isOutcome(event) {
			if hasOutcome[object] {
				t.Errorf("%s is the second outcome of %s", event.Type, event.Subject)
			}
			hasOutcome[object] = true
		}
	}
}

// isOutcome reports whether an event says how something ended, as pod.failed does.
func isOutcome(event *events.Event) bool { return events.State(event.Type.Verb()).Ended() }
