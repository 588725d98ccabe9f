package fleet

// This file makes the Kubernetes objects of jobs and pods, and serves the pods' logs.

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
)

// maxLogReads is how many logs of one run the watcher reads, besides those that it finds urgent.
const maxLogReads = 8

type pod struct {
	job    *job
	rank   int
	object *corev1.Pod
	log    []normalize.LogLine
}

// object returns the job as an Indexed Job, which tolerates the failed pods of all its retries.
func (j *job) object() *batchv1.Job {
	backoffLimit := 0
	if j.mayRetry {
		backoffLimit = maxRetries * j.size
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         j.namespace(),
			Name:              j.name,
			UID:               types.UID(j.name),
			CreationTimestamp: metav1.NewTime(j.createdAt),
			Annotations:       map[string]string{"taskwire.io/user": fmt.Sprint("user-", j.user)},
		},
		Spec: batchv1.JobSpec{
			Parallelism:  new(int32(j.size)),
			Completions:  new(int32(j.size)),
			BackoffLimit: new(int32(backoffLimit)),
		},
	}
}

func (j *job) endedObject(succeeded bool, at metav1.Time) *batchv1.Job {
	condition := batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: at}
	if !succeeded {
		condition.Type = batchv1.JobFailed
		condition.Reason = batchv1.JobReasonBackoffLimitExceeded
	}
	object := j.object()
	object.Status.Conditions = []batchv1.JobCondition{condition}
	return object
}

func (w *world) startPod(j *job, rank int) *pod {
	name := fmt.Sprintf("%s-%d-run%d", j.name, rank, j.runs)
	owner := metav1.NewControllerRef(j.object(), batchv1.SchemeGroupVersion.WithKind("Job"))
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         j.namespace(),
			Name:              name,
			UID:               types.UID(name),
			CreationTimestamp: w.timestamp(),
			OwnerReferences:   []metav1.OwnerReference{*owner},
		},
		Spec: corev1.PodSpec{
			NodeName:      j.nodes[rank].name(),
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name:      "main",
				Resources: corev1.ResourceRequirements{Requests: gpus(j.gpus)},
			}},
		},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning,
			ContainerStatuses: []corev1.ContainerStatus{{
				Name:  "main",
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: w.timestamp()}},
			}},
		},
	}
	if j.size > 1 {
		object.Labels = map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(rank)}
	}
	w.addCondition(object, corev1.PodScheduled, "")

	p := &pod{job: j, rank: rank, object: object}
	p.print("step 1200 | loss 1.8472", w.now)
	w.podsByUID[name] = p
	w.show(object.DeepCopy())
	return p
}

func (w *world) addCondition(object *corev1.Pod, conditionType corev1.PodConditionType, reason string) {
	object.Status.Conditions = append(object.Status.Conditions, corev1.PodCondition{
		Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: w.timestamp(),
	})
}

func (p *pod) print(text string, at time.Time) {
	for line := range strings.Lines(text) {
		p.log = append(p.log, normalize.LogLine{At: at, Text: strings.TrimSuffix(line, "\n")})
	}
}

// end has a pod end now.
func (w *world) end(p *pod, how ending) {
	status := &p.object.Status
	status.Phase = corev1.PodFailed
	if how == success {
		status.Phase = corev1.PodSucceeded
	}
	if how.disruption != "" {
		w.addCondition(p.object, corev1.DisruptionTarget, how.disruption)
	}
	if how.podReason != "" {
		status.Reason = how.podReason
	}

	// The kubelet of a lost node does not report that the container has ended.
	if how.reason != "" {
		status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			Reason:     how.reason,
			ExitCode:   how.exitCode,
			StartedAt:  p.object.CreationTimestamp,
			FinishedAt: w.timestamp(),
		}}
	}
	p.print(how.log, w.now)
	w.show(p.object.DeepCopy())
}

func (w *world) deletePods(j *job) {
	for _, p := range j.pods {
		delete(w.podsByUID, p.object.Name)
		w.showDeleted(p.object.DeepCopy())
	}
}

// Request implements [normalize.LogReader].
func (w *world) Request(request normalize.LogRequest) normalize.LogOutlook {
	p := w.podsByUID[request.PodUID]
	if p == nil || (!request.Urgent && p.job.logReads >= maxLogReads) {
		return normalize.LogSkipped
	}
	p.job.logReads++

	w.after(0, func() {
		result := request.Failed(false)
		if !p.job.logsAreLost {
			result = request.Scan(logscan.Scanner{}, p.log, len(p.log))
		}
		w.publish(w.watcher.ObserveLog(result, w.now))
	})
	return normalize.LogExpected
}
