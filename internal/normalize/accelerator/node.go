package accelerator

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// Node is what a node says of its accelerators. The zero value is a node that says nothing.
type Node struct {
	// Labels need hold only those for which [Table.ReadsLabel] is true.
	Labels map[string]string
	HAMi   HAMi
	// Capacity is how many units of each accelerator's resource it has when all are healthy.
	Capacity map[string]int
}

// ReadsLabel reports whether a node's label can bear on the count or the model of an accelerator.
func (t Table) ReadsLabel(key string) bool {
	if isNVIDIAStyleLabel(key) || strings.HasSuffix(key, productNameSuffix) || strings.HasSuffix(key, gaudiSuffix) {
		return true
	}
	if key == gkePartitionLabel || slices.Contains(cloudModelLabels, key) {
		return true
	}
	return t.find(func(e *Entry) bool {
		return key == e.ReplicasLabel || key == e.CountLabel || slices.Contains(e.ModelLabels, key)
	}) != nil
}

// IsLabeled reports whether the program that describes a node's GPUs has written its labels.
// It does that some time after the node has joined, and takes them away while it is down.
func (n Node) IsLabeled() bool {
	for key := range n.Labels {
		if isNVIDIAStyleLabel(key) {
			return true
		}
	}
	return false
}

func isNVIDIAStyleLabel(key string) bool {
	return strings.HasSuffix(key, productSuffix) || strings.HasSuffix(key, replicasSuffix)
}

// number returns a label's value, or 0 if that is no number.
func (n Node) number(label string) int {
	text, ok := n.Labels[label]
	if !ok {
		return 0
	}
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return int(value)
}

// OfferedBy says how much a node offers of each accelerator in its capacity, which may be 0.
// Hardware that the node lists under several resources comes once.
func (t Table) OfferedBy(node Node, allocatable map[string]float64) []events.Accelerator {
	var offered []events.Accelerator
	for _, resource := range slices.Sorted(maps.Keys(node.Capacity)) {
		entry := t.forResource(resource)
		if !entry.counts() || firstMatching(entry.SameAs, node.Capacity, resource) != "" {
			continue
		}
		offered = append(offered, events.Accelerator{
			Resource: resource,
			Count:    int(allocatable[resource]),
			Devices:  rounded(entry.devicesOffered(resource, node, allocatable)),
			Model:    entry.model(resource, node),
		})
	}
	return offered
}

func (e *Entry) devicesOffered(resource string, node Node, allocatable map[string]float64) float64 {
	units := allocatable[resource]
	if node.HAMi.divides(resource, node.Capacity[resource]) {
		return units * float64(node.HAMi.Devices) / float64(node.HAMi.Units)
	}
	if percent := firstMatching(e.Percent, allocatable, resource); percent != "" {
		return min(units, allocatable[percent]/wholePercent)
	}
	return units * e.unit(resource, node)
}

// OfferedThroughDRA is OfferedBy for a node that has no resource for its accelerators, so that
// only a label counts them.
func (t Table) OfferedThroughDRA(node Node) []events.Accelerator {
	entry := t.find(func(e *Entry) bool { return node.number(e.CountLabel) > 0 })
	if entry == nil || !t.CountsDriver(entry.Drivers[0]) {
		return nil
	}

	driver := entry.Drivers[0]
	count := node.number(entry.CountLabel)
	profile := MIGProfile(node.Labels[vendorOf(driver)+"/gpu"+productSuffix])
	model := entry.model(driver, node)
	devices := rounded(float64(count) * entry.claimedUnit(profile, model))
	return []events.Accelerator{{Resource: driver, Count: count, Devices: devices, Model: model}}
}
