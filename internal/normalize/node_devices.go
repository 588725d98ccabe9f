package normalize

// This file works out how many accelerators a node should have, so that a loss can be seen.

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/accelerator"
	"github.com/taskwire/taskwire/pkg/events"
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
func (n *node) setAccelerators(obj *corev1.Node, old *node) {
	var before nodePrivate
	if old != nil {
		before = old.nodePrivate
	}
	n.ExpectedAccelerators = expectedAccelerators(obj, n.Node.Allocatable, before.ExpectedAccelerators)
	for resource := range n.ExpectedAccelerators {
		n.allowForSharing(obj, resource, before.Sharing[resource])
	}
	n.Node.Accelerators = listAccelerators(obj, n.Node.Allocatable, n.ExpectedAccelerators)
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
		n.ExpectedAccelerators[resource] = min(n.ExpectedAccelerators[resource], int(capacity.Value()))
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
func expectedAccelerators(obj *corev1.Node, allocatable map[string]float64, before map[string]int) map[string]int {
	expected := map[string]int{}
	for resource, amount := range inBaseUnits(obj.Status.Capacity) {
		expected[resource] = int(amount)
	}

	gained := false
	for resource, amount := range allocatable {
		expected[resource] = max(expected[resource], int(amount))
		if accelerator.CanBeLost(resource) && int(amount) > before[resource] {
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

	maps.DeleteFunc(expected, func(resource string, _ int) bool { return !accelerator.CanBeLost(resource) })
	if len(expected) == 0 {
		return nil
	}
	return expected
}

// listAccelerators says how many of each expected accelerator a node offers, which may be 0.
func listAccelerators(obj *corev1.Node, allocatable map[string]float64, expected map[string]int) []events.Accelerator {
	var list []events.Accelerator
	for _, resource := range slices.Sorted(maps.Keys(expected)) {
		if !accelerator.Is(resource) {
			continue // It counts the cores of devices that are listed.
		}
		list = append(list, events.Accelerator{
			Resource: resource,
			Count:    int(allocatable[resource]),
			Model:    acceleratorModel(obj.Labels, resource),
		})
	}
	return list
}

// acceleratorModel finds a product name in the labels of the vendor, or else of the cloud.
func acceleratorModel(labels map[string]string, resource string) string {
	vendor, _, _ := strings.Cut(resource, "/")
	return firstValue(labels,
		resource+".product",
		resource+".product-name",
		vendor+"/gpu.product",
		vendor+"/gpu.product-name",
		vendor+"/product.name",
		"cloud.google.com/gke-accelerator",
		"cloud.google.com/gke-tpu-accelerator",
		"k8s.amazonaws.com/accelerator",
		"karpenter.k8s.aws/instance-gpu-name",
		"aliyun.accelerator/nvidia_name",
		"accelerator",
	)
}
