package normalize

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAChangeInReadinessIsPublishedOnceItHasLastedTenSeconds(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0))

	// Nine seconds of trouble, and then a heartbeat, add nothing to "added" and "ready".
	c.advanceTo(20)
	c.apply(node1, nodeReady("False", 20))
	c.advanceTo(29)
	c.apply(node1, nodeReady("True", 29))
	c.advanceTo(60)
	c.apply(node1, nodeReady("True", 55))
	equal(t, len(c.published), 2)

	c.apply(node1, nodeReady("Unknown", 60))
	c.advanceTo(69)
	c.wantVerbs(events.KindNode, "n1", "added ready")
	c.advanceTo(70)
	c.wantVerbs(events.KindNode, "n1", "added ready notready")

	// The node is cordoned, recovers, and is uncordoned.
	c.apply(node1, "spec: {unschedulable: true}")
	c.apply(node1, nodeReady("True", 70))
	c.advanceTo(80)
	c.apply(node1, "spec: {unschedulable: false}")

	// A backlog brings both ends of an outage at once. Their own times show that it lasted.
	c.apply(node1, nodeReady("Unknown", 100))
	c.apply(node1, nodeReady("True", 400))
	c.advanceTo(90)

	// A new node takes the name.
	c.apply(node1, "metadata: {uid: reused}")
	c.wantVerbs(events.KindNode, "n1",
		"added ready notready cordoned ready uncordoned notready ready deleted added ready")
}

func TestANodesEventCarriesItsFactsAndItsTrouble(t *testing.T) {
	c := newFakeClusterWith(t, Config{NodeGroupLabel: "mars_group"})
	c.apply(node1, `
		metadata: {labels: {
			node-role.kubernetes.io/worker: '', topology.kubernetes.io/zone: a,
			mars_group: a100, nvidia.com/gpu.product: A100}},
		spec: {taints: [{key: gpu, value: 'yes', effect: NoSchedule}]},
		status: {
			addresses: [{type: Hostname, address: n1}, {type: InternalIP, address: 10.0.0.1}],
			allocatable: {
				cpu: 63500m, nvidia.com/gpu: 8, nvidia.com/gpumem: 9000,
				habana.ai/gaudi: 2, rdma/hca: 1000, vpc.amazonaws.com/efa: 4},
			conditions: [
				{type: Ready, status: 'True'},
				{type: DiskPressure, status: 'False'},
				{type: KernelDeadlock, status: 'True', reason: DockerHung}]}`)

	data := c.latest(events.KindNode, "n1")
	equal(t, data.Node.Roles, "[worker]")
	equal(t, data.Node.Zone, "a")
	equal(t, data.Node.Group, "a100")
	equal(t, data.Node.Taints, "[gpu=yes:NoSchedule]")
	equal(t, data.Node.Address, "10.0.0.1")
	equal(t, data.Node.Allocatable["cpu"], 63.5)
	equal(t, data.Node.Accelerators, []events.Accelerator{
		{Resource: "habana.ai/gaudi", Count: 2},
		{Resource: "nvidia.com/gpu", Count: 8, Model: "A100"},
	})
	equal(t, data.Cause.Code, "node_pressure")
	equal(t, data.Cause.Summary, "Node n1 reports KernelDeadlock: DockerHung.")
}

func TestALostAcceleratorExplainsOnlyAPodThatUsedOne(t *testing.T) {
	const requestsGPU = "spec: {containers: [{name: main, resources: {requests: {nvidia.com/gpu: 1}}}]}"
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0))
	c.apply(node1, "status: {allocatable: {nvidia.com/gpu: 8}}")
	c.applyPod("gpu", requestsGPU, running)
	c.applyPod("cpu", running)

	c.advanceTo(50)
	c.applyPod("gpu", failedAt(50))
	c.applyPod("cpu", failedAt(50))
	c.advanceTo(60)
	c.apply(node1, "status: {allocatable: {nvidia.com/gpu: 7}}")
	equal(t, c.latest(events.KindNode, "n1").Cause.Summary, "Node n1 has lost 1 of its 8 nvidia.com/gpu.")
	c.wantTask("gpu", "failed device_lost infrastructure")
	c.wantTask("cpu", "failed exit_code user")

	// GPUs that have been split into MIG devices are not lost.
	c.apply(node1, "status: {allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-1g.10gb: 49}}")
	equal(t, c.latest(events.KindNode, "n1").Cause, nil)
}
