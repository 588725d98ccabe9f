package archiver_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

// explanations returns what the page says of a task, and what `taskwire why` does.
func (r *replica) explanations(id string) []explain.Explanation {
	r.t.Helper()
	var brief api.TaskDetail
	r.get(api.TasksPath+"/"+id+"?view=brief", &brief)
	var story explain.Explanation
	must(r.t, json.Unmarshal(brief.Story, &story))
	return []explain.Explanation{story, explain.Explain(r.task(id), time.Now())}
}

func TestThePodsThatAHugeTaskLeavesOutAreStillCounted(t *testing.T) {
	h := newHarness(t)
	publishPods := func(prefix string, count int, state events.State, until time.Time, cause *events.Cause) {
		for i := range count {
			e := gpuPod{task: "train", uid: fmt.Sprint(prefix, i), from: hour(0), until: until}.event(state)
			e.Data.Cause = cause
			h.publish(e)
		}
	}
	wantFollowed := func(r *replica, want ...string) {
		t.Helper()
		for _, explanation := range r.explanations("train") {
			var got []string
			for _, group := range explanation.Followed {
				got = append(got, group.Summary)
			}
			if !slices.Equal(got, want) || explanation.PodsOmitted != 0 {
				t.Errorf("what followed is %q, not counting %d, want %q", got, explanation.PodsOmitted, want)
			}
		}
	}

	victim := &events.Cause{Code: events.CauseExitCode, Victim: true}
	publishPods("first", 1, events.StateFailed, hour(3), outOfMemory)
	publishPods("victim", maxDetailPods+100, events.StateFailed, hour(4), victim)
	publishPods("early", 20, events.StateSucceeded, hour(2), nil) // These were done before the failure.
	publishPods("late", 30, events.StateSucceeded, hour(5), nil)
	failed := failedTaskEvent("train", hour(0), hour(5), outOfMemory)
	failed.Data.Task.FirstFailure = &events.Failure{UID: "first0", Pod: "first0", At: hour(3)}
	h.publish(failed)
	r := h.start()
	h.awaitArchived()

	followed := []string{"2100 other pods failed as victims within 1 h", "30 other pods succeeded within 2 h"}
	wantFollowed(r, followed...)

	// The pods of an earlier run are neither preferred nor counted.
	interruption := interruptionBy(1, "earlier0", events.CauseOOMKilled, hour(1))
	interruption.ResumedAt = second(3700)
	publishPods("earlier", 40, events.StateFailed, hour(1), outOfMemory)
	failed.ID += "-again"
	h.publish(interruptionEvent(events.TaskInterrupted, interruption), failed)
	h.awaitArchived()
	wantFollowed(r, followed...)
}

func TestATaskSaysThatItsWatcherIsSilent(t *testing.T) {
	h := newHarness(t)
	h.publish(taskEvent("live", events.StateRunning), taskEvent("done", events.StateSucceeded))
	r := h.start()
	h.awaitArchived()

	wantNotes := func(id, wantStart string) {
		t.Helper()
		for _, explanation := range r.explanations(id) {
			notes := strings.Join(explanation.Notes, " ")
			if !strings.HasPrefix(notes, wantStart) || (notes == "") != (wantStart == "") {
				t.Errorf("%s has the notes %q, want %q", id, notes, wantStart)
			}
		}
	}
	var changes api.Changes
	r.get(api.ChangesPath, &changes)
	if len(changes.Silent) != 0 {
		t.Errorf("these clusters are silent already: %+v", changes.Silent)
	}
	wantNotes("live", "")

	h.sql(`UPDATE taskwire.feeds SET heard_at = now() - interval '3 hours'`)
	r.get(api.ChangesPath, &changes)
	if len(changes.Silent) != 1 || !changes.Silent[0].HeardAt.Equal(r.task("live").SilentSince) {
		t.Errorf("the silent clusters are %+v", changes.Silent)
	}
	wantNotes("live", "Nothing has been heard from cluster prod for 3 h")
	wantNotes("done", "") // Its story is complete.
}
