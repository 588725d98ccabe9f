package archiver_test

// These tests date their events in the last hours, since a node's health goes by the last 30 days.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// publishRunOnNode publishes a task of the name given, and its one pod, which is on a node from minute 2. With a cause
// the pod fails at the cause's time. The task is then retried, unless that was the user's fault or the pod a victim.
func (h *harness) publishRunOnNode(namespace, name, node string, cause *events.Cause) {
	task := job(name)
	pod := teamPod(name + "-0")
	pod.Node = node
	h.publishAtMinute(2, namespace, events.TaskRunning, events.Data{Task: task})
	h.publishAtMinute(2, namespace, events.PodRunning, events.Data{Task: task, Pod: pod})
	if cause == nil {
		return
	}

	minute := int(cause.At.Sub(teamsStartedAt).Minutes())
	cause.Pod, cause.Node = pod.Name, node
	pod.State, pod.FinishedAt = events.StateFailed, cause.At
	h.publishAtMinute(minute, namespace, events.PodFailed, events.Data{Task: task, Pod: pod, Cause: cause})
	if cause.Fault == events.FaultUser || cause.Victim {
		task.State, task.FinishedAt = events.StateFailed, cause.At
		h.publishAtMinute(minute, namespace, events.TaskFailed, events.Data{Task: task, Cause: cause})
		return
	}
	task.InterruptionCount = 1
	interruption := &events.Interruption{Number: 1, Cause: cause, PodUID: pod.UID, At: cause.At}
	h.publishAtMinute(minute, namespace, events.TaskInterrupted, events.Data{Task: task, Interruption: interruption})
}

func (r *replica) nodeHistory(query api.Query) api.NodeHistory {
	r.t.Helper()
	history, err := r.client.NodeHistory(r.t.Context(), query)
	must(r.t, err)
	return history
}

// describeHistory returns a history's states, the tasks that each incident hurt, and the tasks that it ran.
func describeHistory(history api.NodeHistory) string {
	var states, hurt, ran []string
	for _, state := range history.States {
		states = append(states, state.State)
	}
	for _, incident := range history.Incidents {
		for _, task := range incident.Tasks {
			hurt = append(hurt, task.Name)
		}
	}
	for _, task := range history.Tasks {
		ran = append(ran, task.Name)
	}
	slices.Sort(hurt)
	slices.Sort(ran)
	return fmt.Sprint(states, " hurt ", hurt, " ran ", ran)
}

func TestANodesHistoryOutlivesItsDeletionAndReturn(t *testing.T) {
	const name = "ip-10-0-0-1.ec2.internal"
	h := newHarness(t)
	infrastructure := func(code events.CauseCode, minute int) *events.Cause {
		return &events.Cause{Code: code, Fault: events.FaultInfrastructure, At: teamMinute(minute)}
	}
	victim := infrastructure(events.CauseExitCode, 10)
	victim.Victim = true

	node := &events.Node{UID: "first", Name: name, Ready: true, CreatedAt: teamMinute(0)}
	h.publishAtMinute(0, "", events.NodeAdded, events.Data{Node: node})
	h.publishRunOnNode("ml", "bug", name, &events.Cause{Code: "oom_killed", Fault: "user", At: teamMinute(5)})
	h.publishRunOnNode("ml", "victim", name, victim)
	h.publishRunOnNode("ml", "retried", name, infrastructure(events.CauseNodeLost, 30))
	h.publishRunOnNode("secret", "theirs", name, infrastructure(events.CauseNodeLost, 30))
	h.publishRunOnNode("ml", "elsewhere", "other", nil)
	lost := infrastructure(events.CauseNodeLost, 30)
	node.Ready = false
	h.publishAtMinute(30, "", events.NodeNotReady, events.Data{Node: node, Cause: lost})
	node.DeletedAt = teamMinute(40)
	h.publishAtMinute(40, "", events.NodeDeleted, events.Data{Node: node, Cause: lost})
	r := h.start()
	h.awaitArchived()

	deleted := r.nodeHistory(api.Query{Name: name})
	if deleted.State != "deleted" || deleted.Health.Status != api.HealthUnwell || deleted.Health.Incidents != 1 {
		t.Errorf("the deleted node is %s, with %+v", deleted.State, deleted.Health)
	}
	if recent := r.nodeHistory(api.Query{Name: name, Since: "1h"}); recent.Health != deleted.Health {
		t.Errorf("a short window changes the health to %+v", recent.Health)
	}

	node = &events.Node{UID: "second", Name: name, Ready: true, CreatedAt: teamMinute(50)}
	h.publishAtMinute(50, "", events.NodeAdded, events.Data{Node: node})
	h.awaitArchived()

	history := r.nodeHistory(api.Query{Name: name})
	const want = "[ready notready deleted ready] hurt [retried theirs] ran [bug retried theirs victim]"
	if got := describeHistory(history); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	wantRepair := api.NodeRepair{At: teamMinute(50), How: api.RepairReturned}
	if health := history.Health; health.Status != api.HealthWell || *health.Repair != wantRepair {
		t.Errorf("the health of the returned node is %+v", health)
	}
	r.wantLists(api.SuspectsPath, "incidents", map[string]string{"": fmt.Sprint(len(history.Incidents))})

	early := r.nodeHistory(api.Query{Name: name, Since: rfc3339(teamMinute(7)), Until: rfc3339(teamMinute(20))})
	if got := describeHistory(early); got != "[ready] hurt [] ran [retried theirs victim]" {
		t.Errorf("an earlier window has %s", got)
	}

	_, body := newDirectAPI(t, h.databaseURL).withScope([]string{"ml"}).get(api.NodeHistoryPath(name))
	var limited api.NodeHistory
	must(t, json.Unmarshal([]byte(body), &limited))
	const wantLimited = "[ready notready deleted ready] hurt [retried] ran [bug retried victim]"
	if describeHistory(limited) != wantLimited || !limited.Partial || strings.Contains(body, "theirs") {
		t.Errorf("a limited token is given %s", body)
	}
}

func TestANodeIsFoundWhateverItsName(t *testing.T) {
	h := newHarness(t)
	inDev := nodeEvent("twin", teamMinute(0), nil)
	inDev.Data.Cluster = "dev"
	h.publish(inDev)
	for _, name := range []string{"twin", "suspects", "failures", "back"} {
		h.publish(nodeEvent(name, teamMinute(0), nil))
	}
	outage := clusterWideAlertEvent("outage", "")
	outage.Data.Alert.Name = "prod"
	outage.Data.Alert.Nodes = []string{"twin", "back"}
	outage.Data.Alert.NodesDown = 1
	h.publish(outage)
	h.publishRunOnNode("secret", "theirs", "unwatched", nil)
	for i := range 101 {
		h.publishRunOnNode("ml", fmt.Sprint("task-", i), "failures", nil)
	}
	r := h.start()
	h.awaitArchived()

	// Each is given as its state, its number of alerts and of tasks, and whether it has more tasks.
	for query, want := range map[api.Query]string{
		{Name: "suspects"}:              "ready 0 0 false",
		{Name: "failures"}:              "ready 0 100 true",
		{Name: "twin", Cluster: "prod"}: "ready 1 0 false",
		{Name: "twin", Cluster: "dev"}:  "ready 0 0 false",
		{Name: "back"}:                  "ready 0 0 false",
		{Name: "unwatched"}:             "unknown 0 1 false",
	} {
		history := r.nodeHistory(query)
		got := fmt.Sprint(history.State, " ", len(history.Alerts), len(history.Tasks), history.TasksTruncated)
		if got != want {
			t.Errorf("%+v gave %s, want %s", query, got, want)
		}
	}

	var refusal api.Error
	status := r.get(api.NodeHistoryPath("twin"), &refusal)
	if status != http.StatusBadRequest || !slices.Equal(refusal.Choices, []string{"dev", "prod"}) {
		t.Errorf("a name that two clusters have gave %+v", refusal)
	}
	// A token cannot learn of a node from the pods of other namespaces.
	limited := newDirectAPI(t, h.databaseURL).withScope([]string{"ml"})
	for _, target := range []string{
		api.NodeHistoryPath("unwatched"),
		api.NodeHistoryPath("absent"),
		api.NodeHistoryPath("a/b\x00"),
		api.NodeHistoryPath("back") + "?cluster=dev",
	} {
		if status, body := limited.get(target); status != http.StatusNotFound {
			t.Errorf("%s gave %d %s", target, status, body)
		}
	}
}
