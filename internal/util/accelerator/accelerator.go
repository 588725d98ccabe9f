// Package accelerator tells which of a cluster's resources are GPUs and their like.
package accelerator

import (
	"regexp"
	"strings"
)

// other matches the extended resources that are network devices, plain Linux
// devices, or shares of an accelerator.
var other = regexp.MustCompile(`(?i)kubernetes\.io/|k8s\.io/|vpc\.amazonaws|networking|smarter-devices|kubevirt|` +
	`rdma|roce|hca|sriov|infiniband|mlnx|hostdev|netdevice|[-/_](efa|eni|nic|ib|vf|fuse|kvm|tun)\b|mem|cores?\b|cpu|percent`)

// Is reports whether a resource counts accelerators. Any vendor's does, unless
// its name says that it is something else.
func Is(resource string) bool {
	return resource == "nvidia.com/gpu" || strings.Contains(resource, "/") && !other.MatchString(resource)
}
