package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fillStatus fills in a pod's status as a kubelet would, given the state of its main containers and of its sidecars.
// Its other init containers have completed.
func fillStatus(pod *corev1.Pod, phase corev1.PodPhase, mainState, sidecarState corev1.ContainerState) {
	began := startTime(pod)
	status := &pod.Status
	status.Phase = phase
	status.StartTime = &began

	for _, container := range pod.Spec.InitContainers {
		state := terminated("Completed", 0, began, began)
		if isSidecar(container) {
			state = sidecarState
		}
		setContainerState(&status.InitContainerStatuses, container, state)
	}
	for _, container := range pod.Spec.Containers {
		setContainerState(&status.ContainerStatuses, container, mainState)
	}

	if pod.Spec.NodeName != "" {
		setCondition(status, corev1.PodScheduled, corev1.ConditionTrue, "")
	}
	setCondition(status, corev1.PodInitialized, corev1.ConditionTrue, "")
	ready, reason := readiness(phase)
	setCondition(status, corev1.ContainersReady, ready, reason)
	setCondition(status, corev1.PodReady, ready, reason)
}

func isSidecar(initContainer corev1.Container) bool {
	policy := initContainer.RestartPolicy
	return policy != nil && *policy == corev1.ContainerRestartPolicyAlways
}

// readiness returns the status and the reason of a pod's Ready condition in a phase.
func readiness(phase corev1.PodPhase) (ready corev1.ConditionStatus, reason string) {
	switch phase {
	case corev1.PodSucceeded:
		return corev1.ConditionFalse, "PodCompleted"
	case corev1.PodFailed:
		return corev1.ConditionFalse, "PodFailed"
	default:
		return corev1.ConditionTrue, ""
	}
}

// startTime returns when a pod started, or the present time if it has not started yet.
func startTime(pod *corev1.Pod) metav1.Time {
	if pod.Status.StartTime != nil {
		return *pod.Status.StartTime
	}
	return metav1.Now()
}

func terminated(reason string, exitCode int32, began, ended metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason:     reason,
		ExitCode:   exitCode,
		StartedAt:  began,
		FinishedAt: ended,
	}}
}

// setContainerState adds or updates a container's status. It keeps any restart count and last state that a test has
// set.
func setContainerState(statuses *[]corev1.ContainerStatus, container corev1.Container, state corev1.ContainerState) {
	i := slices.IndexFunc(*statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
	if i < 0 {
		i = len(*statuses)
		*statuses = append(*statuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image})
	}

	running := state.Running != nil
	status := &(*statuses)[i]
	status.State = state
	status.Ready = running
	status.Started = &running
}

// setCondition adds or replaces a pod's condition. One that has this value already keeps its transition time.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value corev1.ConditionStatus, reason string) {
	condition := corev1.PodCondition{Type: kind, Status: value, Reason: reason, LastTransitionTime: metav1.Now()}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != value:
		status.Conditions[i] = condition
	}
}
