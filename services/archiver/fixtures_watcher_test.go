package archiver_test

// This file plays a Job's life as Kubernetes objects through the watcher's real core, for the tests that must show
// that the archive understands what a watcher publishes.

import (
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

// watchedJob is the Job "train", which has two ranks of eight GPUs each. Its clock starts at hour 0.
type watchedJob struct {
	core    *normalize.Core
	now     metav1.Time
	version int

	job           *batchv1.Job
	restartPolicy corev1.RestartPolicy
	// pods has the latest pod of each rank.
	pods [2]*corev1.Pod
	// exitMessage is the termination message of the containers that exit.
	exitMessage string

	published []events.Event
}

// newWatchedJob creates the Job and starts its pods. If checkpointEvery is empty, the Job has no such annotation.
func newWatchedJob(restartPolicy corev1.RestartPolicy, checkpointEvery string) *watchedJob {
	w := &watchedJob{core: normalize.New(normalize.Config{Cluster: "prod"}), restartPolicy: restartPolicy}
	w.at(0, 0)
	w.job = &batchv1.Job{
		ObjectMeta: w.newMetadata("train"),
		Spec: batchv1.JobSpec{
			Parallelism:  new(int32(2)),
			Completions:  new(int32(2)),
			BackoffLimit: new(int32(6)),
		},
	}
	if checkpointEvery != "" {
		w.job.Annotations = map[string]string{events.CheckpointAnnotation: checkpointEvery}
	}
	w.observe(w.job.DeepCopy())
	w.startPods(0, 1)
	return w
}

// at moves the clock, and fires the watcher's timers on the way.
func (w *watchedJob) at(hours, minutes int) *watchedJob {
	target := hour(hours).Add(time.Duration(minutes) * time.Minute)
	for due := w.core.Due(); !due.IsZero() && !due.After(target); due = w.core.Due() {
		w.publish(w.core.Tick(due))
	}
	w.now = metav1.NewTime(target)
	return w
}

// eventsOfTheDay returns all that the watcher has published by hour 24.
func (w *watchedJob) eventsOfTheDay() []events.Event { return w.at(24, 0).published }

func (w *watchedJob) publish(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			w.published = append(w.published, *r.Event)
		}
	}
}

func (w *watchedJob) observe(object metav1.Object) { w.show(normalize.Observation{Object: object}) }

func (w *watchedJob) observeDeletion(object metav1.Object) {
	w.show(normalize.Observation{Object: object, Deleted: true})
}

func (w *watchedJob) show(observation normalize.Observation) {
	w.version++
	observation.Object.SetResourceVersion(strconv.Itoa(w.version))
	w.publish(w.core.Observe(observation, w.now.Time))
}

func (w *watchedJob) newMetadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: "ml", UID: types.UID(name), CreationTimestamp: w.now}
}

func (w *watchedJob) ownerReferences() []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(w.job, batchv1.SchemeGroupVersion.WithKind("Job"))}
}

// startPods creates a pod for each of the ranks, which is scheduled and runs at once.
func (w *watchedJob) startPods(ranks ...int) {
	for _, rank := range ranks {
		gpus := corev1.ResourceRequirements{Requests: corev1.ResourceList{gpuResource: resource.MustParse("8")}}
		pod := &corev1.Pod{
			ObjectMeta: w.newMetadata(fmt.Sprintf("train-%d-v%d", rank, w.version)),
			Spec: corev1.PodSpec{
				NodeName:      fmt.Sprint("gpu-", rank),
				RestartPolicy: w.restartPolicy,
				Containers:    []corev1.Container{{Name: "main", Resources: gpus}},
			},
			Status: corev1.PodStatus{
				Phase:             corev1.PodRunning,
				ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: w.runningSinceNow()}},
			},
		}
		pod.OwnerReferences = w.ownerReferences()
		pod.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(rank)}
		w.addPodCondition(pod, corev1.PodScheduled, "")
		w.pods[rank] = pod
		w.observe(pod.DeepCopy())
	}
}

func (w *watchedJob) runningSinceNow() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: w.now}}
}

func (w *watchedJob) addPodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType, reason string) {
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
		Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: w.now,
	})
}

// The exit codes of these tests.
const (
	exitSuccess     = 0
	exitError       = 1
	exitOutOfMemory = 137
	exitBySIGTERM   = 143
)

// exit ends the containers of some ranks. Each pod ends too, unless its container will be restarted in place.
func (w *watchedJob) exit(code int32, ranks ...int) {
	for _, rank := range ranks {
		pod := w.pods[rank]
		status := &pod.Status.ContainerStatuses[0]
		exit := &corev1.ContainerStateTerminated{
			ExitCode: code, Message: w.exitMessage, StartedAt: status.State.Running.StartedAt, FinishedAt: w.now,
		}
		if code == exitOutOfMemory {
			exit.Reason = "OOMKilled"
		}
		status.State = corev1.ContainerState{Terminated: exit}

		switch {
		case code == exitSuccess:
			pod.Status.Phase = corev1.PodSucceeded
		case w.restartPolicy == corev1.RestartPolicyNever, pod.DeletionTimestamp != nil:
			pod.Status.Phase = corev1.PodFailed
		}
		w.observe(pod.DeepCopy())
		if pod.DeletionTimestamp != nil {
			w.observeDeletion(pod.DeepCopy())
		}
	}
}

// restartInPlace starts the containers of some ranks again.
func (w *watchedJob) restartInPlace(ranks ...int) {
	for _, rank := range ranks {
		status := &w.pods[rank].Status.ContainerStatuses[0]
		status.RestartCount++
		status.LastTerminationState = status.State
		status.State = w.runningSinceNow()
		w.observe(w.pods[rank].DeepCopy())
	}
}

// deletePods asks for the deletion of the pods of some ranks. Each stays until its container exits.
func (w *watchedJob) deletePods(ranks ...int) {
	const gracePeriod = time.Hour
	for _, rank := range ranks {
		pod := w.pods[rank]
		pod.DeletionTimestamp = new(metav1.NewTime(w.now.Add(gracePeriod)))
		pod.DeletionGracePeriodSeconds = new(int64(gracePeriod.Seconds()))
		w.observe(pod.DeepCopy())
	}
}

// drainNodeOf evicts a rank's pod, as `kubectl drain` does.
func (w *watchedJob) drainNodeOf(rank int) {
	w.addPodCondition(w.pods[rank], corev1.DisruptionTarget, "EvictionByEvictionAPI")
	w.deletePods(rank)
}

// preemptByQueue does what Kueue does to a Job whose quota it takes back.
func (w *watchedJob) preemptByQueue() {
	w.setWorkloadCondition("Evicted", "Preempted")
	w.job.Spec.Suspend = new(true)
	w.observe(w.job.DeepCopy())
	w.deletePods(0, 1)
}

// readmit does what Kueue does to a Job that has its quota again.
func (w *watchedJob) readmit() {
	w.setWorkloadCondition("QuotaReserved", "QuotaReserved")
	w.job.Spec.Suspend = new(false)
	w.observe(w.job.DeepCopy())
	w.startPods(0, 1)
}

func (w *watchedJob) setWorkloadCondition(conditionType, reason string) {
	condition := map[string]any{
		"type": conditionType, "status": "True", "reason": reason, "lastTransitionTime": rfc3339(w.now.Time),
	}
	workload := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kueue.x-k8s.io/v1beta2",
		"kind":       "Workload",
		"metadata":   map[string]any{"name": "job-train", "namespace": "ml", "uid": "job-train"},
		"status":     map[string]any{"conditions": []any{condition}},
	}}
	workload.SetOwnerReferences(w.ownerReferences())
	w.observe(workload)
}

// end gives the Job its last condition.
func (w *watchedJob) end(conditionType batchv1.JobConditionType, reason string) {
	w.job.Status.Conditions = []batchv1.JobCondition{
		{Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: w.now},
	}
	w.observe(w.job.DeepCopy())
}
