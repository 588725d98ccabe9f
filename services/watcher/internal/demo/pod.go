package demo

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	containerName = "main"

	// unschedulableAfter is how long a pod with GPUs must wait for the scheduler to call it unschedulable.
	unschedulableAfter   = time.Minute
	unschedulableMessage = "0/30 nodes are available: 30 Insufficient nvidia.com/gpu. " +
		"preemption: 0/30 nodes are available: 30 No preemption victims found for incoming pod."
)

// pod is the plan of one pod's life. The pod succeeds unless one of the last four fields says otherwise.
type pod struct {
	job  *job
	rank int
	// node is nil if the pod is never scheduled.
	node *node

	created   time.Time
	scheduled time.Time
	started   time.Time
	ended     time.Time

	// crash, if set, is how its container ends.
	crash *crash
	// preempted says that the scheduler caused the crash.
	preempted bool
	// nodeLostAt, if set, is when the cluster gave up on the pod's node.
	nodeLostAt time.Time
	// badImage keeps it from ever starting.
	badImage bool
}

func (p *pod) fails() bool { return p.crash != nil || !p.nodeLostAt.IsZero() }

// changes returns every version of the pod, and every Kubernetes Event about it. The last is a version of the pod.
func (p *pod) changes() []change {
	h := &podHistory{plan: p, object: p.pendingObject()}
	h.save(p.created)

	if p.job.gpus > 0 && p.scheduled.Sub(p.created) > unschedulableAfter {
		h.becomeUnschedulable()
	}
	if p.node == nil {
		return h.changes
	}

	h.bindToNode()
	if p.badImage {
		h.failToPullImage()
		return h.changes
	}

	h.start()
	switch {
	case !p.nodeLostAt.IsZero():
		h.loseNode()
	case p.crash != nil:
		h.crash()
	default:
		h.terminate(corev1.PodSucceeded, "Completed", 0)
	}
	return h.changes
}

// pendingObject returns the pod as its controller creates it.
func (p *pod) pendingObject() *corev1.Pod {
	j := p.job
	rank := strconv.Itoa(p.rank)
	name := j.name + "-" + rank
	labels := map[string]string{"team": j.user}
	switch {
	case j.kind == pyTorchJob:
		name = j.name + "-worker-" + rank
		labels["training.kubeflow.org/replica-index"] = rank
	case j.kind == batchJob && j.replicas > 1:
		labels[batchv1.JobCompletionIndexAnnotation] = rank
	}

	owner := j.objectMeta()
	meta := objectMeta(j.namespace, name, p.created)
	if j.retriesSignals {
		// A replacement has the name of the pod that it replaces, but a UID of its own.
		meta.UID = uidFor(j.namespace, name+"@"+p.created.Sub(j.created).String())
	}
	meta.Labels = labels
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&owner, j.kind)}

	return &corev1.Pod{
		ObjectMeta: meta,
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name:  containerName,
				Image: j.image(),
				Resources: corev1.ResourceRequirements{
					Requests: resourceList(j.cpus, j.gpus),
					Limits:   resourceList(j.cpus, j.gpus),
				},
			}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
}

// podHistory edits a pod step by step, as the scheduler and the kubelet would, and collects the changes.
type podHistory struct {
	plan    *pod
	object  *corev1.Pod
	changes []change
}

func (h *podHistory) becomeUnschedulable() {
	at := h.plan.created
	h.object.Status.Conditions = []corev1.PodCondition{{
		Type:               corev1.PodScheduled,
		Status:             corev1.ConditionFalse,
		Reason:             corev1.PodReasonUnschedulable,
		Message:            unschedulableMessage,
		LastTransitionTime: metav1.NewTime(at),
	}}
	h.warn(at, "default-scheduler", "FailedScheduling", unschedulableMessage)
	h.save(at)
}

func (h *podHistory) bindToNode() {
	at := h.plan.scheduled
	h.object.Spec.NodeName = h.plan.node.object.Name
	h.object.Status.Conditions = []corev1.PodCondition{{
		Type:               corev1.PodScheduled,
		Status:             corev1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(at),
	}}
	h.save(at)
}

func (h *podHistory) failToPullImage() {
	at := h.plan.started
	message := fmt.Sprintf("failed to pull and unpack image %q: not found", h.plan.job.image())
	waiting := &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: message}
	h.setContainerState(corev1.ContainerState{Waiting: waiting})
	h.warn(at, "kubelet", "Failed", message)
	h.save(at)
}

func (h *podHistory) start() {
	at := h.plan.started
	h.object.Status.Phase = corev1.PodRunning
	h.setContainerState(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}})
	h.save(at)
}

// loseNode fails the pod with its container still running, since no kubelet is left to report that it has ended.
func (h *podHistory) loseNode() {
	h.warn(h.plan.nodeLostAt, "node-controller", "NodeNotReady", "Node is not ready")
	h.object.Status.Phase = corev1.PodFailed
	h.addDisruption("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
	h.save(h.plan.ended)
}

func (h *podHistory) crash() {
	if h.plan.preempted {
		h.addDisruption(corev1.PodReasonPreemptionByScheduler,
			"default-scheduler: preempting to accommodate a higher priority pod")
	}
	h.terminate(corev1.PodFailed, h.plan.crash.reason, h.plan.crash.exitCode)
}

func (h *podHistory) terminate(phase corev1.PodPhase, reason string, exitCode int32) {
	h.object.Status.Phase = phase
	h.setContainerState(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason:     reason,
		ExitCode:   exitCode,
		StartedAt:  metav1.NewTime(h.plan.started),
		FinishedAt: metav1.NewTime(h.plan.ended),
	}})
	h.save(h.plan.ended)
}

func (h *podHistory) setContainerState(state corev1.ContainerState) {
	h.object.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: containerName, State: state}}
}

// addDisruption adds the condition with which Kubernetes says that it has ended the pod itself.
func (h *podHistory) addDisruption(reason, message string) {
	h.object.Status.Conditions = append(h.object.Status.Conditions, corev1.PodCondition{
		Type:               corev1.DisruptionTarget,
		Status:             corev1.ConditionTrue,
		Reason:             reason,
		Message:            message,
		LastTransitionTime: metav1.NewTime(h.plan.ended),
	})
}

// save adds a copy of the pod, as it now is, to the changes.
func (h *podHistory) save(at time.Time) {
	h.changes = append(h.changes, change{at: at, object: h.object.DeepCopy()})
}

// warn adds a Warning Event about the pod to the changes.
func (h *podHistory) warn(at time.Time, reporter, reason, message string) {
	about := h.object
	event := &corev1.Event{
		ObjectMeta: objectMeta(about.Namespace, about.Name+"."+strings.ToLower(reason), at),
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "Pod",
			Namespace:  about.Namespace,
			Name:       about.Name,
			UID:        about.UID,
		},
		Type:                corev1.EventTypeWarning,
		Reason:              reason,
		Message:             message,
		ReportingController: reporter,
	}
	h.changes = append(h.changes, change{at: at, object: event})
}
