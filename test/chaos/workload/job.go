package workload

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// job makes the writes that a user and the Job controller would make to one Job.
type job struct {
	objectClient
	// entry is the Job's task in the ledger.
	entry    check.Object
	podCount int32

	hasRun, hasEnded bool
}

func (w *writer) newJob(podCount, backoffLimit int32, restartPolicy corev1.RestartPolicy) *job {
	object := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: w.nextName("job")},
		Spec: batchv1.JobSpec{
			Parallelism:  &podCount,
			Completions:  &podCount,
			BackoffLimit: &backoffLimit,
			Template:     corev1.PodTemplateSpec{Spec: podSpec(restartPolicy)},
		},
	}
	return &job{
		podCount: podCount,
		objectClient: objectClient{
			driver:   w.driver,
			api:      w.driver.client.BatchV1().RESTClient(),
			resource: "jobs",
			object:   object,
			newEmpty: func() apiObject { return new(batchv1.Job) },
		},
	}
}

func (j *job) create(ctx context.Context) error {
	write, err := j.createObject(ctx)
	uid := string(j.object.GetUID())
	j.driver.addToLedger(&j.entry, "task", uid, j.object.GetName(), uid)
	expect(&j.entry, write, "created")
	return err
}

// notePodRunning is given the write that made one of the Job's pods run. The first such write makes the task run too.
func (j *job) notePodRunning(write check.Write) {
	if j.hasRun {
		return
	}
	j.hasRun = true
	j.entry.Changes = append(j.entry.Changes, check.Change{Verb: "running", Write: write, Optional: true})
}

func (j *job) complete(ctx context.Context) error {
	return j.end(ctx, "succeeded", batchv1.JobStatus{
		Succeeded:      j.podCount,
		CompletionTime: new(metav1.Now()),
		Conditions: []batchv1.JobCondition{
			trueCondition(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached),
			trueCondition(batchv1.JobComplete, batchv1.JobReasonCompletionsReached),
		},
	})
}

func (j *job) fail(ctx context.Context) error {
	return j.end(ctx, "failed", batchv1.JobStatus{
		Failed: *j.object.(*batchv1.Job).Spec.BackoffLimit + j.podCount,
		Conditions: []batchv1.JobCondition{
			trueCondition(batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded),
			trueCondition(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded),
		},
	})
}

// recordFailure writes the Event that the Job controller sends once a Job has failed. The ledger expects nothing of it.
func (j *job) recordFailure(ctx context.Context) error {
	now := metav1.Now()
	event := objectClient{
		driver:   j.driver,
		api:      j.driver.client.CoreV1().RESTClient(),
		resource: "events",
		newEmpty: func() apiObject { return new(corev1.Event) },
		object: &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: j.object.GetName() + ".failed"},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: "batch/v1",
				Kind:       "Job",
				Namespace:  Namespace,
				Name:       j.object.GetName(),
				UID:        j.object.GetUID(),
			},
			Type:           corev1.EventTypeWarning,
			Reason:         batchv1.JobReasonBackoffLimitExceeded,
			Message:        "Job has reached the specified backoff limit",
			Source:         corev1.EventSource{Component: "job-controller"},
			FirstTimestamp: now,
			LastTimestamp:  now,
			Count:          1,
		},
	}
	_, err := event.createObject(ctx)
	return err
}

// end writes the Job's final status, which must produce an event with this verb.
func (j *job) end(ctx context.Context, verb string, status batchv1.JobStatus) error {
	status.StartTime = new(j.object.GetCreationTimestamp())
	j.object.(*batchv1.Job).Status = status
	j.hasEnded = true

	write, err := j.updateStatus(ctx)
	expect(&j.entry, write, verb)
	return err
}

// remove deletes the Job, and leaves its pods to later steps.
func (j *job) remove(ctx context.Context) error {
	write, err := j.deleteObject(ctx, 0)
	if !j.hasEnded {
		expect(&j.entry, write, "stopped")
	}
	expect(&j.entry, write, "deleted")
	return err
}

func trueCondition(conditionType batchv1.JobConditionType, reason string) batchv1.JobCondition {
	return batchv1.JobCondition{
		Type:               conditionType,
		Status:             corev1.ConditionTrue,
		Reason:             reason,
		LastTransitionTime: metav1.Now(),
	}
}
