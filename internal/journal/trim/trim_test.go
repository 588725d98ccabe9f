package trim_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/trim"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxBytes = 128 << 10

// quotes returns a text that takes twice its length in JSON.
func quotes(length int) string { return strings.Repeat(`"`, length) }

func listOf[T any](length int, item func(i int) T) []T {
	list := make([]T, length)
	for i := range list {
		list[i] = item(i)
	}
	return list
}

func longName(i int) string { return fmt.Sprint(i, quotes(248)) }

// largestLabels returns as many labels or annotations as the watcher copies, each as long as it can be.
func largestLabels() map[string]string {
	labels := map[string]string{"taskwire.io/owner": "ada"}
	for i := range 23 {
		labels[longName(i)] = quotes(512)
	}
	return labels
}

func largestTask() *events.Task {
	return &events.Task{TaskRef: events.TaskRef{ID: "t"}, Labels: largestLabels(), Annotations: largestLabels()}
}

func largestCause() *events.Cause {
	reason := func(int) events.SchedulingReason {
		return events.SchedulingReason{Text: quotes(300), Resource: quotes(300)}
	}
	return &events.Cause{Code: events.CauseUnschedulable, Message: quotes(2048), Reasons: listOf(32, reason)}
}

func encode(t *testing.T, e *events.Event) []byte {
	t.Helper()
	encoded, err := eventjson.Append(nil, e)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// trimmed returns an oversized event as a subscriber gets it. It checks what must hold for every kind.
func trimmed(t *testing.T, eventType events.Type, data events.Data) *events.Event {
	t.Helper()
	data.Cluster = "test"
	whole := new(events.New("id", eventType, time.Unix(1800000000, 0), data))
	before := encode(t, whole)
	if len(before) <= maxBytes {
		t.Fatalf("the test's event has only %d bytes", len(before))
	}

	shortened, err := trim.ToFit(whole, maxBytes)
	if err != nil {
		t.Fatal(err)
	}
	after := encode(t, shortened)
	got, err := events.Decode(after)
	if err != nil || len(after) > maxBytes || !got.Data.Trimmed || got.ID != whole.ID {
		t.Fatalf("got %d bytes and the error %v: %.500s", len(after), err, after)
	}
	if !slices.Equal(before, encode(t, whole)) {
		t.Fatal("the whole event, which is the core's state, was changed")
	}
	return &got
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func TestAPodKeepsItsCauseAndItsFailingContainers(t *testing.T) {
	containers := listOf(512, func(i int) events.Container {
		return events.Container{Name: fmt.Sprint("c", i), Image: quotes(253), Reason: quotes(253), Message: quotes(253)}
	})
	containers[400].Exit = &events.Exit{Code: new(1)}
	containers[511].Message = quotes(2048)
	cause := &events.Cause{Code: events.CauseImagePull, Container: "c511", Message: quotes(2048)}
	pod := &events.Pod{UID: "u", Containers: containers, Labels: largestLabels()}

	got := trimmed(t, events.PodFailed, events.Data{Pod: pod, Cause: cause}).Data
	kept := got.Pod.Containers
	equal(t, "the cause", got.Cause, cause)
	equal(t, "the last containers", kept[len(kept)-2:], []events.Container{containers[400], containers[511]})
	equal(t, "all containers", len(kept)+got.Pod.OmittedContainers, 512)
	equal(t, "the labels", got.Pod.Labels, pod.Labels)
}

func TestLabelsGoBeforeRequestsAndTaskwiresOwnAnnotations(t *testing.T) {
	pod := &events.Pod{UID: "u", Labels: largestLabels(), Annotations: largestLabels(), Requests: map[string]float64{}}
	for i := range 64 {
		pod.Requests[longName(i)] = 1
	}

	got := trimmed(t, events.PodUnschedulable, events.Data{Pod: pod, Task: largestTask(), Cause: largestCause()}).Data
	equal(t, "the requests", got.Pod.Requests, pod.Requests)
	equal(t, "the owner", got.Task.Annotations["taskwire.io/owner"], "ada")
	equal(t, "the cause's message", got.Cause.Message, quotes(2048))
}

func TestANodeKeepsTheProblemThatIsItsCause(t *testing.T) {
	problems := listOf(64, func(i int) events.Condition {
		return events.Condition{Type: longName(i), Message: quotes(2048)}
	})
	node := &events.Node{Name: "n", Problems: problems, Taints: listOf(64, longName), Roles: listOf(64, longName)}

	got := trimmed(t, events.NodeUpdated, events.Data{Node: node, Cause: &events.Cause{Reason: longName(63)}}).Data.Node
	equal(t, "the last problem", got.Problems[len(got.Problems)-1], problems[63])
	equal(t, "the taints", got.Taints, node.Taints)
}

func TestEveryOtherKindIsMadeToFit(t *testing.T) {
	endpoint := func(i int) events.Endpoint { return events.Endpoint{Pod: longName(i), Node: longName(i)} }
	unbounded := strings.Repeat("\x01é", 100<<10)
	tests := map[events.Type]events.Data{
		events.TaskUpdated: {
			Task: largestTask(), Cause: largestCause(), Interruption: &events.Interruption{Cause: largestCause()},
		},
		events.ServiceUpdated: {Service: &events.Service{
			UID: "u", Endpoints: listOf(2000, endpoint), BackendNodes: listOf(2000, longName),
		}},
		events.LogCaptured:     {Task: largestTask(), Log: &events.Log{PodUID: "u", Lines: listOf(200, longName)}},
		events.EventWarning:    {Task: largestTask(), Event: &events.KubeEvent{Message: unbounded}},
		events.ResourceUpdated: {Resource: &events.Resource{ObjectRef: events.ObjectRef{UID: unbounded}}},
		events.WatcherGap:      {Watcher: &events.Watcher{Gap: &events.Gap{Reason: unbounded}}},
	}
	for eventType, data := range tests {
		t.Run(string(eventType), func(t *testing.T) { trimmed(t, eventType, data) })
	}
}

func TestEverySinkStillHearsOfAllItsTasksInAnOutage(t *testing.T) {
	// The last 100 tasks belong to 100 small teams, and all the others to one.
	const tasks, smallTeams = 2000, 100
	alert := &events.Alert{ID: "a", Sinks: []string{"pager"}, TaskCount: tasks, Pods: 2 * tasks}
	alert.Nodes = listOf(1000, func(i int) string { return fmt.Sprint("node-", i) })
	alert.Tasks = listOf(tasks, func(i int) events.AlertTask {
		team := fmt.Sprint("team-", max(0, i+1+smallTeams-tasks))
		ref := events.TaskRef{ID: fmt.Sprint(i), Name: strings.Repeat("n", 63)}
		return events.AlertTask{TaskRef: ref, Namespace: team, Pods: 2, Sinks: []string{team}}
	})

	got := trimmed(t, events.AlertOpened, events.Data{Alert: alert})
	equal(t, "the pager's tasks", alerting.View(got, "pager").Data.Alert.TaskCount, tasks)
	for team := range smallTeams + 1 {
		want := 1
		if team == 0 {
			want = tasks - smallTeams
		}
		view := alerting.View(got, fmt.Sprint("team-", team))
		if view == nil || view.Data.Alert.TaskCount != want || view.Data.Alert.Pods != 2*want {
			shown, _ := json.Marshal(view)
			t.Fatalf("team %d should hear of %d tasks, but got %.500s", team, want, shown)
		}
	}
}
