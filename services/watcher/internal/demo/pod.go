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
	container = "main"
	noRoom    = "0/30 nodes are available: 30 Insufficient nvidia.com/gpu. preemption: 0/30 nodes are available: 30 No preemption victims found for incoming pod."
)

// A pod is the plan of one pod's life. It succeeds unless a field says otherwise.
type pod struct {
	job                                *job
	rank                               int
	node                               *node
	created, scheduled, started, ended time.Time
	exit                               *exit
	// lost is when the cluster gave up on its node.
	lost time.Time
	// badImage keeps it from starting.
	badImage  bool
	preempted bool
}

// An exit is a way in which a container ends badly.
type exit struct {
	code        int32
	reason, log string
}

func (e *exit) lines() []string { return strings.Split(strings.TrimSpace(e.log), "\n") }

// life is every change to the pod and every Event about it. The last is a change to the pod.
func (p *pod) life() []cue {
	o := p.object()
	var cues []cue
	show := func(at time.Time) { cues = append(cues, cue{at: at, object: o.DeepCopy()}) }
	is := func(state corev1.ContainerState) {
		o.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container, State: state}}
	}
	show(p.created)
	if p.job.gpus > 0 && p.scheduled.Sub(p.created) > time.Minute {
		o.Status.Conditions = []corev1.PodCondition{condition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, noRoom, p.created)}
		cues = append(cues, warning(o, p.created, "default-scheduler", "FailedScheduling", noRoom))
		show(p.created)
	}
	if p.node == nil {
		return cues
	}
	o.Spec.NodeName, o.Status.Conditions = p.node.object.Name, []corev1.PodCondition{condition(corev1.PodScheduled, corev1.ConditionTrue, "", "", p.scheduled)}
	show(p.scheduled)
	if p.badImage {
		message := fmt.Sprintf("failed to pull and unpack image %q: not found", p.job.image())
		is(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: message}})
		cues = append(cues, warning(o, p.started, "kubelet", "Failed", message))
		show(p.started)
		return cues
	}
	o.Status.Phase = corev1.PodRunning
	is(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(p.started)}})
	show(p.started)

	end := &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: metav1.NewTime(p.started), FinishedAt: metav1.NewTime(p.ended)}
	switch {
	case !p.lost.IsZero():
		cues = append(cues, warning(o, p.lost, "node-controller", "NodeNotReady", "Node is not ready"))
		o.Status.Phase = corev1.PodFailed
		o.Status.Conditions = append(o.Status.Conditions, condition(corev1.DisruptionTarget, corev1.ConditionTrue, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", p.ended))
	case p.exit != nil:
		if p.preempted {
			o.Status.Conditions = append(o.Status.Conditions, condition(corev1.DisruptionTarget, corev1.ConditionTrue, corev1.PodReasonPreemptionByScheduler, "default-scheduler: preempting to accommodate a higher priority pod", p.ended))
		}
		o.Status.Phase, end.Reason, end.ExitCode = corev1.PodFailed, p.exit.reason, p.exit.code
		is(corev1.ContainerState{Terminated: end})
	default:
		o.Status.Phase = corev1.PodSucceeded
		is(corev1.ContainerState{Terminated: end})
	}
	show(p.ended)
	return cues
}

func (p *pod) object() *corev1.Pod {
	j, rank := p.job, strconv.Itoa(p.rank)
	name, labels := j.name+"-"+rank, map[string]string{}
	switch {
	case j.kind == pyTorchJob:
		name, labels["training.kubeflow.org/replica-index"] = j.name+"-worker-"+rank, rank
	case j.kind == batchJob && j.size > 1:
		labels[batchv1.JobCompletionIndexAnnotation] = rank
	}
	o := &corev1.Pod{ObjectMeta: meta(j.namespace, name, p.created), Status: corev1.PodStatus{Phase: corev1.PodPending}}
	o.Labels, o.OwnerReferences = labels, []metav1.OwnerReference{*metav1.NewControllerRef(new(j.meta()), j.kind)}
	o.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: container, Image: j.image(), Resources: corev1.ResourceRequirements{Requests: resources(j.cpus, j.gpus), Limits: resources(j.cpus, j.gpus)},
	}}}
	return o
}

func condition(kind corev1.PodConditionType, status corev1.ConditionStatus, reason, message string, at time.Time) corev1.PodCondition {
	return corev1.PodCondition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(at)}
}

func warning(about *corev1.Pod, at time.Time, reporter, reason, message string) cue {
	return cue{at: at, object: &corev1.Event{
		ObjectMeta:     meta(about.Namespace, about.Name+"."+strings.ToLower(reason), at),
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: about.Namespace, Name: about.Name, UID: about.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, ReportingController: reporter,
	}}
}
