package normalize

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// defaultBackoffLimit is what Kubernetes gives a Job that sets none.
	defaultBackoffLimit = 6
	// unlimitedRetries is the retries of an owner that does not count them by the pod.
	unlimitedRetries = 1 << 30
)

// ownerStatus is what a task's top-most controller says of it. Its JSON is a stored format.
type ownerStatus struct {
	// ReportsOutcome says that the status is understood. Otherwise the pods must decide.
	ReportsOutcome bool `json:"decides,omitempty"`
	// Verdict is an outcome, or suspended. It is empty while the task is meant to run.
	Verdict   events.State `json:"verdict,omitempty"`
	VerdictAt time.Time    `json:"at,omitzero"`
	// Cause is the owner's own account of its failure, or of its trouble in creating pods.
	Cause *events.Cause `json:"cause,omitempty"`
	// Wanted is how many pods should be running, or nil if the owner does not say.
	Wanted *int `json:"wanted,omitempty"`
	// Retries is how many failed pods the owner will replace.
	Retries int `json:"retries,omitempty"`
	// RetriesPerIndex is a Job's backoffLimitPerIndex, and PodFailureRules its podFailurePolicy.
	RetriesPerIndex *int             `json:"retriesPerIndex,omitempty"`
	PodFailureRules []podFailureRule `json:"failureRules,omitempty"`
	// RetriesFromExitCode, if above 0, is the lowest exit code for which a pod is replaced.
	RetriesFromExitCode int `json:"retriesFrom,omitempty"`
	// RestartLimit is the number of container restarts at which it gives up, if that is known.
	RestartLimit *int `json:"restartLimit,omitempty"`
	// Blames is what it names as having failed for good, or nil.
	Blames *blamedWork `json:"blames,omitempty"`

	// AlwaysRetries says that it loses pods and goes on as a matter of course.
	AlwaysRetries bool `json:"routine,omitempty"`
	// FailedIfPodFailed turns the verdict stopped into failed if a pod has failed.
	FailedIfPodFailed bool `json:"orFailed,omitempty"`
	// Custom marks a kind that is not built into Kubernetes.
	Custom bool `json:"custom,omitempty"`
	// StatusUnreadable marks a status that should have been understood, but is malformed.
	StatusUnreadable bool `json:"odd,omitempty"`

	// CheckedTimes are those of the verdict and the cause.
	CheckedTimes []checkedTime `json:"times,omitempty"`

	// DeletedAt is when its deletion was asked for. Gone says that it has been carried out.
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	Gone      bool      `json:"gone,omitempty"`
	// GoneUnseen says that it went during a gap, so that its last state is not known.
	GoneUnseen bool `json:"unseen,omitempty"`
}

// isActive reports whether the owner has neither ended nor been deleted. It may be suspended.
func (o *ownerStatus) isActive() bool { return !o.Verdict.Ended() && o.DeletedAt.IsZero() }

// checkTimes corrects the times of a status that has just been read, and dates a failure's cause.
// previous may be nil.
func (o *ownerStatus) checkTimes(object metav1.Object, previous *ownerStatus, now time.Time) {
	var earlier []checkedTime
	if previous != nil {
		earlier = previous.CheckedTimes
	}
	checker := newTimeChecker(object, earlier, now)

	o.VerdictAt = checker.check(o.VerdictAt, 0)
	if o.Verdict == events.StateFailed {
		o.Cause.At = o.VerdictAt
	} else if o.Cause != nil {
		o.Cause.At = checker.check(o.Cause.At, 0)
	}
	o.CheckedTimes = checker.checked
}

// workload is an owner object of any kind, as read.
type workload struct {
	ownerStatus
	apiVersion, kind string
	// template is the metadata of its pod template.
	template metav1.ObjectMeta
	// completions is a Job's size.
	completions int
	// longRunning says that it is not meant to finish.
	longRunning bool
	// needsPodToBeTask marks a kind that is a task only once a pod names it as its owner.
	needsPodToBeTask bool
}

// readWorkload reads an owner. It returns false for an object that cannot be one.
func readWorkload(object metav1.Object, cfg *Config) (workload, bool) {
	switch obj := object.(type) {
	case *batchv1.Job:
		return readJob(obj), true
	case *batchv1.CronJob:
		return workload{apiVersion: "batch/v1", kind: "CronJob"}, true
	case *appsv1.Deployment:
		return readDeployment(obj), true
	case *appsv1.ReplicaSet:
		return readLongRunning("ReplicaSet", obj.Spec.Replicas, &obj.Spec.Template), true
	case *appsv1.StatefulSet:
		return readLongRunning("StatefulSet", obj.Spec.Replicas, &obj.Spec.Template), true
	case *appsv1.DaemonSet:
		w := readLongRunning("DaemonSet", nil, &obj.Spec.Template)
		w.Wanted = new(int(obj.Status.DesiredNumberScheduled))
		return w, true
	case *unstructured.Unstructured:
		return readCustomResource(obj, cfg), true
	}
	return workload{}, false
}

// readLongRunning reads a workload that runs until it is deleted. Scaled to zero, it is suspended.
func readLongRunning(kind string, replicas *int32, template *corev1.PodTemplateSpec) workload {
	status := ownerStatus{ReportsOutcome: true, Wanted: new(int(ptr.Deref(replicas, 1)))}
	if *status.Wanted == 0 {
		status.Verdict = events.StateSuspended
	}
	return workload{
		ownerStatus: status,
		apiVersion:  "apps/v1",
		kind:        kind,
		template:    template.ObjectMeta,
		longRunning: true,
	}
}

func readDeployment(obj *appsv1.Deployment) workload {
	w := readLongRunning("Deployment", obj.Spec.Replicas, &obj.Spec.Template)
	for _, condition := range obj.Status.Conditions {
		replicasFail := condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue
		if replicasFail && condition.Reason == "FailedCreate" {
			since := validTime(condition.LastTransitionTime.Time)
			w.Cause = createFailedCause(condition.Reason, cleanMessage(condition.Message), since)
		}
	}
	return w
}

func readJob(job *batchv1.Job) workload {
	status := ownerStatus{ReportsOutcome: true, Wanted: new(jobPodsWanted(job)), Retries: jobRetries(job)}
	status.RestartLimit = new(int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit)))
	status.PodFailureRules = readPodFailureRules(job.Spec.PodFailurePolicy)
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil {
		status.RetriesPerIndex = new(int(*limit))
	}
	readJobVerdict(&status, job)
	status.Blames = readJobBlame(job, status.Cause)
	return workload{
		ownerStatus: status,
		apiVersion:  "batch/v1",
		kind:        "Job",
		template:    job.Spec.Template.ObjectMeta,
		completions: int(ptr.Deref(job.Spec.Completions, 0)),
	}
}

func jobPodsWanted(job *batchv1.Job) int {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions == nil {
		return int(parallelism)
	}
	remaining := *job.Spec.Completions - job.Status.Succeeded
	return int(max(0, min(parallelism, remaining)))
}

func jobRetries(job *batchv1.Job) int {
	if job.Spec.BackoffLimit == nil && job.Spec.BackoffLimitPerIndex != nil {
		return unlimitedRetries // Only the limit for each index applies.
	}
	return int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit))
}

// readJobVerdict takes the outcome from the earlier of the two conditions that state
// it. The later one waits for the pods to stop, which on a lost node is never.
func readJobVerdict(status *ownerStatus, job *batchv1.Job) {
	var suspendedAt time.Time
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		since := validTime(condition.LastTransitionTime.Time)

		switch condition.Type {
		case batchv1.JobFailureTarget, batchv1.JobFailed:
			status.Verdict = events.StateFailed
			status.VerdictAt = times.Earliest(status.VerdictAt, since)
			if status.Cause == nil {
				status.Cause = ownerFailureCause("Job", cleanName(condition.Reason), cleanMessage(condition.Message))
			}
		case batchv1.JobSuccessCriteriaMet, batchv1.JobComplete:
			status.Verdict = cmp.Or(status.Verdict, events.StateSucceeded)
			status.VerdictAt = times.Earliest(status.VerdictAt, since)
		case batchv1.JobSuspended:
			suspendedAt = since
		}
	}

	if status.Verdict == "" && ptr.Deref(job.Spec.Suspend, false) {
		status.Verdict = events.StateSuspended
		status.VerdictAt = suspendedAt
	}
}

// readCustomResource reads an owner of any other kind, by the table in package workloads.
func readCustomResource(obj *unstructured.Unstructured, cfg *Config) workload {
	status := cfg.Workloads.Read(obj.GroupVersionKind().GroupKind(), obj.Object)
	w := workload{
		ownerStatus: ownerStatus{
			Custom:              true,
			ReportsOutcome:      status.Phase != "",
			StatusUnreadable:    status.Unreadable,
			Wanted:              status.Wanted,
			AlwaysRetries:       status.AlwaysRetries,
			FailedIfPodFailed:   status.OrFailed,
			RetriesFromExitCode: status.RetriesFromExitCode,
			RestartLimit:        status.RestartLimit,
		},
		apiVersion:       cleanName(obj.GetAPIVersion()),
		kind:             cleanName(obj.GetKind()),
		longRunning:      status.Phase == workloads.Serving,
		needsPodToBeTask: !status.KindListed,
	}
	if status.Retries {
		w.Retries = unlimitedRetries
	}

	meantToRun := status.Phase == workloads.Active || status.Phase == workloads.Serving
	if meantToRun || !w.ReportsOutcome {
		return w
	}
	w.Verdict = events.State(status.Phase)
	w.VerdictAt = validTime(status.At)
	if w.Verdict == events.StateFailed {
		w.Cause = customFailureCause(w.kind, status.Reason, status.Message, cfg.Scanner)
	}
	if status.FailedStep != "" {
		w.Blames = &blamedWork{Step: cleanName(status.FailedStep)}
	}
	return w
}

// customFailureCause is ownerFailureCause for an operator's own words, not yet cleaned.
// Some operators put the end of the job's log in their message. So it is masked, and
// searched for a failure signature if the reason says nothing.
func customFailureCause(kind, reason, message string, scanner logscan.Scanner) *events.Cause {
	cause := ownerFailureCause(kind, cleanName(reason), maskOutput(message))
	if cause.Code != events.CauseUnknown {
		return cause
	}

	log := diagnose.ScanMessage(scanner, message)
	if signature := log.Signature; signature != nil && !log.Unrecognized && log.Kind != logscan.KindWrapper {
		if scanner.HidesText() {
			cause.Message = ""
		}
		cause.Signature = signature.Name
		cause.Fault = signature.Fault
		cause.Advice = signature.Advice
		cause.Summary = diagnose.Sentence("The " + kind + " failed: " + signature.Summary)
	}
	return cause
}
