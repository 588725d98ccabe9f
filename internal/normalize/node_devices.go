package normalize

// This file works out how many accelerators a node should have, so that a loss can be seen.

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
)

// deviceSharing is how NVIDIA's labels say that a node divides its devices of one kind: it
// offers Count times Replicas of them. Its JSON is a stored format.
type deviceSharing struct {
	Product  string `json:"product,omitempty"`
	Replicas int    `json:"replicas"`
	// Count is the highest seen with this product and these replicas, since the label too
	// drops when a device is lost. It is 0 if there is no such label.
	Count int `json:"count,omitempty"`
}

// setAccelerators sets what a new version of a node offers, and what it should. old is nil
// for a new node.
func (n *node) setAccelerators(obj *corev1.Node, old *node, table accelerator.Table) {
	var before nodePrivate
	if old != nil {
		before = old.nodePrivate
	}
	n.ExpectedAccelerators = expectedAccelerators(obj, n.Node.Allocatable, before.ExpectedAccelerators, table)
	for resource := range n.ExpectedAccelerators {
		n.allowForSharing(obj, resource, before.Sharing[resource])
	}

	n.HAMi = accelerator.ReadHAMi(obj.Annotations)
	n.DeviceLabels = selectWhere(obj.Labels, func(key, _ string) bool { return table.ReadsLabel(key) })
	if old.acceleratorFacts().IsLabeled() && !n.acceleratorFacts().IsLabeled() {
		n.DeviceLabels = before.DeviceLabels
	}

	n.Node.Accelerators = table.OfferedBy(n.acceleratorFacts(), n.Node.Allocatable)
	if n.Node.Accelerators == nil && !hasDevicePlugin(obj, table) {
		n.Node.Accelerators = table.OfferedThroughDRA(n.acceleratorFacts())
	}
}

// hasDevicePlugin reports whether a node has a resource for accelerators, even with none on offer.
func hasDevicePlugin(obj *corev1.Node, table accelerator.Table) bool {
	for resource := range obj.Status.Capacity {
		if table.Counts(string(resource)) {
			return true
		}
	}
	return false
}

// acceleratorFacts is what a node says of its accelerators. n may be nil.
func (n *node) acceleratorFacts() accelerator.Node {
	if n == nil {
		return accelerator.Node{}
	}
	return accelerator.Node{Labels: n.DeviceLabels, HAMi: n.HAMi, Capacity: n.ExpectedAccelerators}
}

// describesDevicesAnew reports whether a node says more of its accelerators than when its pods were
// counted. Once it has its labels, a change in them is for later pods only. old is nil for a new node.
func (n *node) describesDevicesAnew(old *node) bool {
	before := old.acceleratorFacts()
	return !before.IsLabeled() && !sameState(n.acceleratorFacts(), before)
}

// expectedResources returns the resources that the node should have. Those that it lists as its
// accelerators come first, so that a loss is told in devices and not in their cores or percent.
func (n *node) expectedResources() []string {
	var resources []string
	for _, listed := range n.Node.Accelerators {
		resources = append(resources, listed.Resource)
	}
	for _, resource := range slices.Sorted(maps.Keys(n.ExpectedAccelerators)) {
		if !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources
}

// allowForSharing expects a resource anew if it is divided differently than before, as when
// time-slicing is turned off. The labels can change before the capacity does.
func (n *node) allowForSharing(obj *corev1.Node, resource string, before deviceSharing) {
	sharing := readSharing(obj.Labels, resource)
	switch {
	case sharing.Replicas == 0:
		sharing = before // The labels go while the program that writes them is down.
	case sharing.Replicas == before.Replicas && sharing.Product == before.Product:
		sharing.Count = max(sharing.Count, before.Count)
	case before.Replicas > 0:
		capacity := obj.Status.Capacity[corev1.ResourceName(resource)]
		n.ExpectedAccelerators[resource] = min(n.ExpectedAccelerators[resource], int(wholeUnits(capacity)))
	}
	if sharing.Replicas == 0 {
		return
	}

	n.Sharing = overlay(n.Sharing, map[string]deviceSharing{resource: sharing})
	if sharing.Count > 0 {
		n.ExpectedAccelerators[resource] = min(n.ExpectedAccelerators[resource], sharing.Count*sharing.Replicas)
	}
}

func readSharing(labels map[string]string, resource string) deviceSharing {
	prefix := strings.TrimSuffix(resource, ".shared")
	return deviceSharing{
		Product:  firstValue(labels, prefix+".product"),
		Replicas: ptr.Deref(parseIndex(labels[prefix+".replicas"]), 0),
		Count:    ptr.Deref(parseIndex(labels[prefix+".count"]), 0),
	}
}

// expectedAccelerators is how many of each accelerator a node should have, or nil if it
// has none. That is the most that it has had, which before holds. But if it has gained
// some, they were made of others, as when MIG splits a GPU, and the count starts afresh.
func expectedAccelerators(
	obj *corev1.Node, allocatable map[string]float64, before map[string]int, table accelerator.Table,
) map[string]int {
	expected := map[string]int{}
	for resource, amount := range inBaseUnits(obj.Status.Capacity) {
		expected[resource] = int(amount)
	}

	gained := false
	for resource, amount := range allocatable {
		expected[resource] = max(expected[resource], int(amount))
		if table.Counts(resource) && int(amount) > before[resource] {
			gained = true
		}
	}
	if !gained {
		for resource, count := range before {
			expected[resource] = max(expected[resource], count)
		}
	}
	for resource, count := range before {
		// The kubelet keeps a resource that has been replaced in its capacity for some minutes.
		if allocatable[resource] == 0 && (gained || count == 0) {
			expected[resource] = 0
		}
	}

	maps.DeleteFunc(expected, func(resource string, _ int) bool { return !table.Counts(resource) })
	if len(expected) == 0 {
		return nil
	}
	return expected
}
