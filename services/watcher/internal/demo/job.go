package demo

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/pkg/events"
)

var (
	batchJob   = batchv1.SchemeGroupVersion.WithKind("Job")
	deployment = appsv1.SchemeGroupVersion.WithKind("Deployment")
	pyTorchJob = schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
)

const (
	// detailedHistory is how recently a job must have ended for its whole life to be played. Of an older one, only the
	// end is played, as if a first list had found it.
	detailedHistory = time.Hour
	// noOutcome is the outcome of a job that has not ended.
	noOutcome batchv1.JobConditionType = ""
)

// job is the plan of one workload.
type job struct {
	kind      schema.GroupVersionKind
	namespace string
	name      string
	user      string

	// replicas is how many pods it has. Each of them requests so many cpus and gpus.
	replicas int
	cpus     int
	gpus     int

	created time.Time
	// waitTime is how long it waits for nodes, and runTime how long it then holds them.
	waitTime time.Duration
	runTime  time.Duration
	// backoffLimit is how many of its pods may fail without failing the job.
	backoffLimit int
	// retriesSignals gives a PyTorchJob the restartPolicy ExitCode, which replaces a pod that a signal has ended.
	retriesSignals bool
	// checkpointEvery, if set, is the value of its checkpoint annotation.
	checkpointEvery string
	// ttl, if set, is how long after its end it is deleted.
	ttl time.Duration

	pods []*pod
}

// slotsPerPod is how much of a node's capacity each pod takes. See node.slots.
func (j *job) slotsPerPod() int {
	if j.gpus > 0 {
		return j.gpus
	}
	return j.cpus
}

func (j *job) image() string { return fmt.Sprintf("registry.example.com/%s/main:2.4.1", j.namespace) }

// endTime is when the last of the job's pods ends.
func (j *job) endTime() time.Time {
	end := j.created
	for _, p := range j.pods {
		if p.ended.After(end) {
			end = p.ended
		}
	}
	return end
}

func (j *job) outcome() batchv1.JobConditionType {
	failures := 0
	for _, p := range j.pods {
		if p.fails() {
			failures++
		}
	}
	if failures > j.backoffLimit {
		return batchv1.JobFailed
	}
	return batchv1.JobComplete
}

// addJob plans the changes in the life of a job and its pods.
func (c *cluster) addJob(j *job) {
	end := j.endTime()
	onlyEnd := end.Before(c.ago(detailedHistory))

	if !onlyEnd {
		c.add(change{at: j.created, object: j.object(noOutcome, end)})
	}
	lastChanges := make([]change, len(j.pods))
	for i, p := range j.pods {
		changes := p.changes()
		last := len(changes) - 1
		lastChanges[i] = changes[last]
		if !onlyEnd {
			c.add(changes[:last]...)
		}
	}

	// addEnd plans the last change to an object, the reading of its log if it has crashed, and its deletion.
	addEnd := func(last change, crash *crash) {
		if onlyEnd {
			last.at = end
			last.initial = true
		}
		c.add(last)
		if crash != nil {
			c.add(change{at: last.at, object: last.object, log: crash.logLines()})
		}
		if j.ttl > 0 {
			c.add(change{at: end.Add(j.ttl), object: last.object, deleted: true})
		}
	}
	addEnd(change{at: end, object: j.object(j.outcome(), end)}, nil)
	for i, p := range j.pods {
		addEnd(lastChanges[i], p.crash)
	}
}

func (j *job) objectMeta() metav1.ObjectMeta {
	meta := objectMeta(j.namespace, j.name, j.created)
	meta.Annotations = map[string]string{events.AnnotationPrefix + "user": j.user}
	if j.checkpointEvery != "" {
		meta.Annotations[events.CheckpointAnnotation] = j.checkpointEvery
	}
	return meta
}

// object returns the job as the API server would give it. Its status has the outcome, as of the given time.
func (j *job) object(outcome batchv1.JobConditionType, at time.Time) metav1.Object {
	switch j.kind {
	case deployment:
		return &appsv1.Deployment{
			ObjectMeta: j.objectMeta(),
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(j.replicas))},
		}
	case batchJob:
		return j.batchJobObject(outcome, at)
	}
	return j.pyTorchJobObject(outcome, at)
}

func (j *job) batchJobObject(outcome batchv1.JobConditionType, at time.Time) *batchv1.Job {
	object := &batchv1.Job{
		ObjectMeta: j.objectMeta(),
		Spec: batchv1.JobSpec{
			Parallelism:  new(int32(j.replicas)),
			Completions:  new(int32(j.replicas)),
			BackoffLimit: new(int32(j.backoffLimit)),
		},
	}
	if outcome != noOutcome {
		object.Status.Conditions = []batchv1.JobCondition{{
			Type:               outcome,
			Status:             corev1.ConditionTrue,
			LastTransitionTime: metav1.NewTime(at),
		}}
	}
	return object
}

// pyTorchConditions are Kubeflow's words for a job's outcomes.
var pyTorchConditions = map[batchv1.JobConditionType]string{
	noOutcome:           "Created",
	batchv1.JobComplete: "Succeeded",
	batchv1.JobFailed:   "Failed",
}

func (j *job) pyTorchJobObject(outcome batchv1.JobConditionType, at time.Time) *unstructured.Unstructured {
	workers := map[string]any{"replicas": int64(j.replicas)}
	if j.retriesSignals {
		workers["restartPolicy"] = "ExitCode"
	}
	condition := map[string]any{
		"type":               pyTorchConditions[outcome],
		"status":             "True",
		"lastTransitionTime": at.Format(time.RFC3339),
	}
	object := &unstructured.Unstructured{Object: map[string]any{
		"spec":   map[string]any{"pytorchReplicaSpecs": map[string]any{"Worker": workers}},
		"status": map[string]any{"conditions": []any{condition}},
	}}

	meta := j.objectMeta()
	object.SetGroupVersionKind(j.kind)
	object.SetNamespace(meta.Namespace)
	object.SetName(meta.Name)
	object.SetUID(meta.UID)
	object.SetAnnotations(meta.Annotations)
	object.SetCreationTimestamp(meta.CreationTimestamp)
	return object
}
