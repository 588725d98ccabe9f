package accelerator

// This file works out how much of a physical device one unit of a resource is.

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	// sharedSuffix ends the name of a resource that NVIDIA's plugin has renamed for time-slicing or MPS.
	// The node's labels keep the plain name.
	sharedSuffix   = ".shared"
	replicasSuffix = ".replicas"
	// gkePartitionLabel gives the MIG profile of every GPU on one of GKE's nodes.
	gkePartitionLabel = "cloud.google.com/gke-gpu-partition-size"

	wholePercent = 100
)

// migProfile finds a MIG profile in the name of a resource (mig-3g.20gb), a product (MIG-3g.20gb) or a
// DRA device (mig-3g20gb). Its groups are the compute slices of a compute instance, as in mig-1c.3g.20gb,
// those of the GPU instance, and the gigabytes.
var migProfile = regexp.MustCompile(`(?i)\bmig-(?:(\d)c[.-]?)?(\d)g[.-]?(\d+)gb`)

// A GPU has seven compute slices, except for these products.
var (
	hasFourSlices = regexp.MustCompile(`(?i)\bA30\b|RTX.PRO.6000`)
	hasTwoSlices  = regexp.MustCompile(`(?i)RTX.PRO.(4500|5000)`)
)

// unit returns how much of a device one unit of a resource is on a node. Where neither the
// table, the resource's name nor the node says, it is 1.
func (e *Entry) unit(resource string, node Node) float64 {
	if e.UnitsPerDevice > 0 {
		return 1 / e.UnitsPerDevice
	}
	if whole := firstMatching(e.SameAs, node.Capacity, resource); whole != "" && node.Capacity[resource] > 0 {
		return float64(node.Capacity[whole]) / float64(node.Capacity[resource])
	}

	profile := cmp.Or(
		MIGProfile(resource),
		MIGProfile(node.Labels[labelPrefix(resource)+productSuffix]),
		MIGProfile("mig-"+node.Labels[gkePartitionLabel]),
	)
	share := 1.0
	if profile != "" {
		share = migShare(profile, e.model(resource, node))
	}
	return share / float64(e.replicas(resource, node))
}

// replicas returns how many times over a node offers each device.
func (e *Entry) replicas(resource string, node Node) int {
	if node.Capacity[resource+sharedSuffix] > 0 {
		return 1 // Only the devices under the other name are shared.
	}
	return max(node.number(labelPrefix(resource)+replicasSuffix), node.number(e.ReplicasLabel), 1)
}

// labelPrefix is how the labels that describe a resource begin.
func labelPrefix(resource string) string { return strings.TrimSuffix(resource, sharedSuffix) }

// MIGProfile returns the part of a name that is a MIG profile, or "" if it has none.
func MIGProfile(name string) string {
	if !strings.Contains(name, "gb") {
		return "" // Nearly every pod is spared the regular expression.
	}
	return migProfile.FindString(name)
}

// migShare returns a MIG profile's part of a GPU's compute slices, or 1 for the empty profile.
func migShare(profile, model string) float64 {
	match := migProfile.FindStringSubmatch(profile)
	if match == nil {
		return 1
	}
	held, _ := strconv.Atoi(cmp.Or(match[1], match[2]))
	instanceSlices, _ := strconv.Atoi(match[2])
	gigabytes, _ := strconv.Atoi(match[3])

	// Only the A30 has 6 GB to a slice, so its profiles show it even with no label.
	isA30Profile := gigabytes == 6*instanceSlices
	total := 7
	switch {
	case isA30Profile || hasFourSlices.MatchString(model):
		total = 4
	case hasTwoSlices.MatchString(model):
		total = 2
	}
	return min(float64(held)/float64(total), 1)
}

// rounded keeps six decimal places, so that 49 sevenths are 7 and not 6.999999999999999.
func rounded(devices float64) float64 {
	const scale = 1e6
	return math.Round(devices*scale) / scale
}
