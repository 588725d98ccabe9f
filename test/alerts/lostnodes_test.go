package alerts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// A switch takes 23 nodes, one of which runs a pod. PagerDuty and Alertmanager should each have one thing open.
func TestALostRackIsOneIncident(t *testing.T) {
	const rackSize = 23
	r := newRig(t)
	cluster := testCluster{Cluster: kube.Start(t, kube.APIOnly()), t: t}
	cluster.Namespace(t, testNamespace)

	var rack []string
	for i := range rackSize {
		name := fmt.Sprintf("gpu-%02d", i)
		rack = append(rack, name)
		cluster.AddNode(t, name, nil)
		cluster.CutNode(name)
		cluster.patchNode(name, `{"metadata": {"labels": {"topology.kubernetes.io/zone": "eu-1a"}}}`)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: podTemplate(rack[7], "1").Spec}
	must(cluster.Client.CoreV1().Pods(testNamespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	cluster.RunPod(t, testNamespace, pod.Name)

	pager := startFakeService(t, "pagerduty")
	team, teamSink := r.webhookSink("team")
	alertmanager := startAlertmanager(t)
	r.writeRules(fmt.Sprintf(`
sinks:%s
- {name: pager, type: pagerduty, url: %s, token: %s}
- {name: am, type: alertmanager, url: '%s'}
routes:
- {name: team, match: namespace == "ml", sinks: [team]}
- {name: ops, sinks: [pager, am]}
rules: [{name: node-lost, settle: 1s}]
`, teamSink, r.secretFile(pager.url), r.secretFile(token), alertmanager))
	r.startNotifier()
	r.startWatcher(cluster.Kubeconfig)

	cluster.setReadiness(rack, corev1.ConditionUnknown)
	pager.waitForText("23 nodes in zone eu-1a were lost.")
	team.waitForText(`"name":"train"`)
	waitFor(t, "Alertmanager to have only the outage", func() bool {
		alerts := firingAlerts(t, alertmanager)
		return len(alerts) == 1 && alerts[0].Labels["name"] == "default"
	})

	cluster.setReadiness(rack, corev1.ConditionTrue)
	pager.waitForText(`"resolve"`)
	team.waitForText(`"resolution":"recovered"`)
	waitFor(t, "Alertmanager to have nothing", func() bool { return len(firingAlerts(t, alertmanager)) == 0 })

	var actions, incidents []string
	for _, call := range pager.received() {
		actions = append(actions, call.field("event_action"))
		incidents = append(incidents, call.field("dedup_key"))
	}
	if incidents = slices.Compact(incidents); len(incidents) != 1 {
		t.Errorf("PagerDuty has the incidents %v, want one", incidents)
	}
	// A slow machine can need a second update for the last nodes.
	if got := strings.Join(actions, " "); got != "trigger trigger resolve" && got != "trigger trigger trigger resolve" {
		t.Errorf("PagerDuty got %q", got)
	}
}

// setReadiness sets the Ready condition of nodes, as the node controller and the kubelets would.
func (c testCluster) setReadiness(nodes []string, status corev1.ConditionStatus) {
	const format = `{"status": {"conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`
	for _, name := range nodes {
		c.patchNode(name, fmt.Sprintf(format, status, metav1.Now().ToUnstructured()), "status")
	}
}

func (c testCluster) patchNode(name, patch string, subresource ...string) {
	nodes := c.Client.CoreV1().Nodes()
	options := metav1.PatchOptions{}
	must(nodes.Patch(c.t.Context(), name, types.StrategicMergePatchType, []byte(patch), options, subresource...))(c.t)
}
