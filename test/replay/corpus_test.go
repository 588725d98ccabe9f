package replay

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestEachRecordingGivesItsExpectedOutcomesAndAlerts(t *testing.T) {
	corpus.Each(t, func(t *testing.T, recorded corpus.Case) {
		published := play(recorded.Items)
		recorded.Want.CheckEvents(t, published)
		checkGuarantees(t, published)

		recorded.Want.CheckAlerts(t, published)
	})
}

func TestATaskWithOneRunHasOneAlertThatIsRightFromTheStart(t *testing.T) {
	corpus.Kubelet.Each(t, func(t *testing.T, recorded corpus.Case) {
		want := recorded.Want.Alerts
		causes := causesOfOpenedAlerts(play(recorded.Items))
		if want != nil && !slices.Equal(causes, slices.Repeat([]string{want.Cause}, *want.Opened)) {
			t.Errorf("alerts opened for %v, want %d for %s", causes, *want.Opened, want.Cause)
		}
	})
}

// Each kind has a watch of its own, so a live watcher sees the kinds in any order.
func TestAnyInterleavingGivesTheSameTasksAndOutcomes(t *testing.T) {
	const interleavings = 150
	corpus.Kubelet.Each(t, func(t *testing.T, recorded corpus.Case) {
		want := finalStates(play(recorded.Items))
		for seed := range uint64(interleavings) {
			checkInterleaving(t, recorded, seed, want)
		}
	})
}

// An operator's status is what says that a task goes on between two runs. So this leaves out
// the orders in which one watch is a whole recording behind another.
func TestAnInterleavingOfAnOperatorsWatchesGivesTheSameInterruptions(t *testing.T) {
	const interleavings = 30
	corpus.Operators.Each(t, func(t *testing.T, recorded corpus.Case) {
		want := finalStates(play(recorded.Items))
		for seed := range uint64(interleavings) {
			if !corpus.InterleavesWholeWatches(seed) {
				checkInterleaving(t, recorded, seed, want)
			}
		}
	})
}

func checkInterleaving(t *testing.T, recorded corpus.Case, seed uint64, want map[string]string) {
	t.Helper()
	published := play(corpus.Interleave(recorded.Items, seed))
	recorded.Want.CheckEvents(t, published)
	checkGuarantees(t, published)
	if diff := cmp.Diff(want, finalStates(published)); diff != "" || t.Failed() {
		t.Fatalf("seed %d: (-in order +interleaved)\n%s", seed, diff)
	}
}

func TestOneFileForEachKindReadsAsOneRecording(t *testing.T) {
	corpus.Each(t, func(t *testing.T, recorded corpus.Case) {
		fileByKind := map[string][]recording.Item{}
		for _, item := range recorded.Items {
			kind := fmt.Sprintf("%T", item.Object)
			fileByKind[kind] = append(fileByKind[kind], item)
		}
		files := slices.Collect(maps.Values(fileByKind))

		published := play(replay.Merge(files))
		recorded.Want.CheckEvents(t, published)
		recorded.Want.CheckAlerts(t, published)
	})
}

func newPlayer(emit func(*events.Event)) *replay.Player {
	return replay.New(normalize.Config{Cluster: "test"}, alerting.Defaults, emit)
}

// play returns every event that items lead to.
func play(items []recording.Item) []*events.Event {
	var published []*events.Event
	player := newPlayer(func(event *events.Event) { published = append(published, event) })
	player.Play(items)
	player.Finish()
	return published
}

func causesOfOpenedAlerts(published []*events.Event) []string {
	var causes []string
	for _, event := range published {
		if event.Type == events.AlertOpened {
			causes = append(causes, string(event.Data.Cause.Code))
		}
	}
	return causes
}

// finalStates describes what must not depend on the order of the input: the last state of
// every pod and task, and the ids of the events that gave their outcomes.
func finalStates(published []*events.Event) map[string]string {
	states := map[string]string{}
	for _, event := range published {
		pod := event.Data.Pod
		task := event.Data.Task
		cause := ptr.Deref(event.Data.Cause, events.Cause{})

		switch event.Type.Kind() {
		case events.KindPod:
			states["pod "+pod.UID] = fmt.Sprint(
				pod.Name, task.ID, pod.State, cause.Code, pod.Restarts, pod.DeletedAt.IsZero())
		case events.KindTask:
			states["task "+task.ID] = fmt.Sprint(
				task.TaskRef, task.Parent, task.State, cause.Code, cause.Pod, task.DeletedAt.IsZero())
		}
		if isOutcome(event) {
			states[event.ID] = string(event.Type)
		}
	}
	return states
}
