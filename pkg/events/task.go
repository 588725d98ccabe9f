package events

import "time"

// TaskRef identifies a task, which is one run of a workload, such as a Job.
type TaskRef struct {
	// ID is the UID of the pods' top-most controller, or of the pod itself if it has no
	// controller. Names are reused, but an ID is not.
	ID         string `json:"id"`
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	// Attempt starts at 1 and rises when a finished task runs again.
	Attempt int `json:"attempt"`
	// User is the person that the task belongs to, if known.
	User string `json:"user,omitempty"`
	// Type is a platform's own category for the task, such as training or jupyter.
	Type string `json:"type,omitempty"`
	// ExternalID is set if the task groups pods that have no owner. It is the key that
	// those pods share.
	ExternalID string `json:"externalId,omitempty"`
	// LongRunning is true for a workload that is not meant to finish, such as a
	// Deployment.
	LongRunning bool `json:"longRunning,omitempty"`
}

// Task is a task's normalized state. It has counts of its pods, never a list of them.
type Task struct {
	TaskRef
	State State `json:"state,omitempty"`
	// Labels and Annotations hold only the keys that the watcher is configured to copy
	// (--labels and --annotations), and every annotation of the task or its namespace that
	// starts with [AnnotationPrefix].
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Parent is the owner that started this run on a schedule, such as a CronJob.
	Parent   *ObjectRef `json:"parent,omitempty"`
	Replicas *Replicas  `json:"replicas,omitempty"`
	Pods     *PodCounts `json:"pods,omitempty"`
	// FirstFailure is the pod that failed first in the latest run that had a failure,
	// according to the containers' own timestamps. If logs show another pod to be the culprit,
	// it is that pod, with the time of the run's first failure. Once the task has failed, it
	// is the pod that the cause names.
	FirstFailure *Failure `json:"firstFailure,omitempty"`
	// InterruptionCount is how many interruptions the task has had, over all its attempts.
	InterruptionCount int `json:"interruptionCount,omitempty"`
	// ReadingLogs is true while the watcher reads logs that may change the task's cause, for
	// at most 5 s at a time. A task event follows when it ends.
	ReadingLogs bool `json:"readingLogs,omitempty"`
	// Waits says how long the current attempt was held up, and by what.
	Waits []Wait `json:"waits,omitempty"`
	// Duplicate is set if the schedule had already started this same run.
	Duplicate *Duplicate `json:"duplicate,omitempty"`

	CreatedAt  time.Time `json:"createdAt,omitzero"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	DeletedAt  time.Time `json:"deletedAt,omitzero"`
}

// AnnotationPrefix is the prefix of the annotations that are meant for Taskwire, such
// as taskwire.io/owner.
const AnnotationPrefix = "taskwire.io/"

// Wait is the time that a task spent held up by one thing.
type Wait struct {
	// For says what held the task up: "suspended", "gate", the code of a scheduling
	// reason, or the code of a cause.
	For string `json:"for"`
	// Resource is the resource that the task waited for, if any, such as nvidia.com/gpu.
	Resource string `json:"resource,omitempty"`
	// Seconds adds up the periods of waiting that have ended.
	Seconds float64 `json:"seconds"`
	// Since is set if the task is still waiting, and is when that period began. The period
	// is not included in Seconds.
	Since time.Time `json:"since,omitzero"`
}

// Duplicate describes a scheduled run that was started more than once.
type Duplicate struct {
	// Key is the same for every copy of the run.
	Key string `json:"key"`
	// Runs counts the copies so far, including the first and this one.
	Runs        int       `json:"runs"`
	ScheduledAt time.Time `json:"scheduledAt"`
}

// Replicas compares the pods that a task has with those it wants.
type Replicas struct {
	// Wanted is how many pods the owner asks for. It is absent if the owner does not say.
	Wanted *int `json:"wanted,omitempty"`
	// Current counts the pods that have not ended and are not terminating.
	Current int `json:"current"`
}

// PodCounts counts the pods of one attempt by state. A pod that has ended is still
// counted after it is deleted.
type PodCounts struct {
	Total int `json:"total"`
	// Pending counts the pods that are pending, unschedulable, scheduled or stuck.
	Pending     int `json:"pending,omitempty"`
	Running     int `json:"running,omitempty"`
	Terminating int `json:"terminating,omitempty"`
	Succeeded   int `json:"succeeded,omitempty"`
	Failed      int `json:"failed,omitempty"`
	Stopped     int `json:"stopped,omitempty"`
	Restarts    int `json:"restarts,omitempty"`
}

// Failure identifies a pod that failed, and says when it did.
type Failure struct {
	UID  string    `json:"uid"`
	Pod  string    `json:"pod"`
	Node string    `json:"node,omitempty"`
	Rank *int      `json:"rank,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

// ObjectRef identifies a Kubernetes object. The UID can be missing if the reference
// comes from a Kubernetes Event.
type ObjectRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
}
