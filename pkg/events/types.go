package events

import "strings"

// Kind is what an event is about.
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

func (k Kind) known() bool {
	switch k {
	case KindPod, KindTask, KindNode, KindEvent, KindLog, KindService, KindResource, KindAlert, KindWatcher:
		return true
	}
	return false
}

// Type is "taskwire.<kind>.<verb>".
type Type string

const typePrefix = "taskwire."

// Pod events. A pod gets at most one of succeeded, failed and stopped.
const (
	PodCreated       Type = "taskwire.pod.created"
	PodUnschedulable Type = "taskwire.pod.unschedulable"
	PodScheduled     Type = "taskwire.pod.scheduled"
	// PodStuck says that a scheduled pod cannot start.
	PodStuck   Type = "taskwire.pod.stuck"
	PodRunning Type = "taskwire.pod.running"
	// PodRestarted says that a container ended badly in a pod that lives on.
	PodRestarted   Type = "taskwire.pod.restarted"
	PodTerminating Type = "taskwire.pod.terminating"
	PodSucceeded   Type = "taskwire.pod.succeeded"
	// PodFailed says that the work went wrong, or the cluster took the pod away.
	PodFailed Type = "taskwire.pod.failed"
	// PodStopped says that a person or the pod's owner deleted it.
	PodStopped Type = "taskwire.pod.stopped"
	PodDeleted Type = "taskwire.pod.deleted"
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

// Kubernetes Events. A higher count is a new occurrence.
const (
	EventWarning Type = "taskwire.event.warning"
	EventNormal  Type = "taskwire.event.normal"
)

// LogCaptured carries a failed container's last lines. It is a kind of its own
// so that a grant can leave it out.
const LogCaptured Type = "taskwire.log.captured"

// Service events, when asked for.
const (
	ServiceAvailable   Type = "taskwire.service.available"
	ServiceUnavailable Type = "taskwire.service.unavailable"
	ServiceUpdated     Type = "taskwire.service.updated"
	ServiceDeleted     Type = "taskwire.service.deleted"
)

// Events about any other kind, when asked for.
const (
	ResourceCreated Type = "taskwire.resource.created"
	ResourceUpdated Type = "taskwire.resource.updated"
	ResourceDeleted Type = "taskwire.resource.deleted"
)

// Alert events, from the notifier.
const (
	AlertOpened   Type = "taskwire.alert.opened"
	AlertUpdated  Type = "taskwire.alert.updated"
	AlertResolved Type = "taskwire.alert.resolved"
)

// What the watcher says of itself.
const (
	WatcherElected   Type = "taskwire.watcher.elected"
	WatcherHeartbeat Type = "taskwire.watcher.heartbeat"
	// WatcherGap says that some changes could not be read, and for how long.
	WatcherGap Type = "taskwire.watcher.gap"
)

// TypeOf joins a kind and a verb.
func TypeOf(kind Kind, verb string) Type {
	return Type(typePrefix + string(kind) + "." + verb)
}

// Kind is the type's kind, or empty if t is not a Taskwire type.
func (t Type) Kind() Kind {
	kind, _ := t.split()
	return Kind(kind)
}

// Verb is the type's verb, or empty if t is not a Taskwire type.
func (t Type) Verb() string {
	_, verb := t.split()
	return verb
}

func (t Type) split() (kind, verb string) {
	if rest, ok := strings.CutPrefix(string(t), typePrefix); ok {
		kind, verb, _ = strings.Cut(rest, ".")
	}
	return kind, verb
}

// State is where a pod or a task stands.
type State string

// The states. Suspended is for tasks only; unschedulable, scheduled, stuck and
// terminating are for pods only.
const (
	StatePending       State = "pending"
	StateUnschedulable State = "unschedulable"
	StateScheduled     State = "scheduled"
	StateStuck         State = "stuck"
	StateRunning       State = "running"
	StateSuspended     State = "suspended"
	StateTerminating   State = "terminating"
	StateSucceeded     State = "succeeded"
	StateFailed        State = "failed"
	StateStopped       State = "stopped"
	// StateUnknown is the end of something that vanished unseen.
	StateUnknown State = "unknown"
)

// Ended reports whether the state is one that a pod or an attempt never leaves.
func (s State) Ended() bool {
	return s == StateSucceeded || s == StateFailed || s == StateStopped || s == StateUnknown
}
