package normalize

import (
	"cmp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/pkg/events"
)

// owner is what a task's top-most controller says of it.
type owner struct {
	// Decides is false if the status is not understood, so that the pods must decide.
	Decides bool `json:"decides,omitempty"`
	// Verdict is an outcome, suspended, or empty while the task is meant to run.
	Verdict events.State `json:"verdict,omitempty"`
	At      time.Time    `json:"at,omitzero"`
	// Cause is the owner's own account of its failure or of its trouble.
	Cause  *events.Cause `json:"cause,omitempty"`
	Wanted *int          `json:"wanted,omitempty"`
	// Retries is how many failed pods the owner will replace.
	Retries int `json:"retries,omitempty"`

	// Routine says that it loses pods and goes on as a matter of course.
	Routine bool `json:"routine,omitempty"`
	// OrFailed turns the verdict stopped into failed if a pod has failed.
	OrFailed bool `json:"orFailed,omitempty"`
	// Custom marks a kind that is not built in, and Odd a status that should have been understood.
	Custom bool `json:"custom,omitempty"`
	Odd    bool `json:"odd,omitempty"`

	DeletedAt time.Time `json:"deletedAt,omitzero"`
	Gone      bool      `json:"gone,omitempty"`
	// Unseen says that it went during a gap, so its last state is not known.
	Unseen bool `json:"unseen,omitempty"`
}

// workload is an owner object, as read.
type workload struct {
	owner
	apiVersion, kind string
	template         metav1.ObjectMeta
	completions      int
	// serves says that it is not meant to finish.
	serves bool
	// unnamed marks a kind that is a task only once a pod names it as its owner.
	unnamed bool
}

func (c *Core) readOwner(object metav1.Object) (workload, bool) {
	switch o := object.(type) {
	case *batchv1.Job:
		return workload{
			owner: readJob(o), apiVersion: "batch/v1", kind: "Job", template: o.Spec.Template.ObjectMeta, completions: int(valueOr(o.Spec.Completions, 0)),
		}, true
	case *unstructured.Unstructured:
		return c.readCustom(o), true
	case *batchv1.CronJob:
		return workload{apiVersion: "batch/v1", kind: "CronJob"}, true
	case *appsv1.Deployment:
		w := serving("Deployment", o.Spec.Replicas, &o.Spec.Template)
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == "FailedCreate" {
				w.Cause = cannotCreate(c.Reason, message(c.Message), when(c.LastTransitionTime.Time))
			}
		}
		return w, true
	case *appsv1.ReplicaSet:
		return serving("ReplicaSet", o.Spec.Replicas, &o.Spec.Template), true
	case *appsv1.StatefulSet:
		return serving("StatefulSet", o.Spec.Replicas, &o.Spec.Template), true
	case *appsv1.DaemonSet:
		w := serving("DaemonSet", nil, &o.Spec.Template)
		w.Wanted = new(int(o.Status.DesiredNumberScheduled))
		return w, true
	}
	return workload{}, false
}

// serving reads a workload that runs until it is deleted. Scaled to zero, it is suspended.
func serving(kind string, replicas *int32, template *corev1.PodTemplateSpec) workload {
	o := owner{Decides: true, Wanted: new(int(valueOr(replicas, 1)))}
	if *o.Wanted == 0 {
		o.Verdict = events.StateSuspended
	}
	return workload{owner: o, apiVersion: "apps/v1", kind: kind, template: template.ObjectMeta, serves: true}
}

// readJob takes the outcome from the earlier of the two conditions that state
// it: the later one waits for the pods to stop, which on a lost node is never.
func readJob(job *batchv1.Job) owner {
	wanted := valueOr(job.Spec.Parallelism, 1)
	if job.Spec.Completions != nil {
		wanted = max(0, min(wanted, *job.Spec.Completions-job.Status.Succeeded))
	}
	o := owner{Decides: true, Wanted: new(int(wanted)), Retries: int(valueOr(job.Spec.BackoffLimit, 6))}
	if perIndex := job.Spec.BackoffLimitPerIndex; perIndex != nil {
		o.Retries = min(o.Retries, int(*perIndex)*int(valueOr(job.Spec.Completions, 1)))
	}
	var suspendedAt time.Time
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		switch c.Type {
		case batchv1.JobFailureTarget, batchv1.JobFailed:
			o.Verdict, o.At = events.StateFailed, earlier(o.At, when(c.LastTransitionTime.Time))
			o.Cause = cmp.Or(o.Cause, ownerFailure("Job", name(c.Reason), message(c.Message)))
			o.Cause.At = o.At
		case batchv1.JobSuspended:
			suspendedAt = when(c.LastTransitionTime.Time)
		case batchv1.JobSuccessCriteriaMet, batchv1.JobComplete:
			o.Verdict, o.At = cmp.Or(o.Verdict, events.StateSucceeded), earlier(o.At, when(c.LastTransitionTime.Time))
		}
	}
	if o.Verdict == "" && valueOr(job.Spec.Suspend, false) {
		o.Verdict, o.At = events.StateSuspended, suspendedAt
	}
	return o
}

func ownerFailure(kind, reason, message string) *events.Cause {
	first, _, _ := strings.Cut(message, "\n")
	switch {
	case strings.Contains(reason, "DeadlineExceeded"), strings.HasPrefix(message, "Max duration limit exceeded"):
		return newCause(events.CauseDeadlineExceeded, events.FaultUser, reason, message, "The %s ran longer than its deadline", kind)
	case strings.Contains(reason, "Evicted"):
		return newCause(events.CauseEvicted, events.FaultUnknown, reason, message, "The %s failed because pods were evicted: %s", kind, cmp.Or(message, reason))
	case containsAny(reason, "BackoffLimit", "FailedIndexes", "MaxRestarts", "PodFailurePolicy"):
		return newCause(events.CauseBackoffLimit, events.FaultUnknown, reason, message, "The %s gave up retrying: %s", kind, cmp.Or(message, reason))
	}
	return newCause(events.CauseUnknown, events.FaultUnknown, reason, message, "The %s failed: %s", kind, cmp.Or(first, reason, "it does not say why"))
}

func cannotCreate(reason, message string, at time.Time) *events.Cause {
	detail := strings.TrimPrefix(message, "Error creating: ")
	if _, why, ok := strings.Cut(detail, " is forbidden: "); ok {
		detail = why // Before it stands the name of a pod that never existed.
	}
	fault := choose(containsAny(message, "is forbidden", "is invalid", "denied"), events.FaultUser, events.FaultUnknown)
	cause := newCause(events.CauseCreateFailed, fault, reason, message, "Pods cannot be created: %s", detail)
	cause.At = at
	return cause
}

// onlySchedules reports a kind that starts runs on a schedule: a task's parent,
// never a task.
func onlySchedules(kind string) bool {
	return strings.Contains(kind, "Cron") || strings.HasPrefix(kind, "Scheduled")
}

func longRunning(kind string) bool {
	switch kind {
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController":
		return true
	}
	return false
}
