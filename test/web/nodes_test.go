package web

// These are the steps about nodes in the other files' tests, whose servers they share.

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	healthCard    = "[aria-label='Health']"
	incidentsCard = "[aria-label='Incidents']"
	nodeTasksCard = "[aria-label='Tasks that it ran']"
)

// followANodeThroughItsRepair starts on the view of a failed task, whose pod names a node that does not exist yet.
// It ends there too.
func followANodeThroughItsRepair(t *testing.T, b *browser, cluster *kube.Cluster) {
	const name = "node-1"
	nodes := cluster.Client.CoreV1().Nodes()
	patchNode := func(patch string, subresource ...string) {
		t.Helper()
		options := metav1.PatchOptions{}
		_, err := nodes.Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), options, subresource...)
		if err != nil {
			t.Fatal(err)
		}
	}
	const condition = `{"status": {"conditions": [{"type": "KernelDeadlock", "status": %q, "message": %q}]}}`

	b.activate(".verdict a", name)
	b.waitForText(healthCard, "Its state is not on record")
	b.waitForText(nodeTasksCard, podName)

	cluster.AddNode(t, name, corev1.ResourceList{})
	patchNode(fmt.Sprintf(condition, "True", hostileMessage), "status")
	b.waitForText(healthCard, "It is in trouble now")
	b.waitForText(healthCard, "<script>")
	b.waitForText(".lane.conditions", "KernelDeadlock")
	b.waitForCount("main :is(script, img)", 0)

	patchNode(`{"spec": {"unschedulable": true}}`)
	patchNode(fmt.Sprintf(condition, "False", ""), "status")
	patchNode(`{"spec": {"unschedulable": false}}`)
	b.waitForText(healthCard, "It has been well since its last repair")
	b.waitForText(healthCard, "Uncordoned at")

	if err := nodes.Delete(t.Context(), name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	b.waitForText(".title", "Deleted")
	b.waitForCount(".track .bar.cordoned", 1)
	b.activate(nodeTasksCard+" a", podName)
}

// followASuspectToItsTasks uses a gang that has been interrupted often, and still runs.
func followASuspectToItsTasks(b *browser, origin string, g *gang) {
	for _, place := range [][2]string{{"default", "gpu-2"}, {"default", "gpu-3"}, {"dev", "gpu-2"}} {
		node := &events.Node{
			UID:          rand.Text(),
			Name:         place[1],
			Ready:        true,
			Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}},
		}
		g.publishClusterWide(events.NodeAdded, events.Data{Cluster: place[0], Node: node})
	}
	alert := &events.Alert{ID: "a", Name: "gpu-2", Rule: "suspect-node", Severity: "warning", Title: "It is suspect."}
	g.publishClusterWide(events.AlertOpened, events.Data{Cluster: "default", Alert: alert})

	b.open(origin + "/nodes?cluster=default")
	b.waitUntil("/gpu-2\\s+Suspect[^]*gpu-3\\s+Ready/.test(document.querySelector('main tbody')?.innerText)")
	b.waitUntil(elementWithText(".tile", "Accelerators free") + ".innerText.includes('16')")
	b.submitText("input[name=namespace]", namespace)
	b.waitUntil(elementWithText(".tile", "Accelerators free") + ".innerText.includes('Unknown')")
	b.waitForCount(".boxes", 0)

	// The task was retried each time that its pod failed there.
	b.submitText("input[name=contains]", "U-2")
	b.waitForCount("tbody .slots", 1)
	b.activate("td.num a", "")
	b.waitUntil("location.pathname === '/tasks'")
	b.waitUntil("/Running\\s+llm/.test(document.querySelector('tbody')?.innerText)")

	b.open(origin + "/nodes/gpu-2")
	b.activate("[role=alert] a", "default")
	b.waitForText(".title", "Suspect")
	b.waitForText("[aria-label='Open alerts']", "It is suspect.")
	b.waitForText(incidentsCard, "It hurt "+gangName)
	b.waitForText(nodeTasksCard, "Hurt by this node")

	// This node's rank was only ever preempted, which is not the node's doing.
	b.open(origin + "/nodes/gpu-3")
	b.waitForText(incidentsCard, "no incident")

	// An outage's alert is on the view of each node that is down.
	outage := &events.Alert{ID: "b", Name: "default", Severity: "critical", Nodes: []string{"gpu-3"}, NodesDown: 1}
	g.publishClusterWide(events.AlertOpened, events.Data{Cluster: "default", Alert: outage})
	b.waitForText("[aria-label='Open alerts']", "Critical")

	b.open(origin + "/nodes/absent")
	b.waitForText("[role=alert]", "no such node")
}

func (g *gang) publishClusterWide(eventType events.Type, data events.Data) {
	g.t.Helper()
	data.ObservedAt = time.Now()
	event := events.New(rand.Text(), eventType, g.task.CreatedAt, data)
	body, err := json.Marshal(event)
	if err != nil {
		g.t.Fatal(err)
	}
	if _, err := g.stream.Publish(g.t.Context(), event.NATSSubject(), body); err != nil {
		g.t.Fatal(err)
	}
}
