package replay

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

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
