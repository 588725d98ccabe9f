package normalize

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/accelerator"
	"github.com/taskwire/taskwire/pkg/events"
)

// readAccelerators also returns how many of each the node should have: what it
// has had, unless some were turned into another kind, as by MIG.
func readAccelerators(obj *corev1.Node, allocatable map[string]float64, had map[string]int) (list []events.Accelerator, expected map[string]int) {
	expected = map[string]int{}
	for resource, amount := range quantities(obj.Status.Capacity) {
		expected[resource] = int(amount)
	}
	gained := false
	for resource, amount := range allocatable {
		expected[resource] = max(expected[resource], int(amount))
		gained = gained || accelerator.Is(resource) && int(amount) > had[resource]
	}
	for resource, count := range had {
		if !gained {
			expected[resource] = max(expected[resource], count)
		}
	}
	maps.DeleteFunc(expected, func(resource string, _ int) bool { return !accelerator.Is(resource) })
	for _, resource := range slices.Sorted(maps.Keys(expected)) {
		vendor, _, _ := strings.Cut(resource, "/")
		list = append(list, events.Accelerator{Resource: resource, Count: int(allocatable[resource]), Model: firstOf(obj.Labels,
			resource+".product", resource+".product-name", vendor+"/gpu.product", vendor+"/gpu.product-name", vendor+"/product.name",
			"cloud.google.com/gke-accelerator", "cloud.google.com/gke-tpu-accelerator", "k8s.amazonaws.com/accelerator",
			"karpenter.k8s.aws/instance-gpu-name", "aliyun.accelerator/nvidia_name", "accelerator")})
	}
	return list, choose(len(expected) > 0, expected, nil)
}

// lostDevices is the cause of a node that offers fewer accelerators than it should.
func lostDevices(n *node) *events.Cause {
	for _, a := range n.Node.Accelerators {
		if expected := n.Expected[a.Resource]; a.Count < expected {
			return newCause(events.CauseDeviceLost, events.FaultInfrastructure, a.Resource, "",
				"Node %s has lost %d of its %d %s", n.Node.Name, expected-a.Count, expected, a.Resource)
		}
	}
	return nil
}

// A device plugin notices a dead device some time after the program does, and a
// program that hangs on one dies some time after that.
const deviceLag, hangTime = 2 * time.Minute, 10 * time.Minute

// lostDevice blames a bad exit on the node, if that lost a device of the pod's kind at the time.
func (e evidence) lostDevice(exit *events.Cause) *events.Cause {
	if e.node == nil || e.node.Cause == nil || e.node.Cause.Code != events.CauseDeviceLost {
		return exit
	}
	loss := e.node.Cause
	if e.Requests[loss.Reason] == 0 || e.StartedAt.After(loss.At) || exit.At.Before(loss.At.Add(-deviceLag)) || exit.At.After(loss.At.Add(hangTime)) ||
		exit.Signature == "cuda_oom" {
		return exit
	}
	exit.Code, exit.Fault = events.CauseDeviceLost, events.FaultInfrastructure
	exit.Summary = sentence(strings.TrimSuffix(exit.Summary, ".") + ", as node " + e.Node + " lost a " + loss.Reason)
	return exit
}

// blameDevices looks again at the pods that failed on a node just before it said so.
func (c *Core) blameDevices(node string) {
	var failed []*pod
	for p := range c.pods.MayContain(node) {
		if p.Pod.Node == node && p.Cause != nil && p.Cause.Code == events.CauseExitCode {
			failed = append(failed, p)
		}
	}
	slices.SortFunc(failed, func(a, b *pod) int { return cmp.Compare(a.Pod.UID, b.Pod.UID) })
	for _, p := range failed {
		c.rejudge(p)
	}
}
