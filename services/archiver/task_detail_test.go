package archiver_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

// These are the most pods and events that a task's detail holds.
const (
	maxDetailPods     = 2000
	maxDetailTimeline = 1000
)

func TestATaskHasItsCausePodsAndTimeline(t *testing.T) {
	h := newHarness(t)
	// This warning names only its pod, of which the archive knows nothing yet.
	warning := newEvent(events.EventWarning, events.Data{
		Event: &events.KubeEvent{Name: "mount", Object: events.ObjectRef{Kind: "Pod", UID: "p"}},
	})
	podFailed := podEvent("train", "p", events.StateFailed)
	podFailed.Data.Cause = outOfMemory
	podFailed.Data.Pod.Restarts = 2
	taskFailed := taskEvent("train", events.StateFailed)
	taskFailed.Data.Cause = outOfMemory
	taskFailed.Data.Task.Pods = &events.PodCounts{Total: 1, Failed: 1}

	h.publish(warning, podEvent("other", "q", events.StateRunning))
	// The task, the pod and the cause each get a field "future", as if from a newer watcher. The API must pass it on.
	for _, e := range []events.Event{podFailed, taskFailed} {
		h.publishEdited(e, `"state"`, `"future":1,"state"`, `"fault"`, `"future":1,"fault"`)
	}
	r := h.start()
	h.awaitArchived()

	var list struct{ Items []map[string]any }
	r.get(api.TasksPath+"?name=train", &list)
	const wantItems = "[map[apiVersion:batch/v1 attempt:1 " +
		"cause:map[code:oom_killed exitCode:137 fault:user future:1 summary:Out of memory.] " +
		"cluster:prod createdAt:2020-01-01T00:00:00Z future:1 id:train kind:Job name:train namespace:ml " +
		"podCounts:map[failed:1 total:1] pods:1 restarts:2 state:failed]]"
	if got := fmt.Sprint(list.Items); got != wantItems {
		t.Errorf("the list has\n%s\nwant\n%s", got, wantItems)
	}

	var withFuture struct{ Pods []struct{ Future int } }
	r.get(api.TasksPath+"/train", &withFuture)
	if len(withFuture.Pods) != 1 || withFuture.Pods[0].Future != 1 {
		t.Fatalf("a pod's unknown field is lost: %+v", withFuture)
	}

	detail := r.task("train")
	if detail.Cause.Code != events.CauseOOMKilled || detail.PodCounts.Failed != 1 {
		t.Errorf("the cause is %+v and the pod counts are %+v", detail.Cause, detail.PodCounts)
	}
	if detail.Position.Sequence != 4 {
		t.Errorf("the position is %+v", detail.Position)
	}
	if pod := detail.Pods[0]; pod.UID != "p" || pod.Attempt != 1 || pod.Cause.Code != events.CauseOOMKilled {
		t.Errorf("the pod is %+v", pod)
	}
	if len(detail.Timeline) != 3 || detail.TimelineTruncated {
		t.Fatalf("the timeline is %+v, truncated %v", detail.Timeline, detail.TimelineTruncated)
	}
	for i, want := range []events.Event{warning, podFailed, taskFailed} {
		got := detail.Timeline[i]
		sameEvent := got.ID == want.ID && got.Type == want.Type && got.Time.Equal(want.Time)
		sameObject := got.Subject == want.Subject && got.Name() == want.Name()
		if !sameEvent || !sameObject {
			t.Errorf("event %d is %+v, want %+v", i, got, want)
		}
	}
}

func TestAHugeTaskGivesABoundedAnswer(t *testing.T) {
	h := newHarness(t)
	// This pod sorts last, so only its cause can keep it in the answer.
	failed := podEvent("big", "z", events.StateFailed)
	failed.Data.Cause = outOfMemory
	h.publish(failed)
	h.publishPods("big", 0, maxDetailPods+9)
	r := h.start()
	h.awaitArchived()

	detail := r.task("big")
	if len(detail.Pods) != maxDetailPods || detail.PodsOmitted != 10 {
		t.Fatalf("there are %d pods, with %d omitted", len(detail.Pods), detail.PodsOmitted)
	}
	if last := detail.Pods[maxDetailPods-1]; last.UID != "z" {
		t.Errorf("the last pod is %s, want the failed one", last.UID)
	}
	if len(detail.Timeline) != maxDetailTimeline || !detail.TimelineTruncated {
		t.Fatalf("the timeline has %d events, truncated %v", len(detail.Timeline), detail.TimelineTruncated)
	}
	if last := detail.Timeline[maxDetailTimeline-1]; last.Sequence != h.lastSeq {
		t.Errorf("the timeline ends at sequence %d, want %d", last.Sequence, h.lastSeq)
	}
}

func TestTheDetailKeepsLastLogLinesAndNodeTrouble(t *testing.T) {
	h := newHarness(t)
	h.publish(logEvent("big", "first"), logEvent("big", "second"))

	// Four pods run from second 10 to second 100. Each node is named for when it is lost, relative to that.
	nodeByPod := map[string]string{"first": "during", "second": "recovered", "third": "before", "fourth": "after"}
	for uid, node := range nodeByPod {
		e := podEventOnNode("big", uid, node, events.StateFailed)
		e.Data.Pod.ScheduledAt = second(10)
		e.Data.Pod.FinishedAt = second(100)
		h.publish(e)
	}
	lost := &events.Cause{Code: events.CauseNodeLost}
	h.publish(
		nodeEvent("during", second(1), nil),
		nodeEvent("during", second(150), lost), // This is within api.NodeSlack of the pod's end.
		nodeEvent("recovered", second(1), lost),
		nodeEvent("recovered", second(2), nil),
		nodeEvent("before", second(1), lost),
		nodeEvent("after", second(900), lost),
		nodeEvent("elsewhere", second(50), lost),
		// A node.added event is dated at the node's creation, so its cause can be much later than the event.
		nodeEvent("after", second(0), &events.Cause{Code: events.CauseNodeLost, At: second(900)}),
	)

	// These events push the logs out of the timeline.
	h.publishPods("big", 0, maxDetailTimeline+1)
	taskFailed := taskEvent("big", events.StateFailed)
	task := taskFailed.Data.Task
	task.FirstFailure = &events.Failure{UID: "first", Pod: "first"}
	task.Replicas = &events.Replicas{Wanted: new(4), Current: 3}
	task.Waits = []events.Wait{{For: "quota", Seconds: 7}}
	task.Labels = map[string]string{"team": "a"}
	task.Duplicate = &events.Duplicate{Runs: 2}
	h.publish(taskFailed)
	r := h.start()
	h.awaitArchived()

	detail := r.task("big")
	if !detail.TimelineTruncated {
		t.Error("the timeline is not truncated")
	}
	wantOneLog(t, detail, "bye from first")

	var troubledNodes []string
	for _, e := range detail.NodeTrouble {
		troubledNodes = append(troubledNodes, e.Name())
	}
	if !slices.Equal(troubledNodes, []string{"before", "during"}) {
		t.Errorf("the node trouble is %+v", detail.NodeTrouble)
	}

	if *detail.Replicas.Wanted != 4 || detail.Replicas.Current != 3 {
		t.Errorf("the replicas are %+v", detail.Replicas)
	}
	if detail.Waits[0].Seconds != 7 || detail.Labels["team"] != "a" || detail.Duplicate.Runs != 2 {
		t.Errorf("the task is %+v", detail.Task)
	}
}

func TestTheDetailHasTheLastCrashOfATaskWithNoCause(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	stopped := taskEvent("loop", events.StateStopped)
	crash := stopped.Data
	crash.Log = &events.Log{Name: "loop-0", PodUID: "uid-loop-0", Container: "web", Run: 1, Lines: []string{"bad port"}}
	h.publish(events.New("crash", events.LogCaptured, stopped.Time, crash), stopped)
	h.awaitArchived()

	wantOneLog(t, r.task("loop"), "bad port")
}

// wantOneLog checks that a task's detail has exactly one log, and checks that log's first line.
func wantOneLog(t *testing.T, detail api.TaskDetail, firstLine string) {
	t.Helper()
	if len(detail.Logs) != 1 || detail.Logs[0].Data.Log.Lines[0] != firstLine {
		t.Errorf("the logs are %+v, want one that starts with %q", detail.Logs, firstLine)
	}
}

func TestTheBriefViewExplainsATaskAsTheFullViewDoes(t *testing.T) {
	const exitMessage = "checkpoint is corrupt"
	h := newHarness(t)
	containers := []events.Container{{Name: "main", Exit: &events.Exit{Code: new(1), Message: exitMessage}}}

	first := gpuPod{task: "train", uid: "first", node: "a", gpus: 8, from: hour(1), until: hour(2)}.failed()
	first.Data.Cause = &events.Cause{Code: events.CauseExitCode, Container: "main"}
	first.Data.Pod.Containers = containers
	task := failedTaskEvent("train", hour(0), hour(3), outOfMemory)
	task.Data.Task.FirstFailure = &events.Failure{UID: "first", Pod: "first", At: hour(2)}
	other := gpuPod{task: "train", uid: "other", node: "b", gpus: 8, from: hour(1), until: hour(3)}.failed()
	other.Data.Pod.Role = "worker"
	other.Data.Pod.Rank = new(1)
	other.Data.Pod.Containers = containers
	gated := podEvent("held", "gated", events.StatePending)
	gated.Data.Pod.Unscheduled = &events.Condition{Reason: "SchedulingGated"}
	h.publish(
		interruptionEvent(events.TaskInterrupted, interruptionBy(1, "earlier", events.CauseExitCode, second(10))),
		first, other, task,
		warningEvent("train", "Unhealthy", "probe failed"),
		nodeEvent("a", second(5000), &events.Cause{Code: events.CauseNodePressure}),
		gated, taskEvent("held", events.StatePending),
	)
	r := h.start()
	h.awaitArchived()

	briefView := func(id string) api.TaskDetail {
		var brief api.TaskDetail
		r.get(api.TasksPath+"/"+id+"?view=brief", &brief)
		return brief
	}
	// These phrases come from fields that the brief view reads only for the sake of the explanation.
	for id, phrase := range map[string]string{"train": exitMessage, "held": "scheduling gate"} {
		want, err := json.Marshal(explain.Explain(r.task(id), time.Now()))
		must(t, err)
		if !strings.Contains(string(want), phrase) {
			t.Errorf("the explanation of %s lacks %q:\n%s", id, phrase, want)
		}
		if got := briefView(id).Story; !isSameJSON(t, got, want) {
			t.Errorf("the brief view's explanation of %s is\n%s\nwant\n%s", id, got, want)
		}
	}

	brief := briefView("train")
	if len(brief.Timeline) != 1 {
		t.Errorf("the brief view has %d events, want only the warning", len(brief.Timeline))
	}
	pod := brief.Pods[0]
	if pod.Role != "worker" || *pod.Rank != 1 || !pod.FinishedAt.Equal(hour(3)) || pod.Cause == nil {
		t.Errorf("the brief view lacks what a timeline needs of the pod %+v", pod)
	}
	if len(pod.Containers) != 0 {
		t.Errorf("the brief view has the containers %+v", pod.Containers)
	}
}

// isSameJSON reports whether two documents differ at most in their spacing and the order of their keys.
func isSameJSON(t *testing.T, a, b []byte) bool {
	t.Helper()
	var valueOfA, valueOfB any
	must(t, json.Unmarshal(a, &valueOfA))
	must(t, json.Unmarshal(b, &valueOfB))
	return reflect.DeepEqual(valueOfA, valueOfB)
}
