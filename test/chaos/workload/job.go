package workload

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/test/chaos/check"
)

type job struct {
	remote
	entry       check.Object
	size        int32
	runs, ended bool
}

func (a *author) newJob(size int) *job {
	n := int32(size)
	return &job{size: n, remote: remote{
		Driver: a.Driver, api: a.client.BatchV1().RESTClient(), resource: "jobs", blank: func() object { return new(batchv1.Job) },
		object: &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: a.name("job")}, Spec: batchv1.JobSpec{
			Parallelism: &n, Completions: &n, BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: podSpec()},
		}},
	}}
}

func (j *job) create(ctx context.Context) error {
	w, err := j.remote.create(ctx)
	uid := string(j.object.GetUID())
	j.enter(&j.entry, "task", uid, j.object.GetName(), uid)
	owe(&j.entry, w, "created")
	return err
}

func (j *job) podRuns(w check.Write) {
	if !j.runs {
		j.entry.Changes = append(j.entry.Changes, check.Change{Verb: "running", Write: w, Optional: true})
	}
	j.runs = true
}

func (j *job) complete(ctx context.Context) error {
	status := batchv1.JobStatus{Succeeded: j.size, CompletionTime: new(metav1.Now())}
	return j.end(ctx, "succeeded", status, batchv1.JobReasonCompletionsReached, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
}

func (j *job) fail(ctx context.Context) error {
	status := batchv1.JobStatus{Failed: j.size}
	return j.end(ctx, "failed", status, batchv1.JobReasonBackoffLimitExceeded, batchv1.JobFailureTarget, batchv1.JobFailed)
}

func (j *job) end(ctx context.Context, verb string, status batchv1.JobStatus, reason string, conditions ...batchv1.JobConditionType) error {
	status.StartTime = new(j.object.GetCreationTimestamp())
	for _, kind := range conditions {
		status.Conditions = append(status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()})
	}
	j.object.(*batchv1.Job).Status, j.ended = status, true
	w, err := j.updateStatus(ctx)
	owe(&j.entry, w, verb)
	return err
}

func (j *job) remove(ctx context.Context) error {
	w, err := j.delete(ctx, 0)
	if !j.ended {
		owe(&j.entry, w, "stopped")
	}
	owe(&j.entry, w, "deleted")
	return err
}
