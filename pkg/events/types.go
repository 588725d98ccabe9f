package events

import "strings"

// Kind is the kind of object that an event is about.
type Kind string

// The kinds of event.
const (
	KindPod      Kind = "pod"
	KindTask     Kind = "task"
	KindNode     Kind = "node"
	KindEvent    Kind = "event"
	KindLog      Kind = "log"
	KindService  Kind = "service"
	KindResource Kind = "resource"
	KindAlert    Kind = "alert"
	KindWatcher  Kind = "watcher"
)

// known reports whether this release has the kind. A newer release may publish others.
func (k Kind) known() bool {
	switch k {
	case KindPod, KindTask, KindNode, KindEvent, KindLog, KindService, KindResource, KindAlert, KindWatcher:
		return true
	}
	return false
}

// Type says what an event reports. It has the form "taskwire.<kind>.<verb>", as in
// "taskwire.pod.failed".
type Type string

const typePrefix = "taskwire."

// Pod events. A pod gets at most one of succeeded, failed and stopped.
const (
	PodCreated       Type = "taskwire.pod.created"
	PodUnschedulable Type = "taskwire.pod.unschedulable"
	PodScheduled     Type = "taskwire.pod.scheduled"
	// PodStuck means that a scheduled pod cannot start, for example because its image
	// cannot be pulled.
	PodStuck   Type = "taskwire.pod.stuck"
	PodRunning Type = "taskwire.pod.running"
	// PodRestarted means that a container ended badly, but its pod has not ended.
	PodRestarted   Type = "taskwire.pod.restarted"
	PodTerminating Type = "taskwire.pod.terminating"
	PodSucceeded   Type = "taskwire.pod.succeeded"
	// PodFailed means that the work went wrong, or that the cluster took the pod away, as
	// by eviction, preemption or the loss of its node.
	PodFailed Type = "taskwire.pod.failed"
	// PodStopped means that the pod ended because a person or its owner deleted it.
	PodStopped Type = "taskwire.pod.stopped"
	PodDeleted Type = "taskwire.pod.deleted"
	// PodUpdated reports any other change, such as a cause that was learned late.
	PodUpdated Type = "taskwire.pod.updated"
)

// Task events. Each attempt gets at most one of succeeded, failed and stopped.
const (
	TaskCreated   Type = "taskwire.task.created"
	TaskRunning   Type = "taskwire.task.running"
	TaskSuspended Type = "taskwire.task.suspended"
	TaskSucceeded Type = "taskwire.task.succeeded"
	TaskFailed    Type = "taskwire.task.failed"
	TaskStopped   Type = "taskwire.task.stopped"
	TaskDeleted   Type = "taskwire.task.deleted"
	TaskUpdated   Type = "taskwire.task.updated"
	// TaskInterrupted is published once for each [Interruption], as soon as it is certain
	// that the task lives on.
	TaskInterrupted Type = "taskwire.task.interrupted"
)

// Node events.
const (
	NodeAdded      Type = "taskwire.node.added"
	NodeReady      Type = "taskwire.node.ready"
	NodeNotReady   Type = "taskwire.node.notready"
	NodeCordoned   Type = "taskwire.node.cordoned"
	NodeUncordoned Type = "taskwire.node.uncordoned"
	NodeUpdated    Type = "taskwire.node.updated"
	NodeDeleted    Type = "taskwire.node.deleted"
)

// Kubernetes Events. Each rise in an Event's count is published as a new occurrence.
const (
	EventWarning Type = "taskwire.event.warning"
	EventNormal  Type = "taskwire.event.normal"
)

// LogCaptured carries a failed container's last log lines. Logs are a separate kind so
// that access to them can be withheld from those who may read pod events.
const LogCaptured Type = "taskwire.log.captured"

// Service events. They are published only if the watcher runs with --services.
const (
	ServiceAvailable   Type = "taskwire.service.available"
	ServiceUnavailable Type = "taskwire.service.unavailable"
	ServiceUpdated     Type = "taskwire.service.updated"
	ServiceDeleted     Type = "taskwire.service.deleted"
)

// Events about objects of any other kind. They are published only for the kinds in the
// watcher's --resources.
const (
	ResourceCreated Type = "taskwire.resource.created"
	ResourceUpdated Type = "taskwire.resource.updated"
	ResourceDeleted Type = "taskwire.resource.deleted"
)

// Alert events, which the notifier publishes.
const (
	AlertOpened   Type = "taskwire.alert.opened"
	AlertUpdated  Type = "taskwire.alert.updated"
	AlertResolved Type = "taskwire.alert.resolved"
)

// Events about the watcher itself.
const (
	// WatcherElected means that a watcher has become its cluster's leader.
	WatcherElected Type = "taskwire.watcher.elected"
	// WatcherHeartbeat is published regularly, to show that the watcher is alive.
	WatcherHeartbeat Type = "taskwire.watcher.heartbeat"
	// WatcherGap means that some changes could not be read. See [Gap].
	WatcherGap Type = "taskwire.watcher.gap"
)

// TypeOf returns the type with the given kind and verb: TypeOf(KindPod, "failed") is
// [PodFailed].
func TypeOf(kind Kind, verb string) Type {
	return Type(typePrefix + string(kind) + "." + verb)
}

// Kind returns the type's kind, or "" if t is not a Taskwire type.
func (t Type) Kind() Kind {
	kind, _ := t.split()
	return Kind(kind)
}

// Verb returns the type's verb, such as "failed", or "" if t is not a Taskwire type.
func (t Type) Verb() string {
	_, verb := t.split()
	return verb
}

func (t Type) split() (kind, verb string) {
	rest, ok := strings.CutPrefix(string(t), typePrefix)
	if !ok {
		return "", ""
	}
	kind, verb, _ = strings.Cut(rest, ".")
	return kind, verb
}
