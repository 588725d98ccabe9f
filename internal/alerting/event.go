package alerting

// This file reads keys and facts from an incoming event. The keys are stored in
// records, so their form must not change.

import (
	"cmp"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// objectKey identifies the object that an event is about, as in "prod/pod/<uid>".
func objectKey(e *events.Event) string {
	data := &e.Data
	id := e.Subject
	switch e.Type.Kind() {
	case events.KindPod:
		id = data.Pod.UID
	case events.KindTask:
		id = data.Task.ID
	case events.KindEvent:
		id = cmp.Or(data.Event.Object.UID, data.Event.Object.Name)
	case events.KindResource:
		id = data.Resource.UID
	case events.KindWatcher:
		id = "" // All the replicas of a cluster's watcher count as one object.
	}
	return data.Cluster + "/" + string(e.Type.Kind()) + "/" + id
}

// taskOnNodeKey is the object key under which the event's task is listed in a
// node's problem.
func taskOnNodeKey(e *events.Event) string {
	return e.Data.Cluster + "/member/" + e.Data.Task.ID
}

// taskProblemKey is the key of the event's task's own problem.
func taskProblemKey(e *events.Event) string {
	return e.Data.Cluster + "/" + e.Data.Task.ID
}

// podID identifies the pod that an event is about. It is empty if there is none.
func podID(e *events.Event) string {
	data := &e.Data
	if data.Pod != nil {
		return data.Pod.UID
	}
	if data.Event != nil && data.Event.Object.Kind == "Pod" {
		return cmp.Or(data.Event.Object.UID, data.Event.Object.Name)
	}
	return ""
}

// nodeName returns the node that an event is about, or that its pod is on.
func nodeName(e *events.Event) string {
	if e.Data.Node != nil {
		return e.Data.Node.Name
	}
	if e.Data.Pod != nil {
		return e.Data.Pod.Node
	}
	return ""
}

// taskSummary returns as much of the event's task as routes and messages need.
func taskSummary(e *events.Event) *events.Task {
	task := &events.Task{TaskRef: e.Data.Task.TaskRef}

	// An empty map stays nil, as it would be after a trip through JSON.
	if labels := rules.Labels(&e.Data); len(labels) > 0 {
		task.Labels = labels
	}
	if annotations := rules.Annotations(&e.Data); len(annotations) > 0 {
		task.Annotations = annotations
	}
	return task
}

// isDeleted reports whether the event's object has been removed from the cluster.
func isDeleted(e *events.Event) bool {
	if e.Type.Verb() == "deleted" {
		return true
	}
	if pod := e.Data.Pod; pod != nil && !pod.DeletedAt.IsZero() {
		return true
	}
	return e.Type.Kind() == events.KindTask && !e.Data.Task.DeletedAt.IsZero()
}

// leavesWithoutRecovering reports whether the event's object is going away rather
// than getting well. A pod that has succeeded has got well.
func leavesWithoutRecovering(e *events.Event) bool {
	pod := e.Data.Pod
	if pod == nil {
		return isDeleted(e)
	}
	if pod.State == events.StateSucceeded {
		return false
	}
	return pod.State == events.StateTerminating || pod.State.Ended()
}

// isScaleUp reports whether the event says that an autoscaler is finding a node
// for a pod.
func isScaleUp(e *events.Event) bool {
	if e.Type != events.EventNormal {
		return false
	}
	// The first reason is the Cluster Autoscaler's, and the second Karpenter's.
	return e.Data.Event.Reason == "TriggeredScaleUp" || e.Data.Event.Reason == "Nominated"
}
