package archiver_test

// This file tests the lists of pods, nodes, alerts and events. The list of tasks is in task_list_test.go.

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestPodsNodesAndAlertsAreListed(t *testing.T) {
	h := newHarness(t)
	task := taskEvent("train", events.StateRunning)
	task.Data.Task.User = "ann"
	rankedPod := podEventOnNode("train", "a", "n", events.StateRunning)
	rankedPod.Data.Pod.Rank = new(3)
	webPod := podEventOnNode("site", "c", "nn", events.StateRunning)
	webPod.Data.Namespace = "web"
	deletedNode := nodeEvent("gone", second(0), nil)
	deletedNode.Data.Node.DeletedAt = second(9)

	h.publish(task, rankedPod, podEventOnNode("train", "b", "n", events.StateFailed), webPod)
	h.publish(
		nodeEvent("n", second(0), &events.Cause{Code: events.CauseNodeLost}),
		nodeEvent("nn", second(0), nil),
		nodeEvent("nnn", second(0), nil),
		deletedNode,
	)
	h.publish(
		alertEvent("x", events.AlertOpened),
		alertEvent("y", events.AlertOpened),
		alertEvent("z", events.AlertOpened),
		alertEvent("y", events.AlertResolved),
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.PodsPath, "name", map[string]string{
		"":                           "c b a",
		"task=train":                 "b a",
		"node=nn":                    "c",
		"namespace=ml&state=running": "a",
		"cluster=dev":                "",
	})
	r.wantLists(api.NodesPath, "name", map[string]string{
		"":               "nnn nn n",
		"state=notready": "n",
		"state=deleted":  "gone",
		"namespace=web":  "nn",
	})
	r.wantLists(api.AlertsPath, "id", map[string]string{
		"":           "z y x",
		"state=open": "z x",
		"task=site":  "",
	})

	// A node comes with its cause, and with the pods on it that have not ended.
	var nodes api.List[api.Node]
	r.get(api.NodesPath+"?name=n", &nodes)
	node := nodes.Items[0]
	if node.Cause.Code != events.CauseNodeLost || len(node.Pods) != 1 {
		t.Fatalf("the node is %+v", node)
	}
	if pod := node.Pods[0]; pod.Task.Name != "train" || pod.User != "ann" || *pod.Rank != 3 {
		t.Errorf("the node's pod is %+v", pod)
	}

	for _, invalid := range []string{
		api.PodsPath + "?state=open",
		api.NodesPath + "?task=a",
		api.AlertsPath + "?cursor=1",
		api.EventsPath + "?after=-1",
	} {
		if status := r.get(invalid, new(api.Error)); status != http.StatusBadRequest {
			t.Errorf("%s gave %d", invalid, status)
		}
	}
}

func TestNodesAreListedAsTheyAreNowOrWereEarlier(t *testing.T) {
	h := newHarness(t)
	// Node "a" is lost from hour 4 to hour 8, "bb" is lost from hour 7, and "gone" is deleted at hour 6.
	deleted := gpuNodeEvent("gone", hour(6), nil)
	deleted.Data.Node.DeletedAt = hour(6)
	h.publish(
		gpuNodeEvent("a", hour(0), nil),
		gpuNodeEvent("a", hour(4), &events.Cause{Code: events.CauseNodeLost}),
		gpuNodeEvent("a", hour(8), nil),
		gpuNodeEvent("bb", hour(0), &events.Cause{Code: events.CauseNodeLost, At: hour(7)}),
		gpuNodeEvent("gone", hour(0), nil),
		deleted,
	)
	h.publish(
		gpuPod{task: "old", uid: "p", node: "a", gpus: 8, from: hour(1), until: hour(4)}.failed(),
		gpuPod{task: "new", uid: "q", node: "a", gpus: 2, from: hour(9)}.running(),
		gpuPod{task: "new", uid: "r", node: "a", gpus: 1, from: hour(10)}.running(),
		gpuPod{task: "old", uid: "s", node: "bb", gpus: 1, from: hour(1), until: hour(2)}.failed(),
		gpuPod{task: "old", uid: "t", node: "bb", gpus: 1, from: hour(2), until: hour(3)}.failed(),
		gpuPod{task: "old", uid: "u", node: "gone", gpus: 4, from: hour(1), until: hour(6)}.failed(),
	)
	r := h.start()
	h.awaitArchived()

	// Each node is given as its name, its state, the GPUs in use, the number of failures, and its pods.
	for query, want := range map[api.Query]string{
		{}:                        "bb notready 0 0 [], a ready 3 0 [q r]",
		{Since: rfc3339(hour(3))}: "bb notready 0 1 [], a ready 3 1 [q r]",
		{At: rfc3339(hour(2))}:    "gone ready 4 0 [u], bb ready 1 1 [t], a ready 8 0 [p]",
		{At: rfc3339(hour(5)), State: "notready"}:  "a notready 0 1 []",
		{At: rfc3339(hour(9)), Namespace: "ml"}:    "a ready 2 1 [q]",
		{At: rfc3339(hour(9)), State: "deleted"}:   "gone deleted 0 1 []",
		{At: rfc3339(hour(-1)), Cluster: "prod"}:   "",
		{At: rfc3339(hour(2)), Namespace: "other"}: "",
	} {
		var nodes []string
		for node, err := range r.client.Nodes(t.Context(), query) {
			must(t, err)
			nodes = append(nodes, describeNode(node))
		}
		if got := strings.Join(nodes, ", "); got != want {
			t.Errorf("%+v gave %q, want %q", query, got, want)
		}
	}

	r.wantLists(api.NodeFailuresPath, "node", map[string]string{
		"":                          "", // The default window is recent, and the failures were in 2020.
		"since=2020-01-01":          "bb a gone",
		"until=" + rfc3339(hour(5)): "bb a",
	})
	r.wantLists(api.NodeFailuresPath, "causes", map[string]string{
		"until=" + rfc3339(hour(4)): "map[oom_killed:2]",
	})
}

func describeNode(node api.Node) string {
	var pods []string
	for _, pod := range node.Pods {
		pods = append(pods, pod.Name)
	}
	return fmt.Sprintf("%s %s %v %d %v", node.Name, node.State, node.InUse[gpuResource], node.Failures, pods)
}

func TestEventsAreListedInTheStreamsOrder(t *testing.T) {
	h := newHarness(t)
	service := &events.Service{UID: "s", Name: "web"}
	resource := &events.Resource{ObjectRef: events.ObjectRef{Kind: "Secret", UID: "r", Name: "key"}}
	h.publishPods("train", 0, 3)
	h.publish(
		newEvent(events.ServiceAvailable, events.Data{Service: service}),
		newEvent(events.ResourceCreated, events.Data{Resource: resource}),
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.EventsPath, "sequence", map[string]string{
		"":                                "1 2 3 4 5",
		"after=2":                         "3 4 5",
		"after=5":                         "",
		"task=train":                      "1 2 3",
		"type=taskwire.service.available": "4",
	})
	h.wantRows(`SELECT name, object_uid FROM taskwire.events WHERE stream_seq > 3 ORDER BY stream_seq`,
		"web|s",
		"key|r",
	)
}

func TestKubernetesEventsAreSearched(t *testing.T) {
	h := newHarness(t)
	pulled := warningEvent("train", "Pulled", `Pulled "ghcr.io/ml/train:v2"`)
	pulled.Type = events.EventNormal
	pulled.Time = time.Now()
	failedMount := warningEvent("site", "FailedMount", "secret tls not found")
	failedMount.Data.Namespace = "web"
	backOff := warningEvent("train", "BackOff", `Back-off pulling "ghcr.io/ml/train:v3"`)
	h.publish(backOff, pulled, failedMount, podEvent("train", "p", events.StateFailed))
	r := h.start()
	h.awaitArchived()

	// The newest by time comes first: pulled (sequence 2), then backOff (1), then failedMount (3).
	r.wantLists(api.SearchPath, "sequence", map[string]string{
		"":               "2 1 3",
		"q=ghcr.io/ml":   "2 1",
		"q=pull+v3":      "1",
		"q=failedm":      "3",
		"q=site-0":       "3",
		"q=absent":       "",
		"namespace=web":  "3",
		"task=train":     "2 1",
		"since=1h":       "2",
		"until=1h&q=pod": "1 3",
	})
}

func TestAVictimCountsAgainstNoNode(t *testing.T) {
	failure := func(uid, node string, isVictim bool) events.Event {
		e := gpuPod{task: "train", uid: uid, node: node, from: hour(0), until: hour(1)}.failed()
		e.Data.Cause = &events.Cause{Code: events.CauseExitCode, Victim: isVictim}
		return e
	}
	published := []events.Event{
		nodeEvent("n", second(0), nil),
		nodeEvent("nn", second(0), nil),
		failure("culprit", "n", false),
		failure("neighbor", "n", true),
		// A pod is known to be a victim only once its log has been read.
		failure("peer", "nn", false),
		failure("peer", "nn", true),
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		r := h.start()
		since := "since=" + rfc3339(hour(0))
		r.wantLists(api.NodeFailuresPath, "node", map[string]string{since: "n"})
		r.wantLists(api.NodeFailuresPath, "failures", map[string]string{since: "1"})
		r.wantLists(api.NodesPath, "failures", map[string]string{since: "0 1"})
	})
}
