// Package vocabulary lists the values of the enumerations in pkg/events: causes,
// states, event types and so on. Go cannot list a type's constants at run time,
// so whatever validates or completes such a word takes the list from here. A test
// keeps the lists equal to the constants.
package vocabulary

import "github.com/taskwire/taskwire/pkg/events"

// Causes are all the cause codes.
var Causes = []events.CauseCode{
	events.CauseOOMKilled,
	events.CauseExitCode,
	events.CauseStartError,
	events.CauseProbeFailed,
	events.CauseImagePull,
	events.CauseConfigError,
	events.CauseVolume,
	events.CauseSandbox,
	events.CauseEvicted,
	events.CausePreempted,
	events.CauseNodeLost,
	events.CauseNodeShutdown,
	events.CauseNodePressure,
	events.CauseDeviceLost,
	events.CauseAdmissionRejected,
	events.CauseDeadlineExceeded,
	events.CauseBackoffLimit,
	events.CauseUnschedulable,
	events.CauseCreateFailed,
	events.CauseDuplicateRun,
	events.CauseStalled,
	events.CauseUnknown,
}

// CauseName is the one word for a cause in a list. That is its code, unless the code says only
// that a container exited and a signature says why.
func CauseName(code events.CauseCode, signature string) string {
	if code == events.CauseExitCode && signature != "" {
		return signature
	}
	return string(code)
}

// Faults are the sides that a cause can be blamed on.
var Faults = []events.Fault{events.FaultUser, events.FaultInfrastructure, events.FaultUnknown}

// Severities are an alert's severities, the lowest first.
var Severities = []events.Severity{events.SeverityInfo, events.SeverityWarning, events.SeverityCritical}

// PodStates are the states that a pod can be in.
var PodStates = []events.State{
	events.StatePending,
	events.StateUnschedulable,
	events.StateScheduled,
	events.StateStuck,
	events.StateRunning,
	events.StateTerminating,
	events.StateSucceeded,
	events.StateFailed,
	events.StateStopped,
	events.StateUnknown,
}

// TaskStates are the states that a task can be in.
var TaskStates = []events.State{
	events.StatePending,
	events.StateRunning,
	events.StateSuspended,
	events.StateSucceeded,
	events.StateFailed,
	events.StateStopped,
	events.StateUnknown,
}

// Kinds are the things that an event can be about.
var Kinds = []events.Kind{
	events.KindPod,
	events.KindTask,
	events.KindNode,
	events.KindEvent,
	events.KindLog,
	events.KindService,
	events.KindResource,
	events.KindAlert,
	events.KindWatcher,
}

// Types are all the event types.
var Types = []events.Type{
	events.PodCreated,
	events.PodUnschedulable,
	events.PodScheduled,
	events.PodStuck,
	events.PodRunning,
	events.PodRestarted,
	events.PodTerminating,
	events.PodSucceeded,
	events.PodFailed,
	events.PodStopped,
	events.PodDeleted,
	events.PodUpdated,
	events.TaskCreated,
	events.TaskRunning,
	events.TaskSuspended,
	events.TaskInterrupted,
	events.TaskSucceeded,
	events.TaskFailed,
	events.TaskStopped,
	events.TaskDeleted,
	events.TaskUpdated,
	events.NodeAdded,
	events.NodeReady,
	events.NodeNotReady,
	events.NodeCordoned,
	events.NodeUncordoned,
	events.NodeUpdated,
	events.NodeDeleted,
	events.EventWarning,
	events.EventNormal,
	events.LogCaptured,
	events.ServiceAvailable,
	events.ServiceUnavailable,
	events.ServiceUpdated,
	events.ServiceDeleted,
	events.ResourceCreated,
	events.ResourceUpdated,
	events.ResourceDeleted,
	events.AlertOpened,
	events.AlertUpdated,
	events.AlertResolved,
	events.WatcherElected,
	events.WatcherHeartbeat,
	events.WatcherGap,
}

// Verbs returns the verbs of one kind's event types, such as "warning" and
// "normal" for Kubernetes Events.
func Verbs(kind events.Kind) []string {
	var verbs []string
	for _, eventType := range Types {
		if eventType.Kind() == kind {
			verbs = append(verbs, eventType.Verb())
		}
	}
	return verbs
}

// Strings returns one of the lists as plain strings.
func Strings[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
