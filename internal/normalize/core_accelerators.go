package normalize

// This file keeps each pod's accelerators up to date. They follow from the pod, its node and its
// ResourceClaims, which arrive in any order.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxDeviceNames bounds Core.deviceNames, and so the notices about names that the table lacks.
const maxDeviceNames = 1000

// updateAccelerators counts a pod's accelerators once it has been scheduled, and again if its part
// of a claim changes. A later change in how its node shares devices does not reach it. old is nil
// for a new pod.
func (c *Core) updateAccelerators(p, old *pod) {
	if p.Pod.Node == "" {
		return
	}
	claimsChanged := false
	if c.claims.hasHolder(p.Pod.UID) {
		parts := c.claims.partsOf(p.Pod.UID, p.Claims)
		claimsChanged = !sameState(parts, p.Claims)
		p.Claims = parts
	}
	// A pod that ended under an older watcher keeps the figure that it was stored with.
	hadEnded := old != nil && old.hasEnded()
	isUncounted := p.Pod.Accelerators == nil && !hadEnded
	if claimsChanged || isUncounted {
		p.Pod.Accelerators = c.countAccelerators(p)
	}
}

// countAccelerators returns what a pod holds, by what its node says now.
func (c *Core) countAccelerators(p *pod) []events.PodAccelerator {
	requests := p.Pod.Requests
	if p.AveragePercents != nil {
		requests = overlay(requests, p.AveragePercents)
	}
	var claimed []accelerator.Claimed
	for _, part := range p.Claims {
		claimed = append(claimed, part.Devices...)
	}
	return c.cfg.Accelerators.HeldBy(requests, claimed, c.nodes.get(p.Pod.Node).acceleratorFacts())
}

// averagePercents is accelerator.Table.AveragePercents for a pod with several containers.
func (c *Core) averagePercents(obj *corev1.Pod, requests map[string]float64) map[string]float64 {
	if len(obj.Spec.Containers) < 2 || c.cfg.Accelerators.AveragePercents([]map[string]float64{requests}) == nil {
		return nil
	}
	var containers []map[string]float64
	for _, container := range atMost(obj.Spec.Containers, maxItems) {
		resources := container.Resources
		containers = append(containers, overlay(inBaseUnits(resources.Limits), inBaseUnits(resources.Requests)))
	}
	return c.cfg.Accelerators.AveragePercents(containers)
}

// recountOnNode counts anew for the pods that were seen before their node had described its devices.
func (c *Core) recountOnNode(change nodeChange) {
	uids := c.pods.liveOnNode(change.name)
	if change.isNew {
		// A pod that ended earlier was on another node of the same name.
		uids = append(uids, c.pods.endedOnNodeSince(change.name, c.nodes.get(change.name).Node.CreatedAt)...)
	}
	for _, uid := range uids {
		old := c.pods.get(uid)
		p := old.edit()
		p.Pod.Accelerators = c.countAccelerators(p)
		c.saveRecounted(p, old)
	}
}

func (c *Core) observeClaim(obj *unstructured.Unstructured, deleted bool) {
	table := c.cfg.Accelerators
	devices, podUIDs := readClaim(obj)
	for _, kind := range devices {
		if c.isNewDeviceName(kind.Driver) && table.IsUnknownDriver(kind.Driver) {
			c.noticeUncounted("the DRA driver " + kind.Driver)
		}
	}

	isNoAccelerator := func(kind accelerator.Claimed) bool { return !table.CountsDriver(kind.Driver) }
	devices = slices.DeleteFunc(devices, isNoAccelerator)
	if deleted || len(devices) == 0 {
		podUIDs = nil
	}
	c.claims.observe(obj, devices, podUIDs)
}

// claimSaved gives each of a claim's pods its part.
func (c *Core) claimSaved(saved *claim) {
	for _, holder := range saved.Holders {
		old := c.pods.get(holder.PodUID)
		if old == nil {
			continue
		}
		p := old.edit()
		c.updateAccelerators(p, old)
		c.saveRecounted(p, old)
	}
}

// saveRecounted saves a pod of which only the accelerators can have changed.
func (c *Core) saveRecounted(p, old *pod) {
	if sameState(p.Pod.Accelerators, old.Pod.Accelerators) {
		return
	}
	origin := c.step.origin
	if old.hasEnded() && old.Initial {
		c.step.origin = Origin{Initial: true} // Last week's failure must not pass as recent.
	}
	c.savePod(p, old)
	c.step.origin = origin
}

// noticeUnknownResources names the extended resources in a pod's requests that the table lacks.
func (c *Core) noticeUnknownResources(requests map[string]float64) {
	for resource := range requests {
		if c.isNewDeviceName(resource) && c.cfg.Accelerators.IsUnknown(resource) {
			c.noticeUncounted("the resource " + resource)
		}
	}
}

// isNewDeviceName is true once in the life of the process for each resource or DRA driver.
func (c *Core) isNewDeviceName(name string) bool {
	if c.deviceNames[name] || len(c.deviceNames) == maxDeviceNames {
		return false
	}
	c.deviceNames[name] = true
	return true
}

func (c *Core) noticeUncounted(what string) {
	if c.cfg.Notice == nil {
		return
	}
	c.cfg.Notice("pods use " + what + ", which is not counted as an accelerator; " +
		"add it under accelerators in the --config file, with ignore: true if it is none")
}
