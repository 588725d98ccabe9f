package normalize

import (
	"fmt"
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
		{Resource: "habana.ai/gaudi", Count: 2, Devices: 2},
		{Resource: "nvidia.com/gpu", Count: 8, Devices: 8, Model: "A100"},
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
	equal(t, c.latest(events.KindTask, "gpu").Cause.Summary,
		"Node n1 lost a nvidia.com/gpu. Container main exited with code 1.")
	c.wantTask("cpu", "failed exit_code user")

	// GPUs that have been split into MIG devices are not lost.
	c.apply(node1, "status: {allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-1g.10gb: 49}}")
	equal(t, c.latest(events.KindNode, "n1").Cause, nil)
}

func TestAConditionsNameSaysWhenItIsTrouble(t *testing.T) {
	for condition, isTrouble := range map[string]bool{
		"StorageReady=False":          true,
		"StorageReady=True":           false,
		"StorageReady=Unknown":        false,
		"GPUHealthy=False":            true,
		"SufficientIP=False":          true,
		"SufficientIP=True":           false,
		"GpuUnhealthy=True":           true,
		"GpuUnhealthy=False":          false,
		"RuntimeNotReady=True":        true,
		"RuntimeNotReady=False":       false,
		"ReadonlyFilesystem=True":     true,
		"ReadonlyFilesystem=False":    false,
		"GPUHealth=True:GPUIsHealthy": false,
		"MaintenancePlanned=True":     false,
		"MaintenanceInProgress=True":  false,
		"DrainInProgress=True":        false,
		"Drained=True":                false,
		"VMEventScheduled=True":       false,
		"DrainFailed=True":            true,
		"NetworkUnavailable=False":    false,
	} {
		c := newFakeCluster(t)
		c.apply(node1, conditions("Ready", condition))
		if cause := c.latest(events.KindNode, "n1").Cause; (cause != nil) != isTrouble {
			t.Errorf("%s gives the cause %+v", condition, cause)
		}
	}
}

// requesting is a pod that asks for one of a resource.
func requesting(resource string) string {
	return "spec: {containers: [{name: main, resources: {requests: {" + resource + ": 1}}}]}"
}

func TestAConditionAboutAFailedDeviceExplainsAPodThatUsedOne(t *testing.T) {
	const (
		lost  = "failed device_lost infrastructure"
		plain = "failed exit_code user"
	)
	for condition, want := range map[string]string{
		"AcceleratedHardwareReady=False:NvidiaDoubleBitError":           lost,
		"SysLogsXIDError=True:SysLogsXIDErrorIsNotHealthy:ErrorCode:79": lost,
		"GpuMemWatch=True:GpuMemWatchIsNotHealthy":                      lost,
		"AcceleratedHardwareReady=False:NvidiaXID31Error":               plain,
		"GpuThermalWatch=True:GpuThermalWatchIsNotHealthy":              plain,
		"StorageReady=False:IODelays":                                   plain,
	} {
		t.Run(condition, func(t *testing.T) {
			c := newFakeCluster(t)
			c.apply(node1, nodeReady("True", 0))
			c.applyPod("before", requesting("nvidia.com/gpu"), failedAt(15))
			c.apply(node1, conditions("Ready", condition))
			c.applyPod("after", requesting("nvidia.com/gpu"), failedAt(25))
			c.applyPod("much-later", requesting("nvidia.com/gpu"), failedAt(3600))
			c.applyPod("cpu", failedAt(25))

			c.wantTask("before", want)
			c.wantTask("after", want)
			c.wantTask("much-later", plain)
			c.wantTask("cpu", plain)
		})
	}
}

func TestALostIPUOrNeuronCoreIsTiedToItsPods(t *testing.T) {
	const (
		ipu    = "c600.graphcore.ai/ipu"
		device = "aws.amazon.com/neuron"
		core   = "aws.amazon.com/neuroncore"
	)
	for _, test := range []struct{ lost, requested string }{{ipu, ipu}, {core, core}, {device, core}, {core, device}} {
		c := newFakeCluster(t)
		c.apply(node1, nodeReady("True", 0),
			fmt.Sprintf("status: {allocatable: {%s: 8, %s: 8, %s: 16}}", ipu, device, core))
		c.advanceTo(9)
		c.applyPod("p", requesting(test.requested), failedAt(9))
		c.apply(node1, fmt.Sprintf("status: {allocatable: {%s: 7}}", test.lost))

		data := c.latest(events.KindNode, "n1")
		equal(t, data.Cause.Reason, test.lost)
		equal(t, len(data.Node.Accelerators), 2) // Cores are not listed beside their devices.
		c.wantPod("p", "failed device_lost infrastructure")
	}
}

func TestAChangeInTimeSlicingIsNoLoss(t *testing.T) {
	labeled := func(count, replicas int) string {
		return fmt.Sprintf("metadata: {labels: {nvidia.com/gpu.count: '%d', nvidia.com/gpu.replicas: '%d'}}",
			count, replicas)
	}
	offering := func(count int) string {
		return fmt.Sprintf("status: {capacity: {nvidia.com/gpu: %[1]d}, allocatable: {nvidia.com/gpu: %[1]d}}", count)
	}

	for name, changes := range map[string][]string{
		"the labels first":   {labeled(8, 2), offering(16)},
		"the capacity first": {offering(16), labeled(8, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.apply(node1, nodeReady("True", 0), labeled(8, 4), offering(32))
			for _, change := range changes {
				c.apply(node1, change)
			}
			equal(t, c.latest(events.KindNode, "n1").Cause, nil)

			// A real loss lowers the label too.
			c.apply(node1, labeled(7, 2), offering(14))
			equal(t, c.latest(events.KindNode, "n1").Cause.Summary, "Node n1 has lost 2 of its 16 nvidia.com/gpu.")
		})
	}
}

func TestAResourceThatWasRenamedIsNoLossWhileItLingersInTheCapacity(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0),
		"status: {capacity: {nvidia.com/gpu.shared: 32}, allocatable: {nvidia.com/gpu.shared: 32}}")
	c.apply(node1,
		"status: {capacity: {nvidia.com/gpu: 8}, allocatable: {nvidia.com/gpu: 8, nvidia.com/gpu.shared: 0}}")
	c.apply(node1, nodeReady("True", 0))
	equal(t, c.latest(events.KindNode, "n1").Cause, nil)
}
