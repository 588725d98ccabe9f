package diagnose

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// outcome is the state and cause of a pod that is over. The order of the rules
// matters, because the phase alone misleads: a harmless deletion also ends in phase
// Failed, and a preempted pod can exit with code 0.
func (in *Input) outcome() (events.State, *events.Cause) {
	if cause := in.endedByKubelet(); cause != nil {
		return events.StateFailed, cause
	}
	if cause := in.ownFailure(); cause != nil {
		return events.StateFailed, cause
	}
	if in.ownSuccess() {
		return events.StateSucceeded, in.survivedOOMKill()
	}
	if cause := in.takenAway(); cause != nil {
		return events.StateFailed, cause
	}

	pod := in.Pod
	deletedUnfinished := isDeleted(pod) && !InFinalPhase(pod)
	if isTerminating(pod) || deletedUnfinished {
		return events.StateStopped, nil
	}
	if inPhase(pod, corev1.PodSucceeded) {
		return events.StateSucceeded, in.survivedOOMKill()
	}
	return events.StateFailed, in.unexplainedFailure()
}

// ownFailure is the first bad exit that nobody asked for and that no restart follows.
func (in *Input) ownFailure() *events.Cause {
	return in.firstExit(func(c *events.Container) bool {
		return exitedWithError(c.Exit) && !c.Exit.Interrupted && !willRestart(in.Pod, c)
	})
}

// ownSuccess reports whether every main container has run to a good end by itself.
func (in *Input) ownSuccess() bool {
	pod := in.Pod
	hasMain := false
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if !isMain(c) {
			continue
		}
		if !isDone(pod, c) || !succeeded(c.Exit) || c.Exit.Interrupted {
			return false
		}
		hasMain = true
	}

	// Phase Failed overrules the containers, unless a deletion explains it.
	overruled := inPhase(pod, corev1.PodFailed) && !isTerminating(pod)
	return hasMain && !overruled
}

// takenAway is the cause of a pod that the control plane removed or whose node was lost.
func (in *Input) takenAway() *events.Cause {
	return cmp.Or(in.disruption(), in.nodeLost())
}

// survivedOOMKill warns of an OOM kill that the container's main process outlived.
func (in *Input) survivedOOMKill() *events.Cause {
	return in.firstExit(func(c *events.Container) bool {
		return c.Exit.Reason == reasonOOMKilled && succeeded(c.Exit)
	})
}

// unexplainedFailure is the best that can be said of a failed pod that no rule fits.
func (in *Input) unexplainedFailure() *events.Cause {
	cause := in.firstExit(func(c *events.Container) bool {
		return c.Role != events.RoleSidecar && !succeeded(c.Exit)
	})
	if cause != nil {
		return cause
	}
	found := unknownFault(events.CauseUnknown, "The pod failed, and its status does not say why.")
	if detail := cmp.Or(in.Pod.Message, in.Pod.Reason); detail != "" {
		found.summary = "The pod failed: " + detail
	}
	return found.cause(in.Pod.Reason, in.Pod.Message)
}

// firstExit explains the earliest exit among the containers that match, or returns
// nil. It calls match only for containers that have an exit.
func (in *Input) firstExit(match func(*events.Container) bool) *events.Cause {
	var first *events.Cause
	for i := range in.Pod.Containers {
		c := &in.Pod.Containers[i]
		if c.Exit == nil || !match(c) {
			continue
		}
		cause := in.exitCause(c)
		if first == nil || rootcause.Compare(cause, first) < 0 {
			first = cause
		}
	}
	return first
}

// setEndTimes sets when a pod that has just ended gave its resources back.
func (in *Input) setEndTimes(cause *events.Cause) {
	pod := in.Pod
	end, allReported := lastExitTime(pod)

	stoppedAfterLastExit := pod.State == events.StateStopped && end.Before(pod.TerminatingAt)
	if end.IsZero() || !allReported || stoppedAfterLastExit {
		end = times.Latest(end, in.EndedBy)
		pod.TimesEstimated = true
	}
	pod.FinishedAt = times.Latest(end, pod.ScheduledAt)

	// A pod that had ended before it was deleted was never terminating.
	failedBeforeDeletion := cause != nil && knownBefore(cause.At, pod.TerminatingAt)
	endedByItself := failedBeforeDeletion && pod.Disruption == nil && allReported
	if pod.State == events.StateSucceeded || endedByItself {
		pod.TerminatingAt = time.Time{}
	}
}

// lastExitTime is when the last of a pod's containers ended. allReported is false if
// one still looks as if it ran, or has ended with no time given.
func lastExitTime(pod *events.Pod) (last time.Time, allReported bool) {
	allReported = true
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.Exit != nil {
			last = times.Latest(last, c.Exit.FinishedAt)
		}
		exitHasNoTime := c.Exit != nil && c.Exit.FinishedAt.IsZero()
		if c.State == events.ContainerRunning || exitHasNoTime {
			allReported = false
		}
	}
	return last, allReported
}

// keepOutcome carries over how and when the pod ended. The first outcome stands.
func (in *Input) keepOutcome() {
	in.Pod.State = in.Previous.State
	in.Pod.FinishedAt = in.Previous.FinishedAt
	in.Pod.TerminatingAt = in.Previous.TerminatingAt
	in.Pod.ExitCode = in.Previous.ExitCode
}

// clearerCause returns a new cause for a pod that failed earlier, or nil to keep the
// published one. Events, logs and news of the node can arrive after the failure.
func (in *Input) clearerCause() *events.Cause {
	if in.Pod.State != events.StateFailed {
		return nil
	}
	state, cause := in.outcome()
	if state != events.StateFailed || !in.improvesOnPrevious(cause) {
		return nil
	}
	return cause
}

func (in *Input) improvesOnPrevious(cause *events.Cause) bool {
	previous := in.PreviousCause
	switch {
	case previous.Code == events.CauseEvicted && in.removalHint() != nil:
		return cause.Summary != previous.Summary
	case cause.Code == previous.Code:
		hasLog := in.Hints.Find(signatureHintCode, cause.Container) != nil
		logSaysMore := hasLog && cause.Signature != "" && cause.Summary != previous.Summary
		wasWronglyPresumed := hasLog && previous.Victim && previous.Signature == "" && !cause.Victim
		return logSaysMore || wasWronglyPresumed
	case previous.Code == events.CauseUnknown:
		return true
	case cause.Code == events.CauseNodeLost:
		// The node may have been lost after the pod failed. Only an Event about
		// the pod itself shows that it was affected.
		return in.Hints.Find(events.CauseNodeLost, "") != nil
	}
	return cause.Code == events.CauseProbeFailed || cause.Code == events.CauseDeviceLost
}
