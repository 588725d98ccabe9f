// Package accelerator tells which Kubernetes resource names count GPUs, TPUs and
// similar devices. There is no list of vendors to keep up to date: every extended
// resource counts, unless its name shows that it is something else.
package accelerator

import (
	"regexp"
	"strings"
)

// notAccelerator matches the names of extended resources that count something else.
var notAccelerator = regexp.MustCompile(`(?i)` + strings.Join([]string{
	// The resources of Kubernetes itself, of network plugins and of generic device plugins.
	`kubernetes\.io/|k8s\.io/|vpc\.amazonaws|networking|smarter-devices|kubevirt`,
	// Network devices.
	`rdma|roce|hca|sriov|infiniband|mlnx|hostdev|netdevice`,
	// Network and Linux devices whose names are so short that they must be a whole word.
	`[-/_](efa|eni|nic|ib|vf|fuse|kvm|tun)\b`,
	// Shares of a device, such as nvidia.com/gpumem. A vendor's name, such as graphcore.ai, does not count.
	`/.*(mem|cores?\b|cpu|percent)`,
}, "|"))

// Is reports whether a resource counts accelerators. "amd.com/gpu" and
// "google.com/tpu" do; "memory" and "rdma/hca" do not.
func Is(resource string) bool {
	if resource == "nvidia.com/gpu" {
		return true // The commonest case is spared the regular expression.
	}
	isExtended := strings.Contains(resource, "/")
	return isExtended && !notAccelerator.MatchString(resource)
}

// AWS's nodes list the same Neuron hardware both as whole devices and as their cores.
const (
	neuronPrefix = "aws.amazon.com/neuron"
	neuronCore   = neuronPrefix + "core"
)

// CanBeLost reports whether a node that offers less of a resource has failed hardware.
// Besides the accelerators, that is so for cores that are handed out one by one.
func CanBeLost(resource string) bool { return Is(resource) || resource == neuronCore }

// SameDevices reports whether two resources count the same hardware, perhaps in other units.
func SameDevices(a, b string) bool {
	return a == b || strings.HasPrefix(a, neuronPrefix) && strings.HasPrefix(b, neuronPrefix)
}
