// Package diagnose works out one pod's state and cause.
//
// It keeps no state and reads no clock. Everything that bears on the pod is in an
// [Input]: its facts, what was last said of it, hints from Kubernetes Events and
// logs, and a view of its node. Start at [Pod], in this file, which leads to the rest:
//
//   - ended.go: how a pod that is over has ended, and when.
//   - live.go: a pod that is pending, stuck, running or crashing.
//   - cause_exit.go and cause_waiting.go: why a container ended, or cannot start.
//   - cause_start.go: whose fault it is that the runtime cannot start a container.
//   - cause_log.go: what a container's log, or the logs of its gang, add to that.
//   - cause_cluster.go: evictions, preemptions and refusals.
//   - cause_removal.go: those that look like a plain deletion, but for an Event.
//   - cause_node.go: a lost node or a lost accelerator.
//   - hints.go: the causes that show only in Events and logs. hints_events.go reads the Events.
//   - sidecars.go: main containers that only serve the others.
//   - container.go: small questions about containers, which all of these ask.
//
// Which of a task's pods explains the task is package rootcause's question.
package diagnose

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/pkg/events"
)

// Input is everything that bears on one pod's state.
type Input struct {
	// Pod holds the facts that were read from the object. It must be the caller's
	// own copy, because [Pod] writes its conclusions into it.
	Pod *events.Pod
	// Previous and PreviousCause are what was last said of the pod. Both are nil
	// when the pod is seen for the first time.
	Previous      *events.Pod
	PreviousCause *events.Cause

	// Hints is nil if no Event or log has said anything about the pod.
	Hints *Hints
	Node  NodeView
	// UnhealthyDevice names one of the pod's own devices that the kubelet reports as unhealthy.
	UnhealthyDevice string
	// HasClaim says that a ResourceClaim has given the pod accelerators.
	HasClaim bool

	// HasPeers says that the pod's task has other pods that it may depend on.
	HasPeers bool
	// GangFailedAt is when the first of those failed, if some are known to be victims.
	GangFailedAt time.Time

	// Scanner, SchedulerReasons and Accelerators hold the user's additions to the built-in tables.
	Scanner          logscan.Scanner
	SchedulerReasons scheduling.Table
	Accelerators     accelerator.Table

	Now time.Time
	// EndedBy stands in for the time of the pod's end if its containers give none.
	EndedBy time.Time
}

// Result is the part of a diagnosis that events.Pod has no field for.
type Result struct {
	// Cause is nil if nothing is wrong. Its Retrying field is left to the caller,
	// who knows the pod's owner.
	Cause *events.Cause
	// CauseKept says that the pod had ended before and nothing has become clearer.
	// Cause is then Input.PreviousCause itself, which must not be changed.
	CauseKept bool
	// CrashClearsAt is when the last crash stops being the cause, if no other
	// follows. The pod should be diagnosed again then. It is zero if there is none.
	CrashClearsAt time.Time
}

// Pod diagnoses a pod. It sets State, CrashLoop and ExitCode in in.Pod, and for a
// pod that has ended also FinishedAt, TerminatingAt and TimesEstimated.
func Pod(in Input) Result {
	pod := in.Pod
	pod.CrashLoop = false

	var result Result
	switch {
	case in.Previous != nil && in.Previous.State.Ended():
		in.keepOutcome()
		result.Cause = in.clearerCause()
		if result.Cause == nil {
			return Result{Cause: in.PreviousCause, CauseKept: true}
		}
	case InFinalPhase(pod) || isDeleted(pod):
		pod.State, result.Cause = in.outcome()
		in.setEndTimes(result.Cause)
	case isTerminating(pod):
		pod.State = events.StateTerminating
		result.Cause = in.impendingFailure()
	case pod.Node == "" && !inPhase(pod, corev1.PodRunning):
		result = in.diagnoseUnscheduled()
	default:
		result = in.diagnoseScheduled()
	}

	if result.Cause != nil {
		in.completeCause(result.Cause)
	}
	pod.ExitCode = exitCodeOf(pod.State, result.Cause)
	return result
}

// completeCause adds whose cause it is, and since when it holds.
func (in *Input) completeCause(cause *events.Cause) {
	cause.Pod = in.Pod.Name
	cause.Node = in.Pod.Node
	cause.Rank = in.Pod.Rank

	if cause.At.IsZero() && in.previousCauseIs(cause.Code) {
		cause.At = in.PreviousCause.At
	}
	cause.At = cmp.Or(cause.At, in.Pod.FinishedAt, in.Now)
}

func (in *Input) previousCauseIs(code events.CauseCode) bool {
	return in.PreviousCause != nil && in.PreviousCause.Code == code
}

func (in *Input) previousCauseNames(container *events.Container) bool {
	return in.PreviousCause != nil && in.PreviousCause.Container == container.Name
}

// exitCodeOf is the exit code that stands for the whole pod, or nil.
func exitCodeOf(state events.State, cause *events.Cause) *int {
	switch {
	case cause != nil:
		return cause.ExitCode
	case state == events.StateSucceeded:
		return new(0)
	}
	return nil
}

// InFinalPhase reports whether a pod's phase is Succeeded or Failed.
func InFinalPhase(pod *events.Pod) bool {
	return inPhase(pod, corev1.PodSucceeded) || inPhase(pod, corev1.PodFailed)
}

// IsGated reports whether a pod waits behind a scheduling gate.
func IsGated(pod *events.Pod) bool {
	return pod.Unscheduled != nil && pod.Unscheduled.Reason == corev1.PodReasonSchedulingGated
}

func inPhase(pod *events.Pod, phase corev1.PodPhase) bool { return pod.Phase == string(phase) }

// isTerminating reports whether someone has asked for the pod's deletion.
func isTerminating(pod *events.Pod) bool { return !pod.TerminatingAt.IsZero() }

// isDeleted reports whether the pod's object is gone.
func isDeleted(pod *events.Pod) bool { return !pod.DeletedAt.IsZero() }

// knownBefore reports whether a is set and is earlier than b.
func knownBefore(a, b time.Time) bool { return !a.IsZero() && a.Before(b) }
