// Package api holds the archiver's HTTP responses and a client for them, so
// that a command can ask the archiver without linking a database driver.
package api

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// TasksPath lists tasks. A slash and an id after it give one task.
	TasksPath = "/api/v1/tasks"
	// PodsPath lists pods.
	PodsPath = "/api/v1/pods"
	// NodesPath lists nodes.
	NodesPath = "/api/v1/nodes"
	// AlertsPath lists alerts.
	AlertsPath = "/api/v1/alerts"
	// EventsPath lists events in the stream's order.
	EventsPath = "/api/v1/events"
	// SearchPath searches Kubernetes Events, newest first.
	SearchPath = "/api/v1/events/search"
	// NodeFailuresPath lists the nodes on which pods have failed, the worst first.
	NodeFailuresPath = "/api/v1/nodes/failures"
	// OverviewPath gives an [Overview].
	OverviewPath = "/api/v1/overview"
	// UsagePath gives a [Usage].
	UsagePath = "/api/v1/usage"
	// ChangesPath gives a [Changes].
	ChangesPath = "/api/v1/changes"
	// MaxLimit is the most items that one page can hold.
	MaxLimit = 1000
)

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor parameter for the following page, and empty on the last.
	Next     string   `json:"next"`
	Position Position `json:"position"`
}

// Position is the last stream message that an answer reflects, so that a
// subscriber can load the present and follow from the next sequence.
type Position struct {
	// Stream tells the stream from an earlier one of the same name, whose
	// sequences it reuses. It is empty until a message has been read.
	Stream   string `json:"stream"`
	Sequence uint64 `json:"sequence"`
}

// Task is a task's latest attempt.
type Task struct {
	events.Task
	Cluster   string        `json:"cluster"`
	Namespace string        `json:"namespace,omitempty"`
	Cause     *events.Cause `json:"cause,omitempty"`
	// Pods and Restarts count over every pod on record, of all attempts.
	Pods     int `json:"pods"`
	Restarts int `json:"restarts"`
	// PodCounts is what the latest task event said.
	PodCounts *events.PodCounts `json:"podCounts,omitempty"` // The embedded Task's Pods, whose name the number above takes, stays nil.
}

// TaskDetail is a task with its pods and its events. With view=brief, a pod has
// only what a timeline draws, and Timeline only Kubernetes warnings and restarts.
type TaskDetail struct {
	Task
	Pods []Pod `json:"pods"` // It takes the name of the embedded Task's number, which stays 0.
	// PodsOmitted counts the pods left out of a very large task, where those with
	// a cause are the last to go, and the pods that are past their retention.
	PodsOmitted int `json:"podsOmitted,omitempty"`
	// Timeline has the latest events, oldest first.
	Timeline []Event `json:"timeline"`
	// TimelineTruncated says that there are earlier events.
	TimelineTruncated bool `json:"timelineTruncated,omitempty"`
	// Logs has the latest log.captured events of the pod that failed first and of
	// the pod that the cause names, oldest first, even if Timeline has lost them.
	Logs []Event `json:"logs"`
	// NodeTrouble has, for each node that was in trouble under one of the pods, the
	// event that says so: the one in force when the first pod came, or else the
	// first up to [NodeSlack] after the last pod ended.
	NodeTrouble []Event `json:"nodeTrouble"`
	// Story is what `taskwire why -o json` prints. Only view=brief has it.
	Story    json.RawMessage `json:"story,omitempty"`
	Position Position        `json:"position"`
}

// NodeSlack is how long after a pod's end its node's trouble may still explain
// it: Kubernetes takes most of a minute to notice that a node has gone.
const NodeSlack = 2 * time.Minute

// Pod is a pod as it was last seen.
type Pod struct {
	events.Pod
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
	TaskID    string `json:"taskId,omitempty"`
	// Attempt is the attempt of the task that the pod ran in.
	Attempt int           `json:"attempt"`
	Cause   *events.Cause `json:"cause,omitempty"`
}

// Node is a node and what is on it, now or at the time asked for.
type Node struct {
	events.Node
	Cluster string `json:"cluster"`
	// State is the first that applies of deleted, notready, cordoned and ready.
	State string        `json:"state"`
	Cause *events.Cause `json:"cause,omitempty"`
	Pods  []NodePod     `json:"pods"`
	// InUse sums what Pods request of each of the node's Accelerators, by resource.
	InUse map[string]float64 `json:"inUse"`
	// Failures counts the pods that failed on it since the time asked for.
	Failures int `json:"failures"`
}

// NodeFailures counts the pods that failed on one node.
type NodeFailures struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	// Failures is the sum of Causes, which counts them by cause code.
	Failures int                      `json:"failures"`
	Causes   map[events.CauseCode]int `json:"causes"`
	LastAt   time.Time                `json:"lastAt"`
}

// NodePod is a pod that is on a node, or was at the time asked for. Its State is its latest.
type NodePod struct {
	UID       string       `json:"uid"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name"`
	State     events.State `json:"state"`
	Rank      *int         `json:"rank,omitempty"`
	User      string       `json:"user,omitempty"`
	// Task has the task's ID, Kind, Name and Attempt.
	Task     events.TaskRef     `json:"task,omitzero"`
	Requests map[string]float64 `json:"requests,omitempty"`
}

// Alert is an alert as its latest event gave it.
type Alert struct {
	events.Alert
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
	TaskID    string `json:"taskId,omitempty"`
	// State is open or resolved.
	State string        `json:"state"`
	Cause *events.Cause `json:"cause,omitempty"`
}

// Event is an archived event and its place on the stream.
type Event struct {
	events.Event
	Sequence uint64 `json:"sequence"`
}

// Error is the body of an answer that is not 200.
type Error struct {
	// Status is the HTTP status.
	Status  int    `json:"status"`
	Message string `json:"error"`
	// Parameter and Example are set when a query parameter is at fault.
	Parameter string `json:"parameter,omitempty"`
	Example   string `json:"example,omitempty"`
}

func (e *Error) Error() string {
	if e.Example != "" {
		return e.Message + " (example: " + e.Example + ")"
	}
	return e.Message
}
