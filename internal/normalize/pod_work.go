package normalize

// This file tells which of a pod's containers does its work. Only that one's output shows that a task is alive.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// defaultContainerAnnotation names the container whose log kubectl shows. Istio and Argo set it.
const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// workContainerOf names the container that does a pod's work, among several. It is empty if the pod has only one.
// A sidecar is often an ordinary container, and can come first.
func workContainerOf(obj *corev1.Pod, table accelerator.Table) string {
	containers := obj.Spec.Containers
	if len(containers) < 2 {
		return ""
	}

	isDefault := func(c corev1.Container) bool { return c.Name == obj.Annotations[defaultContainerAnnotation] }
	holdsAccelerators := func(c corev1.Container) bool { return asksForAccelerators(c, table) }
	isNoSidecar := func(c corev1.Container) bool { return !diagnose.IsSidecarName(c.Name) }
	for _, matches := range []func(corev1.Container) bool{isDefault, holdsAccelerators, isNoSidecar} {
		if index := slices.IndexFunc(containers, matches); index >= 0 {
			return cleanName(containers[index].Name)
		}
	}
	return ""
}

func asksForAccelerators(container corev1.Container, table accelerator.Table) bool {
	for name, quantity := range container.Resources.Limits {
		if table.Counts(string(name)) && !quantity.IsZero() {
			return true
		}
	}
	return false
}

// runningWork returns the container that does a pod's work, or nil unless both are running. p may be nil.
func (p *pod) runningWork() *events.Container {
	if p == nil || p.Pod.State != events.StateRunning {
		return nil
	}
	for i := range p.Pod.Containers {
		container := &p.Pod.Containers[i]
		isWork := isMainContainer(container) && (p.WorkContainer == "" || p.WorkContainer == container.Name)
		if !isWork {
			continue
		}
		if container.State != events.ContainerRunning {
			return nil
		}
		return container
	}
	return nil
}
