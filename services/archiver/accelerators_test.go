package archiver_test

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const migResource = "nvidia.com/mig-1g.10gb"

// holding gives a pod's event a request for one resource, and the devices that the watcher counted for it.
func holding(event events.Event, resource string, units, devices float64) events.Event {
	event.Data.Pod.Requests = map[string]float64{resource: units}
	event.Data.Pod.Accelerators = []events.PodAccelerator{{Resource: resource, Devices: devices}}
	return event
}

// fromAnOlderWatcher gives a pod's event only a request.
func fromAnOlderWatcher(event events.Event, resource string, units float64) events.Event {
	event.Data.Pod.Requests = map[string]float64{resource: units}
	event.Data.Pod.Accelerators = nil
	return event
}

func TestAPodIsBilledForItsPhysicalDevices(t *testing.T) {
	ended := func(uid string) events.Event {
		return gpuPod{task: "t", uid: uid, node: "n", from: hour(0), until: hour(1)}.failed()
	}
	const figures = "SELECT uid || ' ' || milli_gpus FROM taskwire.pod_records ORDER BY uid"

	h := newHarness(t)
	h.publish(
		holding(ended("counted"), gpuResource, 1, 0.25),
		holding(ended("ignored"), "xilinx.com/u250", 1, 0),
		holding(ended("late"), gpuResource, 1, 1),
		fromAnOlderWatcher(ended("older"), "koordinator.sh/gpu", 50),
		fromAnOlderWatcher(ended("sgx"), "sgx.intel.com/epc", 4096),
		fromAnOlderWatcher(ended("stored"), migResource, 1),
	)
	h.start()
	h.awaitArchived()

	// The release counted a MIG slice as a whole GPU. A later event does not change that, but a later count does.
	h.sql("UPDATE taskwire.pod_records SET milli_gpus = 1000 WHERE uid = 'stored'")
	h.publish(fromAnOlderWatcher(ended("stored"), migResource, 1), holding(ended("late"), gpuResource, 1, 0.5))
	h.awaitArchived()
	h.wantRows(figures, "counted 250", "ignored 0", "late 500", "older 500", "sgx 0", "stored 1000")
}

func TestANodeSaysHowManyPhysicalDevicesAreInUse(t *testing.T) {
	running := func(uid, node string) events.Event {
		return gpuPod{task: "t", uid: uid, node: node, from: hour(1)}.running()
	}
	mixed := gpuNodeEvent("mixed", hour(0), nil)
	mixed.Data.Node.Accelerators = []events.Accelerator{
		{Resource: gpuResource, Count: 7, Devices: 7},
		{Resource: migResource, Count: 7, Devices: 1},
	}

	h := newHarness(t)
	h.publish(
		mixed,
		holding(running("whole", "mixed"), gpuResource, 2, 2),
		holding(running("slices", "mixed"), migResource, 3, 3.0/7),
		gpuNodeEvent("shared", hour(0), nil),
		holding(running("percent", "shared"), "koordinator.sh/gpu", 50, 0.5),
		holding(running("one", "shared"), gpuResource, 1, 1),
	)
	r := h.start()
	h.awaitArchived()

	for name, want := range map[string]string{
		"mixed":  "map[nvidia.com/gpu:2 nvidia.com/mig-1g.10gb:0.429]",
		"shared": "map[nvidia.com/gpu:1.5]",
	} {
		var nodes api.List[api.Node]
		r.get(api.NodesPath+"?name="+name, &nodes)
		if got := fmt.Sprint(nodes.Items[0].DevicesInUse); got != want {
			t.Errorf("node %s has %s in use, want %s", name, got, want)
		}
	}
}
