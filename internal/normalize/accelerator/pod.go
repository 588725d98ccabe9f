package accelerator

import (
	"cmp"
	"slices"

	"github.com/taskwire/taskwire/pkg/events"
)

// Claimed is some like devices that a ResourceClaim was allocated. Its JSON is a stored format.
type Claimed struct {
	Driver string `json:"driver"`
	// Profile is set if they are MIG slices.
	Profile string `json:"profile,omitempty"`
	// Count is a fraction if several pods share the claim.
	Count float64 `json:"count"`
	// ForRequests marks a claim that the scheduler made to meet the pod's extended resources.
	ForRequests bool `json:"forRequests,omitempty"`
}

// HeldBy returns what a pod holds on a node by its requests and its claims, sorted by resource.
func (t Table) HeldBy(requests map[string]float64, claims []Claimed, node Node) []events.PodAccelerator {
	held := t.requested(requests, node)
	hasRequests := len(held) > 0
	for _, claimed := range claims {
		isCountedAlready := claimed.ForRequests && hasRequests
		if !isCountedAlready {
			held = t.addClaimed(held, claimed, node)
		}
	}
	if len(held) == 0 && len(t) > 0 {
		held = ignoredByUser(requests)
	}

	for i := range held {
		held[i].Devices = rounded(held[i].Devices)
	}
	slices.SortFunc(held, func(a, b events.PodAccelerator) int { return cmp.Compare(a.Resource, b.Resource) })
	return held
}

func (t Table) requested(requests map[string]float64, node Node) []events.PodAccelerator {
	var held []events.PodAccelerator
	for resource, units := range requests {
		entry := t.forResource(resource)
		if units <= 0 || !entry.counts() || t.requestsSameDevices(requests, entry, resource) {
			continue
		}

		unit := entry.unit(resource, node)
		if percent := firstMatching(entry.Percent, requests, resource); percent != "" {
			unit = min(requests[percent]/wholePercent, 1)
		}
		held = append(held, events.PodAccelerator{
			Resource: resource,
			Devices:  units * unit,
			Model:    entry.model(resource, node),
		})
	}
	return held
}

// requestsSameDevices reports whether another of a pod's requests counts the devices of this one.
func (t Table) requestsSameDevices(requests map[string]float64, entry *Entry, resource string) bool {
	for other, units := range requests {
		if other != resource && units > 0 && matchesAny(entry.SameAs, other) && t.Counts(other) {
			return true
		}
	}
	return false
}

func (t Table) addClaimed(held []events.PodAccelerator, claimed Claimed, node Node) []events.PodAccelerator {
	entry := t.forDriver(claimed.Driver)
	if !entry.counts() {
		return held
	}

	model := entry.model(claimed.Driver, node)
	devices := claimed.Count * entry.claimedUnit(claimed.Profile, model)
	index := slices.IndexFunc(held, func(kind events.PodAccelerator) bool { return kind.Resource == claimed.Driver })
	if index < 0 {
		return append(held, events.PodAccelerator{Resource: claimed.Driver, Devices: devices, Model: model})
	}
	held[index].Devices += devices
	return held
}

// claimedUnit returns how much of a physical device one of a DRA driver's devices is.
func (e *Entry) claimedUnit(profile, model string) float64 {
	if e.UnitsPerDevice > 0 {
		return 1 / e.UnitsPerDevice
	}
	return migShare(profile, model)
}

// ignoredByUser lists, with no devices, the requests that only the built-in table counts. If the
// pod listed nothing, the archiver would take it for an older watcher's, and count them.
func ignoredByUser(requests map[string]float64) []events.PodAccelerator {
	held := Table{}.requested(requests, Node{})
	for i := range held {
		held[i].Devices = 0
	}
	return held
}

// AveragePercents returns, for each percentage that a pod's containers ask for, its average over
// all their devices. It is nil if there is none. A pod's requests are sums over its containers,
// which is wrong for these: two containers that each want 30% of a GPU do not want 60% of two.
func (t Table) AveragePercents(containers []map[string]float64) map[string]float64 {
	var averages map[string]float64
	for _, requests := range containers {
		for resource := range requests {
			entry := t.forResource(resource)
			if !entry.counts() {
				continue
			}
			percent := firstMatching(entry.Percent, requests, resource)
			if percent == "" {
				continue
			}
			if averages == nil {
				averages = map[string]float64{}
			}
			averages[percent] = averagePercent(containers, resource, percent)
		}
	}
	return averages
}

// averagePercent takes a container that asks for no percentage to want its devices whole.
func averagePercent(containers []map[string]float64, resource, percent string) float64 {
	var units, total float64
	for _, requests := range containers {
		units += requests[resource]
		total += requests[resource] * min(cmp.Or(requests[percent], wholePercent), wholePercent)
	}
	return total / units
}
