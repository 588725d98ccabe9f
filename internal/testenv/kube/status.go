package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// report fills in a pod's status as a kubelet would, given the state of its
// main containers and of its sidecars.
func report(pod *corev1.Pod, phase corev1.PodPhase, main, sidecar corev1.ContainerState) {
	began := startTime(pod)
	status := &pod.Status
	status.Phase, status.StartTime = phase, &began

	for _, container := range pod.Spec.InitContainers {
		state := terminated("Completed", 0, began, began)
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			state = sidecar
		}
		setContainer(&status.InitContainerStatuses, container, state)
	}
	for _, container := range pod.Spec.Containers {
		setContainer(&status.ContainerStatuses, container, main)
	}

	ready, reason := corev1.ConditionTrue, ""
	switch phase {
	case corev1.PodSucceeded:
		ready, reason = corev1.ConditionFalse, "PodCompleted"
	case corev1.PodFailed:
		ready, reason = corev1.ConditionFalse, "PodFailed"
	}
	if pod.Spec.NodeName != "" {
		setCondition(status, corev1.PodScheduled, corev1.ConditionTrue, "")
	}
	setCondition(status, corev1.PodInitialized, corev1.ConditionTrue, "")
	setCondition(status, corev1.ContainersReady, ready, reason)
	setCondition(status, corev1.PodReady, ready, reason)
}

func startTime(pod *corev1.Pod) metav1.Time {
	if pod.Status.StartTime != nil {
		return *pod.Status.StartTime
	}
	return metav1.Now()
}

func terminated(reason string, exitCode int32, began, ended metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason: reason, ExitCode: exitCode, StartedAt: began, FinishedAt: ended,
	}}
}

// setContainer keeps the restart count and last state that a test has set.
func setContainer(statuses *[]corev1.ContainerStatus, container corev1.Container, state corev1.ContainerState) {
	i := slices.IndexFunc(*statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
	if i < 0 {
		i = len(*statuses)
		*statuses = append(*statuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image})
	}
	status, running := &(*statuses)[i], state.Running != nil
	status.State, status.Ready, status.Started = state, running, &running
}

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
