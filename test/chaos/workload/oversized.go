package workload

// This file has the pod whose event, if nothing is left out, is larger than the 1 MiB that NATS takes by default.

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// oversizedContainers is how many init containers the pod has, and how many main ones.
	oversizedContainers = 256
	oversizedTextLength = 250
)

// RunOversizedPod creates, fails and deletes such a pod.
func (d *Driver) RunOversizedPod(ctx context.Context) error {
	return d.runScripts(ctx, 1, func(w *writer, _ int) script {
		p := w.newPod(corev1.RestartPolicyNever, nil)
		// However much is left out of its events, they must still say what failed.
		p.taskEntry.RootCause = p.object.GetName()

		spec := &p.object.(*corev1.Pod).Spec
		spec.InitContainers = oversizedSpecs("init", oversizedContainers)
		spec.Containers = append(spec.Containers, oversizedSpecs("extra", oversizedContainers-1)...)
		p.entry.OversizedContainers = len(spec.InitContainers) + len(spec.Containers)
		return script{p.create, p.failOversized, p.remove}
	})
}

func oversizedSpecs(namePrefix string, count int) []corev1.Container {
	longImage := strings.Repeat("x", oversizedTextLength)
	var specs []corev1.Container
	for i := range count {
		specs = append(specs, corev1.Container{Name: fmt.Sprintf("%s-%d", namePrefix, i), Image: longImage})
	}
	return specs
}

// failOversized reports that the pod has failed, with long reasons and messages for every container.
func (p *pod) failOversized(ctx context.Context) error {
	spec, status := p.object.(*corev1.Pod).Spec, p.status()
	status.Phase = corev1.PodFailed
	status.InitContainerStatuses = oversizedStatuses(spec.InitContainers)
	status.ContainerStatuses = oversizedStatuses(spec.Containers)

	write, err := p.updateStatus(ctx)
	p.expectOfPodAndTask(write, "failed")
	return err
}

func oversizedStatuses(specs []corev1.Container) []corev1.ContainerStatus {
	// A quote takes one byte in etcd, and two in JSON.
	text := strings.Repeat(`"`, oversizedTextLength)
	waiting := &corev1.ContainerStateWaiting{Reason: text, Message: text}
	terminated := &corev1.ContainerStateTerminated{Reason: text, Message: text, ExitCode: plainError.code}

	var statuses []corev1.ContainerStatus
	for _, spec := range specs {
		statuses = append(statuses, corev1.ContainerStatus{
			Name:                 spec.Name,
			Image:                image,
			State:                corev1.ContainerState{Waiting: waiting},
			LastTerminationState: corev1.ContainerState{Terminated: terminated},
		})
	}
	return statuses
}
