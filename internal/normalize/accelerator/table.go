// Package accelerator counts GPUs, TPUs and similar devices. It counts physical devices, so
// a quarter of a GPU is 0.25, in whatever units the pod asked for it.
//
// Read builtin.yaml first: it is the built-in table, and users add entries of the same form
// under the setting "accelerators". table.go defines that form. pod.go and node.go count what
// a pod holds and what a node offers, with the help of share.go and model.go.
package accelerator

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

//go:embed builtin.yaml
var builtinText string

var builtin = yamlfile.Must[Entry](builtinText)

// minUnitsPerDevice allows for a unit that is a whole board or rack of devices.
const minUnitsPerDevice = 0.001

// Table holds the user's entries. The built-in ones are tried after them, so the
// zero Table is ready to use.
type Table []Entry

// Entry says how to count some extended resources or DRA drivers. Their names are patterns,
// as for [path.Match], and match in any letter case.
type Entry struct {
	Resources []string `yaml:"resources"`
	Drivers   []string `yaml:"drivers"`
	// Ignore says that they are not accelerators.
	Ignore bool `yaml:"ignore"`

	// UnitsPerDevice is how many units make one device, if that is the same on every node.
	UnitsPerDevice float64 `yaml:"unitsPerDevice"`
	// ReplicasLabel is a node's label that gives that number.
	ReplicasLabel string `yaml:"replicasLabel"`
	// Percent are resources with which a container asks for only a percentage of each device.
	Percent []string `yaml:"percent"`
	// SameAs are resources that count the same devices. A pod or a node that has one of them is
	// counted by that alone. On a node, they also show how many of these units make a device.
	SameAs []string `yaml:"sameAs"`

	// ModelLabels are a node's labels that name the product, ahead of the usual ones.
	ModelLabels []string `yaml:"modelLabels"`
	// CountLabel is a node's label that says how many devices the first of Drivers has there.
	CountLabel string `yaml:"countLabel"`
}

// Check implements yamlfile.Row.
func (e Entry) Check() error {
	if len(e.Resources) == 0 && len(e.Drivers) == 0 {
		return errors.New("an entry needs resources or drivers, like resources: [example.com/accel]")
	}
	if err := e.checkNames(); err != nil {
		return err
	}

	isInRange := e.UnitsPerDevice >= minUnitsPerDevice && !math.IsInf(e.UnitsPerDevice, 0)
	if e.UnitsPerDevice != 0 && !isInRange {
		return fmt.Errorf("unitsPerDevice must be a number from %g up, like 100 for a resource that counts percent",
			minUnitsPerDevice)
	}
	if e.UnitsPerDevice > 0 && e.ReplicasLabel != "" {
		return errors.New("give either unitsPerDevice or replicasLabel, not both")
	}
	if e.CountLabel != "" && len(e.Drivers) == 0 {
		return errors.New("countLabel needs drivers: a node gives the count of a resource by itself")
	}
	return nil
}

func (e Entry) checkNames() error {
	for _, resource := range slices.Concat(e.Resources, e.Percent, e.SameAs) {
		if !isExtended(resource) {
			return fmt.Errorf("%.80q is not an extended resource: write it with its domain, like example.com/accel",
				resource)
		}
	}
	for _, driver := range e.Drivers {
		if driver == "" || isExtended(driver) {
			return fmt.Errorf("%.80q is not a DRA driver: write it like accel.example.com", driver)
		}
	}
	for _, pattern := range slices.Concat(e.Resources, e.Percent, e.SameAs, e.Drivers) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%.80q is not a pattern: use * for any characters, and close each [", pattern)
		}
	}
	return nil
}

// Counts reports whether an extended resource counts accelerators, whole or in parts.
func (t Table) Counts(resource string) bool { return t.forResource(resource).counts() }

// CountsDriver reports whether a DRA driver's devices are accelerators.
func (t Table) CountsDriver(driver string) bool { return t.forDriver(driver).counts() }

// IsUnknown reports whether a resource is an extended one that no entry mentions.
func (t Table) IsUnknown(resource string) bool {
	return isExtended(resource) && t.forResource(resource) == nil && !t.isPercent(resource)
}

// IsUnknownDriver reports whether no entry mentions a DRA driver.
func (t Table) IsUnknownDriver(driver string) bool { return t.forDriver(driver) == nil }

// SameDevices reports whether two resources count the same hardware, perhaps in other units.
func (t Table) SameDevices(a, b string) bool {
	entryA, entryB := t.forResource(a), t.forResource(b)
	if !entryA.counts() || !entryB.counts() {
		return false
	}
	return a == b || matchesAny(entryA.SameAs, b) || matchesAny(entryB.SameAs, a)
}

// counts reports whether an entry is about accelerators. e may be nil.
func (e *Entry) counts() bool { return e != nil && !e.Ignore }

func (t Table) forResource(resource string) *Entry {
	if !isExtended(resource) {
		return nil
	}
	return t.find(func(e *Entry) bool { return matchesAny(e.Resources, resource) })
}

func (t Table) forDriver(driver string) *Entry {
	return t.find(func(e *Entry) bool { return matchesAny(e.Drivers, driver) })
}

func (t Table) isPercent(resource string) bool {
	return t.find(func(e *Entry) bool { return matchesAny(e.Percent, resource) }) != nil
}

// find returns the first entry that matches, or nil.
func (t Table) find(matches func(*Entry) bool) *Entry {
	for _, entries := range [][]Entry{t, builtin} {
		for i := range entries {
			if matches(&entries[i]) {
				return &entries[i]
			}
		}
	}
	return nil
}

// isExtended tells a resource such as nvidia.com/gpu from Kubernetes' own, such as memory.
func isExtended(resource string) bool { return strings.Contains(resource, "/") }

func matchesAny(patterns []string, name string) bool {
	if len(patterns) == 0 {
		return false
	}
	name = strings.ToLower(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), name) // Check has refused bad patterns.
		return matches
	})
}

// firstMatching returns, of the resources that match and whose amount is above 0, the first
// in alphabetical order. It leaves out the resource except, and returns "" if there is none.
func firstMatching[N int | float64](patterns []string, amounts map[string]N, except string) string {
	var first string
	for resource, amount := range amounts {
		isEarlier := first == "" || resource < first
		if amount > 0 && resource != except && isEarlier && matchesAny(patterns, resource) {
			first = resource
		}
	}
	return first
}
