package normalize

// This file reads what a pod holds: its requests, its memory limits and its devices' health.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// IsBeingResized reports whether a pod's spec asks for resources that the kubelet has not
// given it, or has refused. Only then are the resources in its status read.
func IsBeingResized(obj *corev1.Pod) bool {
	return slices.ContainsFunc(obj.Status.Conditions, func(condition corev1.PodCondition) bool {
		isResize := condition.Type == corev1.PodResizePending || condition.Type == corev1.PodResizeInProgress
		return isResize && condition.Status == corev1.ConditionTrue
	})
}

// readResources sets a pod's requests and memory limits. Its containers must have been read.
func (r *podReader) readResources(p *events.Pod, obj *corev1.Pod, previous *events.Pod) {
	// Adding the requests up is costly, and most pods are never resized. Before Kubernetes 1.33 a
	// pod has no generation, and its requests are added up each time.
	specNeverChanged := obj.Generation == 1
	if specNeverChanged && previous.Requests != nil {
		p.Requests = previous.Requests
	} else {
		r.sumRequests(p, withBoundedRequests(obj))
	}
	p.MemoryLimit = memoryLimit(obj.Spec.Resources)
	keepResourcesOfEndedRun(p, previous)
	if IsBeingResized(obj) {
		readHeldResources(p, withBoundedRequests(obj))
	}
}

func (r *podReader) sumRequests(p *events.Pod, obj *corev1.Pod) {
	p.Requests = inBaseUnits(resource.PodRequests(obj, resource.PodResourcesOptions{Reuse: r.requests}))
	addDevicesWithOnlyLimits(p, obj)
}

// addDevicesWithOnlyLimits takes a container's limit on an extended resource for its request.
// The API server does that itself, but a file that is replayed may not have passed through one.
func addDevicesWithOnlyLimits(p *events.Pod, obj *corev1.Pod) {
	for i := range obj.Spec.Containers {
		amounts := inBaseUnits(devicesWithOnlyLimits(&obj.Spec.Containers[i].Resources))
		if len(amounts) == 0 {
			continue
		}
		if p.Requests == nil {
			p.Requests = map[string]float64{}
		}
		for _, device := range slices.Sorted(maps.Keys(amounts)) {
			if _, isListed := p.Requests[device]; isListed || len(p.Requests) < maxItems {
				p.Requests[device] = min(p.Requests[device]+amounts[device], maxAmount)
			}
		}
	}
}

func devicesWithOnlyLimits(resources *corev1.ResourceRequirements) corev1.ResourceList {
	var devices corev1.ResourceList
	for name, limit := range resources.Limits {
		if _, isRequested := resources.Requests[name]; isRequested || !strings.Contains(string(name), "/") {
			continue
		}
		if devices == nil {
			devices = corev1.ResourceList{}
		}
		devices[name] = limit
	}
	return devices
}

// keepResourcesOfEndedRun undoes what the spec says of a pod or a container that has ended.
// The status may then no longer show that the kubelet had refused a resize.
func keepResourcesOfEndedRun(p, previous *events.Pod) {
	if previous.StartedAt.IsZero() {
		return
	}
	if diagnose.InFinalPhase(p) && len(previous.Requests) > 0 {
		p.Requests = previous.Requests
		p.MemoryLimit = cmp.Or(previous.MemoryLimit, p.MemoryLimit)
	}
	for i := range p.Containers {
		if c := &p.Containers[i]; c.State == events.ContainerTerminated {
			c.MemoryLimit = cmp.Or(diagnose.ContainerNamed(previous, c.Name).MemoryLimit, c.MemoryLimit)
		}
	}
}

// readHeldResources replaces what the spec asks for with what the status says that the pod has.
func readHeldResources(p *events.Pod, obj *corev1.Pod) {
	held := resource.PodRequests(obj, resource.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	p.Requests = overlay(p.Requests, inBaseUnits(held))

	if obj.Spec.Resources != nil && obj.Status.Resources != nil {
		p.MemoryLimit = memoryLimit(obj.Status.Resources)
	}
	for _, status := range slices.Concat(obj.Status.InitContainerStatuses, obj.Status.ContainerStatuses) {
		index := slices.IndexFunc(p.Containers, func(c events.Container) bool { return c.Name == status.Name })
		if index >= 0 && status.Resources != nil {
			p.Containers[index].MemoryLimit = memoryLimit(status.Resources)
		}
	}
}

// memoryLimit is in bytes, and 0 if there is none. resources may be nil.
func memoryLimit(resources *corev1.ResourceRequirements) int64 {
	if resources == nil {
		return 0
	}
	return int64(wholeUnits(resources.Limits[corev1.ResourceMemory]))
}

// unhealthyDevice names a device of the pod that its device plugin or DRA driver reports as
// unhealthy, as in "GPU-4f2a (nvidia.com/gpu)". It is empty if there is none.
func unhealthyDevice(obj *corev1.Pod) string {
	for i := range obj.Status.ContainerStatuses {
		for _, allocated := range obj.Status.ContainerStatuses[i].AllocatedResourcesStatus {
			for _, device := range allocated.Resources {
				if device.Health == corev1.ResourceHealthStatusUnhealthy {
					return cleanName(string(device.ResourceID) + " (" + string(allocated.Name) + ")")
				}
			}
		}
	}
	return ""
}
