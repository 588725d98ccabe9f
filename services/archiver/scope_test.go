package archiver_test

// A scope is the namespaces that a caller may see. In this file the task "ours" is in the namespace "ml", which is in
// scope, and the task "theirs" is in the namespace "secret", which is not.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const scopeTestWindow = "?since=2020-01-01&until=2020-01-02T05:00:00Z"

// scopeTestTargets has each route, with the filters that could reach another namespace's records.
var scopeTestTargets = []string{
	api.TasksPath,
	api.TasksPath + "?q=job",
	api.TasksPath + "?node=n",
	api.TasksPath + "?failedOn=n",
	api.TasksPath + "?match=theirs-0",
	api.TasksPath + "?namespace=secret",
	api.TasksPath + "/ours",
	api.TasksPath + "/theirs",
	api.TasksPath + "/theirs?view=brief",
	api.PodsPath,
	api.PodsPath + "?task=theirs",
	api.NodesPath + "?since=2020-01-01",
	api.NodesPath + "?at=2020-01-01T01:30:00Z",
	api.NodesPath + "?namespace=secret",
	api.NodeFailuresPath + scopeTestWindow,
	api.AlertsPath,
	api.EventsPath,
	api.SearchPath,
	api.SearchPath + "?q=again",
	api.OverviewPath + scopeTestWindow,
	api.UsagePath + scopeTestWindow + "&by=cluster,day",
	api.UsagePath + scopeTestWindow + "&by=task,model,label:team",
}

// A scope holds if its answers are those of an archive that has nothing outside the scope.
func TestAScopeHoldsOnEveryRoute(t *testing.T) {
	h := newHarness(t)
	ourTask := events.AlertTask{Namespace: "ml", Pods: 1}
	theirTask := events.AlertTask{Namespace: "secret", Pods: 1}
	node := gpuNodeEvent("n", hour(0), nil)
	h.publish(eventsOfNamespace("ml", "ours")...)
	h.publish(node, clusterWideAlertEvent("lost", "Lost. 1 task is affected.", ourTask))
	h.start()
	h.awaitArchived()

	unlimited := newDirectAPI(t, h.databaseURL)
	limited := unlimited.withScope([]string{"ml", "unused"})
	limitedBefore := scopeTestAnswers(t, limited)
	unlimitedBefore := scopeTestAnswers(t, unlimited)

	h.publish(eventsOfNamespace("secret", "theirs")...)
	h.publish(
		clusterWideAlertEvent("lost", "Lost. 2 tasks are affected.", theirTask, ourTask),
		clusterWideAlertEvent("other", "Other.", theirTask),
	)
	h.awaitArchived()
	limitedAfter := scopeTestAnswers(t, limited)
	unlimitedAfter := scopeTestAnswers(t, unlimited)

	for _, target := range scopeTestTargets {
		if limitedAfter[target] != limitedBefore[target] {
			t.Errorf("%s in scope changed from\n%s\nto\n%s", target, limitedBefore[target], limitedAfter[target])
		}
		// With a scope, the list of events leaves out those of cluster-wide alerts.
		if target != api.EventsPath && limitedBefore[target] != unlimitedBefore[target] {
			t.Errorf("%s in scope gave\n%s\nwant\n%s", target, limitedBefore[target], unlimitedBefore[target])
		}
		// The detail of our own task is the only answer that the other namespace does not change.
		if target != api.TasksPath+"/ours" && unlimitedAfter[target] == unlimitedBefore[target] {
			t.Errorf("%s does not show the other namespace even with no scope, so nothing was tested", target)
		}
	}

	// Records in another namespace stay hidden even if they name our task as theirs.
	hiddenLog := &events.Log{Name: "hidden", PodUID: "hidden"}
	for _, e := range []events.Event{
		podEvent("ours", "hidden", events.StateFailed),
		warningEvent("ours", "hidden", ""),
		newEvent(events.LogCaptured, events.Data{Task: job("ours"), Log: hiddenLog}),
	} {
		e.Data.Namespace = "secret"
		h.publish(e)
	}
	h.awaitArchived()
	if _, body := limited.get(api.TasksPath + "/ours"); strings.Contains(body, "hidden") {
		t.Errorf("a task shows what it has in another namespace: %s", body)
	}

	emptyScope := unlimited.withScope([]string{})
	if _, body := emptyScope.get(api.TasksPath); !strings.Contains(body, `"items":[]`) {
		t.Errorf("an empty scope sees %s", body)
	}
}

// eventsOfNamespace gives a namespace a failed task with a warning and an alert, and a running task.
// Each has a pod on the node "n".
func eventsOfNamespace(namespace, taskID string) []events.Event {
	liveTaskID := taskID + "-live"
	all := []events.Event{
		failedTaskEvent(taskID, hour(0), hour(2), outOfMemory),
		taskEvent(liveTaskID, events.StateRunning),
		warningEvent(taskID, "BackOff", "again"),
		alertEvent(taskID, events.AlertOpened),
		gpuPod{task: taskID, uid: taskID + "-0", node: "n", gpus: 2, from: hour(1), until: hour(2)}.failed(),
		gpuPod{task: liveTaskID, uid: taskID + "-1", node: "n", gpus: 1, from: hour(1)}.running(),
	}
	for i := range all {
		all[i].Data.Namespace = namespace
	}
	return all
}

// clusterWideAlertEvent opens an alert about the node "n", which lists the tasks that it affects.
func clusterWideAlertEvent(id, title string, tasks ...events.AlertTask) events.Event {
	alert := &events.Alert{ID: id, Name: "n", Title: title, Tasks: tasks, TaskCount: len(tasks), Pods: len(tasks)}
	e := newEvent(events.AlertOpened, events.Data{Alert: alert})
	e.Data.Namespace = ""
	return e
}

// capacityField matches the nodes' capacity in a report on usage, which only a caller with no scope is given.
var capacityField = regexp.MustCompile(`,"capacity[GC]puHours":[\d.]+`)

// scopeTestAnswers returns the answer to each of scopeTestTargets, without the fields that change with every write.
func scopeTestAnswers(t *testing.T, caller directAPI) map[string]string {
	t.Helper()
	answers := map[string]string{}
	for _, target := range scopeTestTargets {
		status, body := caller.get(target)
		mayBeMissing := strings.Contains(target, "/theirs")
		if status != http.StatusOK && !mayBeMissing {
			t.Errorf("%s gave %d %s", target, status, body)
		}

		// A list of nodes says whether it is limited, which is the one difference that a scope should make.
		body = strings.ReplaceAll(body, `, "partial": true`, "")
		var fields map[string]any
		must(t, json.Unmarshal([]byte(capacityField.ReplaceAllString(body, "")), &fields))
		delete(fields, "position")
		delete(fields, "clusters")
		answers[target] = fmt.Sprint(fields)
	}
	return answers
}

func TestATaskShowsNoNodeOfAPodOutOfScope(t *testing.T) {
	h := newHarness(t)
	hidden := gpuPod{task: "train", uid: "p", node: "their-node", from: hour(1)}.running()
	hidden.Data.Namespace = "secret"
	lost := nodeEvent("their-node", hour(2), &events.Cause{Code: events.CauseNodeLost})
	h.publish(taskEvent("train", events.StateRunning), hidden, lost)
	h.start()
	h.awaitArchived()

	unlimited := newDirectAPI(t, h.databaseURL)
	if _, body := unlimited.get(api.TasksPath + "/train?view=brief"); !strings.Contains(body, "node_lost") {
		t.Fatalf("the node's trouble is not shown even with no scope: %s", body)
	}
	if _, body := unlimited.withScope([]string{"ml"}).get(api.TasksPath + "/train"); strings.Contains(body, "their-") {
		t.Errorf("the task shows where another namespace's pod ran: %s", body)
	}
}
