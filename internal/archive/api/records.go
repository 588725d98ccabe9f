package api

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Task is a task as of its latest attempt.
type Task struct {
	events.Task
	Cluster   string        `json:"cluster"`
	Namespace string        `json:"namespace,omitempty"`
	Cause     *events.Cause `json:"cause,omitempty"`
	// Pods is the number of the task's pods on record, over all attempts.
	Pods int `json:"pods"` // This hides the embedded Task.Pods, which stays nil. PodCounts has its value.
	// Restarts is the number of restarts of those pods' containers.
	Restarts int `json:"restarts"`
	// PodCounts is the number of pods in each state, as the latest task event reported it.
	PodCounts *events.PodCounts `json:"podCounts,omitempty"`
}

// TaskDetail is a task with its pods and its events. With view=brief, each pod has only the fields needed to draw a
// timeline, and Timeline has only Kubernetes warnings and restarts.
type TaskDetail struct {
	Task
	Pods []Pod `json:"pods"` // This hides the embedded Task.Pods, which stays 0.
	// PodsOmitted is the number of pods missing from Pods: those past their retention, and those left out because the
	// task is very large. The pods of earlier runs are left out first, and then those that have no cause.
	PodsOmitted int `json:"podsOmitted,omitempty"`
	// OmittedOutcomes counts, by how they fared, the pods that were left out because the task is very large. It does
	// not count those that had ended when the task last resumed.
	OmittedOutcomes []PodOutcome `json:"omittedOutcomes,omitempty"`
	// Interruptions lists the task's interruptions, oldest first. If there are very many it has the latest, and
	// InterruptionCount says how many there are in all.
	Interruptions []Interruption `json:"interruptions"`
	// Timeline has the task's latest events, oldest first.
	Timeline []Event `json:"timeline"`
	// TimelineTruncated is true if the task has earlier events than those in Timeline.
	TimelineTruncated bool `json:"timelineTruncated,omitempty"`
	// Logs has the latest log.captured events of the pod that failed first and of the pod that the cause names, oldest
	// first. They are here even if they are too old to be in Timeline.
	Logs []Event `json:"logs"`
	// NodeTrouble has one node event for each node that was in trouble while it ran the task's pods. It is the event
	// that was current when the first of those pods arrived, or else the first to report trouble after that, up to two
	// minutes after the last of them ended.
	NodeTrouble []Event `json:"nodeTrouble"`
	// More names each of these lists that was cut because the task is very large, and gives a route that has the rest.
	// For interruptions that is the route of the first, and the others follow by their numbers.
	More map[string]string `json:"more,omitempty"`
	// SilentSince is when the cluster's watcher was last heard. It is present only if the cluster is not fresh.
	SilentSince time.Time `json:"silentSince,omitzero"`
	// Story is the explanation that `taskwire why -o json` prints. It is present only with view=brief.
	Story    json.RawMessage `json:"story,omitempty"`
	Position Position        `json:"position"`
}

// PodOutcome counts some pods of a task that fared alike. Either all of them ended before the task's first failure,
// or none did.
type PodOutcome struct {
	Pods    int          `json:"pods"`
	Attempt int          `json:"attempt"`
	State   events.State `json:"state"`
	// Cause has only what the pods' causes share: Code, Fault, Signature, ExitCode and Victim.
	Cause *events.Cause `json:"cause,omitempty"`
	// LastFinishedAt is when the last of them finished.
	LastFinishedAt time.Time `json:"lastFinishedAt,omitzero"`
}

// NodeSlack is how long after a pod's end its node's trouble may still explain it, because Kubernetes takes most of
// a minute to notice that a node has gone. The comment on TaskDetail.NodeTrouble states this value.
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

// PodDetail is a pod with its last log lines.
type PodDetail struct {
	Pod
	// Log is the pod's latest log.captured event, if it has any. That of the container which its cause names is
	// preferred to another container's.
	Log      *Event   `json:"log,omitempty"`
	Position Position `json:"position"`
}

// Node is a node and the pods on it, now or at the requested time.
type Node struct {
	events.Node
	Cluster string `json:"cluster"`
	// State is deleted, notready, cordoned or ready. If several apply, it is the first in that order.
	State string        `json:"state"`
	Cause *events.Cause `json:"cause,omitempty"`
	Pods  []NodePod     `json:"pods"`
	// InUse is how much of each of the node's accelerators its pods request, by resource name.
	InUse map[string]float64 `json:"inUse"`
	// DevicesInUse is InUse in physical devices, to set against each accelerator's Devices.
	DevicesInUse map[string]float64 `json:"devicesInUse,omitempty"`
	// Failures is the number of pods that failed on the node since the requested time, other than victims.
	Failures int `json:"failures"`
	// Partial is true if the pods, what is in use and the failures are only those of some namespaces, because of a
	// filter or of the token. The other accelerators then need not be free.
	Partial bool `json:"partial,omitempty"`
	// AlertRules names the rules of the open alerts about the node, such as suspect-node.
	AlertRules []string `json:"alertRules,omitempty"`
}

// NodePod is a pod that is on a node, or was on it at the requested time. State is always the pod's latest state.
type NodePod struct {
	UID       string       `json:"uid"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name"`
	State     events.State `json:"state"`
	Rank      *int         `json:"rank,omitempty"`
	User      string       `json:"user,omitempty"`
	// Task has only the task's ID, Kind, Name and Attempt.
	Task     events.TaskRef     `json:"task,omitzero"`
	Requests map[string]float64 `json:"requests,omitempty"`
}

// NodeFailures counts the pods that failed on one node. It leaves out victims, which failed because a peer did.
type NodeFailures struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	// Failures is the total number of failed pods.
	Failures int `json:"failures"`
	// Causes is the number of failed pods for each cause code. The numbers add up to Failures.
	Causes map[events.CauseCode]int `json:"causes"`
	LastAt time.Time                `json:"lastAt"`
}

// Alert is an alert as of its latest event.
type Alert struct {
	events.Alert
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
	TaskID    string `json:"taskId,omitempty"`
	// State is open or resolved.
	State string        `json:"state"`
	Cause *events.Cause `json:"cause,omitempty"`
}

// Event is an archived event, with its sequence number in the stream.
type Event struct {
	events.Event
	Sequence uint64 `json:"sequence"`
}
