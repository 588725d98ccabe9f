package events

import "time"

// TaskRef names a task: one run of a workload.
type TaskRef struct {
	// ID is the UID of the top-most controller, or of a pod that has none.
	// Names are reused; this is not.
	ID         string `json:"id"`
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	// Attempt starts at 1 and rises when a finished task runs again.
	Attempt int    `json:"attempt"`
	User    string `json:"user,omitempty"`
	// Type is a platform's own word for the task, such as training or jupyter.
	Type string `json:"type,omitempty"`
	// ExternalID is the key of a task that groups pods with no owner.
	ExternalID string `json:"externalId,omitempty"`
	// LongRunning marks a workload that is not meant to finish, such as a Deployment.
	LongRunning bool `json:"longRunning,omitempty"`
}

// Task is a task's normalized state. It carries counts, never a list of pods.
type Task struct {
	TaskRef
	State State `json:"state,omitempty"`
	// Labels and Annotations are those that the watcher's settings choose, and
	// every annotation that starts with [AnnotationPrefix], the namespace's too.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Parent is the owner that started this run on a schedule, such as a CronJob.
	Parent   *ObjectRef `json:"parent,omitempty"`
	Replicas *Replicas  `json:"replicas,omitempty"`
	Pods     *PodCounts `json:"pods,omitempty"`
	// FirstFailure is the pod that went wrong first, by the containers' own clocks.
	FirstFailure *Failure `json:"firstFailure,omitempty"`
	// Waits says how long the attempt was held up, and by what.
	Waits []Wait `json:"waits,omitempty"`
	// Duplicate is set if the schedule has started this very run before.
	Duplicate *Duplicate `json:"duplicate,omitempty"`

	CreatedAt  time.Time `json:"createdAt,omitzero"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	DeletedAt  time.Time `json:"deletedAt,omitzero"`
}

// AnnotationPrefix starts the annotations that are meant for Taskwire.
const AnnotationPrefix = "taskwire.io/"

// Wait is the time that a task spent held up by one thing.
type Wait struct {
	// For is "suspended", "gate", a scheduling reason's code, or a cause's code.
	For      string `json:"for"`
	Resource string `json:"resource,omitempty"`
	// Seconds leaves out a spell that is still going on, which began at Since.
	Seconds float64   `json:"seconds"`
	Since   time.Time `json:"since,omitzero"`
}

// Duplicate describes a scheduled run that was started more than once.
type Duplicate struct {
	// Key is shared by every copy of the run.
	Key string `json:"key"`
	// Runs counts the copies so far, the first and this one included.
	Runs        int       `json:"runs"`
	ScheduledAt time.Time `json:"scheduledAt"`
}

// Replicas compares the pods that a task has with those it wants.
type Replicas struct {
	// Wanted is nil when the owner does not say.
	Wanted *int `json:"wanted,omitempty"`
	// Current counts pods that have not ended and are not terminating.
	Current int `json:"current"`
}

// PodCounts counts an attempt's pods. A pod that has ended stays counted after
// it is deleted.
type PodCounts struct {
	Total int `json:"total"`
	// Pending counts the states pending, unschedulable, scheduled and stuck.
	Pending     int `json:"pending,omitempty"`
	Running     int `json:"running,omitempty"`
	Terminating int `json:"terminating,omitempty"`
	Succeeded   int `json:"succeeded,omitempty"`
	Failed      int `json:"failed,omitempty"`
	Stopped     int `json:"stopped,omitempty"`
	Restarts    int `json:"restarts,omitempty"`
}

// Failure points at a pod that went wrong.
type Failure struct {
	UID  string    `json:"uid"`
	Pod  string    `json:"pod"`
	Node string    `json:"node,omitempty"`
	Rank *int      `json:"rank,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

// ObjectRef names a Kubernetes object. UID can be missing in an Event.
type ObjectRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
}
