package archiver_test

// This file tests what the list of nodes says of readiness, alerts and accelerators, and how it leads to tasks.

import (
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// lossAndRecoveryEvents are what the watcher publishes of a node that is lost from hour 1 to hour 2. Each change of
// readiness is published after the change of taints that follows it, and is dated before it.
func lossAndRecoveryEvents(name string) []events.Event {
	lost := &events.Cause{Code: events.CauseNodeLost, At: hour(1)}
	typed := func(eventType events.Type, when time.Time, cause *events.Cause) events.Event {
		e := nodeEvent(name, when, cause)
		e.Type = eventType
		return e
	}
	return []events.Event{
		typed(events.NodeAdded, hour(0), nil),
		typed(events.NodeUpdated, hour(1).Add(2*time.Second), nil),
		typed(events.NodeNotReady, hour(1), lost),
		typed(events.NodeUpdated, hour(2).Add(2*time.Second), lost),
		typed(events.NodeReady, hour(2), nil),
	}
}

func TestAnUpdateFromBeforeAChangeOfReadinessWasPublishedDoesNotUndoIt(t *testing.T) {
	h := newHarness(t)
	h.publish(lossAndRecoveryEvents("n")...)
	h.publish(
		gpuPod{task: "during", uid: "p", node: "n", from: second(5400), until: second(5500)}.failed(),
		gpuPod{task: "just-after", uid: "q", node: "n", from: hour(2).Add(time.Second), until: hour(4)}.failed(),
		gpuPod{task: "after", uid: "r", node: "n", from: hour(3), until: hour(4)}.failed(),
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.NodesPath, "state", map[string]string{
		"at=2020-01-01T00:30:00Z": "ready",
		"at=2020-01-01T01:30:00Z": "notready",
		"at=2020-01-01T02:30:00Z": "ready",
	})
	for task, want := range map[string]int{"during": 1, "just-after": 0, "after": 0} {
		if trouble := r.task(task).NodeTrouble; len(trouble) != want {
			t.Errorf("the task %s has the node trouble %+v", task, trouble)
		}
	}

	// Pruning keeps the event that gives the node's state, which is not the one with the latest time.
	h.prune(store.Cutoffs{Pods: time.Now().Add(time.Hour)})
	h.wantRows(`SELECT count(*) FROM taskwire.events WHERE type = 'taskwire.node.notready'`, "0")
	r.wantLists(api.NodesPath, "state", map[string]string{"at=2020-01-01T02:30:00Z": "ready"})
}

func TestTheListOfNodesLeadsToTheirTrouble(t *testing.T) {
	h := newHarness(t)
	suspect := clusterWideAlertEvent("suspect", "")
	suspect.Data.Alert.Name, suspect.Data.Alert.Rule, suspect.Data.Alert.OpenedAt = "gpu-a.eu", "suspect-node", hour(5)
	// The cluster's own alert has the name of one of its nodes.
	silent := clusterWideAlertEvent("silent", "")
	silent.Data.Alert.Name = "prod"
	victim := gpuPod{task: "victim", uid: "v", node: "gpu-a.eu", from: hour(1), until: hour(2)}.failed()
	victim.Data.Cause = &events.Cause{Code: events.CauseExitCode, Victim: true}

	h.publish(gpuNodeEvent("gpu-a.eu", hour(0), nil), gpuNodeEvent("gpu-b", hour(0), nil))
	h.publish(nodeEvent("prod", hour(0), nil), suspect, silent, victim)
	h.publish(
		taskEvent("retried", events.StateRunning),
		gpuPod{task: "retried", uid: "p", node: "gpu-a.eu", from: hour(1), until: hour(2)}.failed(),
		gpuPod{task: "retried", uid: "q", node: "gpu-b", gpus: 2, from: hour(2)}.running(),
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.NodesPath, "name", map[string]string{
		"contains=PU-":  "gpu-a.eu gpu-b",
		"contains=a.eu": "gpu-a.eu",
		"contains=%25":  "",
		"name=gpu":      "",
	})
	r.wantLists(api.NodesPath, "alertRules", map[string]string{
		"":                        "[suspect-node] <nil> <nil>",
		"at=2020-01-01T06:00:00Z": "[suspect-node] <nil> <nil>",
		"at=2020-01-01T04:00:00Z": "<nil> <nil> <nil>",
	})
	r.wantLists(api.TasksPath, "id", map[string]string{
		"failedOn=gpu-a.eu":                            "retried",
		"failedOn=gpu-a.eu&since=2020-01-01T03:00:00Z": "",
		"failedOn=gpu-a.eu&until=2020-01-01T01:30:00Z": "",
		"failedOn=gpu-b":                               "",
	})

	// Whoever sees only some pods is told so, and cannot take the other accelerators for free.
	r.wantLists(api.NodesPath, "partial", map[string]string{"name=gpu-b": "<nil>", "namespace=ml": "true"})
	_, body := newDirectAPI(t, h.databaseURL).withScope([]string{"other"}).get(api.NodesPath + "?name=gpu-b")
	if !strings.Contains(body, `"partial": true`) {
		t.Errorf("a limited token is given %s", body)
	}
}
