package normalize

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

const n1, theNode = "v1 Node n1", events.KindNode

func ready(status string, since int) string {
	return fmt.Sprintf("status: {conditions: [{type: Ready, status: %q, lastTransitionTime: T+%d, lastHeartbeatTime: T+%[2]d}]}", status, since)
}

func TestReadinessIsBelievedAfterTenSeconds(t *testing.T) {
	s := newScene(t).apply(n1, ready("True", 0)).at(20).apply(n1, ready("False", 20)).at(29).apply(n1, ready("True", 29)).at(60)
	s.apply(n1, ready("True", 55)) // a heartbeat
	equal(t, len(s.all), 2)
	s.apply(n1, ready("Unknown", 60)).at(69).wantVerbs(theNode, "n1", "added ready")
	s.at(70).wantVerbs(theNode, "n1", "added ready notready")
	s.apply(n1, "spec: {unschedulable: true}").apply(n1, ready("True", 70)).at(80).apply(n1, "spec: {unschedulable: false}")
	s.apply(n1, ready("Unknown", 100)).apply(n1, ready("True", 400)).at(90) // a backlog
	s.apply(n1, "metadata: {uid: reused}")
	s.wantVerbs(theNode, "n1", "added ready notready cordoned ready uncordoned notready ready deleted added ready")
}

func TestWhatIsSaidOfANode(t *testing.T) {
	s := newScene(t, func(c *Config) { c.NodeGroupLabel = "mars_group" }).apply(n1, `
		metadata: {labels: {node-role.kubernetes.io/worker: '', topology.kubernetes.io/zone: a, mars_group: a100, nvidia.com/gpu.product: A100}},
		spec: {taints: [{key: gpu, value: 'yes', effect: NoSchedule}]},
		status: {addresses: [{type: Hostname, address: n1}, {type: InternalIP, address: 10.0.0.1}],
			allocatable: {cpu: 63500m, nvidia.com/gpu: 8, nvidia.com/gpumem: 9000, habana.ai/gaudi: 2, rdma/hca: 1000, vpc.amazonaws.com/efa: 4},
			conditions: [{type: Ready, status: 'True'}, {type: DiskPressure, status: 'False'}, {type: KernelDeadlock, status: 'True', reason: DockerHung}]}`)
	d := s.last(theNode, "n1")
	n := d.Node
	equal(t, []any{n.Roles, n.Zone, n.Group, n.Taints, n.Address, n.Allocatable["cpu"], n.Accelerators, d.Cause.Code, d.Cause.Summary},
		"[[worker] a a100 [gpu=yes:NoSchedule] 10.0.0.1 63.5 [{habana.ai/gaudi 2 } {nvidia.com/gpu 8 A100}] node_pressure Node n1 reports KernelDeadlock: DockerHung.]")
}

func TestALostAcceleratorExplainsThePodThatDiedOfIt(t *testing.T) {
	const gpu = "spec: {containers: [{name: main, resources: {requests: {nvidia.com/gpu: 1}}}]}, "
	s := newScene(t).apply(n1, ready("True", 0)).apply(n1, "status: {allocatable: {nvidia.com/gpu: 8}}").pod("gpu", gpu+running).pod("cpu", running)
	s.at(50).pod("gpu", failedAt(50)).pod("cpu", failedAt(50)).at(60).apply(n1, "status: {allocatable: {nvidia.com/gpu: 7}}")
	equal(t, s.last(theNode, "n1").Cause.Summary, "Node n1 has lost 1 of its 8 nvidia.com/gpu.")
	s.want(theTask, "gpu", "failed device_lost infrastructure")
	s.want(theTask, "cpu", "failed exit_code user")

	s.apply(n1, "status: {allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-1g.10gb: 49}}") // repartitioned, not lost
	equal(t, s.last(theNode, "n1").Cause, nil)
}

func TestAServiceAndItsBackends(t *testing.T) {
	s := newScene(t).apply(n1, ready("True", 0)).apply("v1 Node n2", ready("True", 0))
	observe := func(object metav1.Object, deleted bool) {
		s.take(s.live.Observe(Observation{Object: object, Deleted: deleted}, s.now))
	}
	web := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "web", UID: "web"}}
	web.Spec.ExternalTrafficPolicy, web.Status.LoadBalancer.Ingress = "Local", []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", UID: "s", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		Endpoints: []discoveryv1.Endpoint{
			{Addresses: []string{"10.0.0.1"}, NodeName: new("n1")},
			{Addresses: []string{"10.0.0.2"}, NodeName: new("n2"), Conditions: discoveryv1.EndpointConditions{Ready: new(false)}},
		},
	}
	state := func() string {
		got := s.last(events.KindService, "web").Service
		return fmt.Sprint(got.ReadyEndpoints, got.BackendNodes, got.LoadBalancer)
	}
	observe(web, false)
	observe(slice, false)
	equal(t, state(), "1 [n1] [lb.example.com]")
	web.Spec.ExternalTrafficPolicy = "Cluster"
	observe(web, false)
	equal(t, state(), "1 [n1 n2] [lb.example.com]")
	s.delete("v1 Node n2")
	equal(t, state(), "1 [n1] [lb.example.com]")
	observe(slice, true)
	observe(web, true)
	s.wantVerbs(events.KindService, "web", "unavailable available unavailable deleted")
}
