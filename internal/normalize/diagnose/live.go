package diagnose

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// healthyRun is how long a container must run for its last crash to be history.
	// The kubelet resets its own back-off after the same time.
	healthyRun = 10 * time.Minute

	// A container that exits with code 0 is in trouble only if it does so within
	// instantExit of its start, and more than toleratedInstantExits times.
	instantExit           = 2 * time.Second
	toleratedInstantExits = 2
)

// diagnoseUnscheduled diagnoses a pod that has no node yet.
func (in *Input) diagnoseUnscheduled() Result {
	cause := in.unschedulable()
	in.Pod.State = events.StatePending
	if cause != nil {
		in.Pod.State = events.StateUnschedulable
	}
	return Result{Cause: cause}
}

// unschedulable explains a pod that the scheduler has tried and failed to place. A
// gated pod has not been tried.
func (in *Input) unschedulable() *events.Cause {
	if IsGated(in.Pod) {
		return nil
	}
	condition := in.Pod.Unscheduled
	hint := in.Hints.Find(events.CauseUnschedulable, "")
	if condition == nil {
		return in.unschedulableByEvent(hint)
	}

	parsed := in.SchedulerReasons.Parse(condition.Message)
	if hint != nil && !fitsQueueAgain(hint.Message) {
		// Some schedulers give their real reasons only in Events.
		parsed.Reasons = append(in.SchedulerReasons.Parse(hint.Message).Reasons, parsed.Reasons...)
	}
	cause := SchedulingCause(parsed, condition.Reason, condition.Message)

	// When a gate is lifted the condition keeps its old time, which would be too early.
	wasGated := in.Previous != nil && IsGated(in.Previous)
	if in.PreviousCause == nil && !wasGated {
		cause.At = condition.Since
	}
	return cause
}

// unschedulableByEvent explains a pod whose scheduler has set no condition, as YuniKorn does
// not while a queue is full. hint may be nil.
func (in *Input) unschedulableByEvent(hint *Hint) *events.Cause {
	if hint == nil {
		// The Event is not repeated, and the wait can outlast its hint.
		if in.previousCauseIs(events.CauseUnschedulable) && in.Previous.Unscheduled == nil {
			return new(*in.PreviousCause)
		}
		return nil
	}
	if fitsQueueAgain(hint.Message) {
		return nil
	}
	cause := SchedulingCause(in.SchedulerReasons.Parse(hint.Message), hint.Reason, hint.Message)
	cause.At = hint.First
	return cause
}

// diagnoseScheduled diagnoses a pod that has a node and is not being deleted.
func (in *Input) diagnoseScheduled() Result {
	pod := in.Pod
	wasRunning := in.Previous != nil && in.Previous.State == events.StateRunning
	running := wasRunning || inPhase(pod, corev1.PodRunning)

	failing := in.impendingFailure()
	blocked := in.whyBlocked(running)
	crash := in.latestCrash()

	cannotStart := blocked != nil || crash.looping
	switch {
	case running:
		pod.State = events.StateRunning
	case cannotStart && failing == nil:
		pod.State = events.StateStuck
	default:
		pod.State = events.StateScheduled
	}
	pod.CrashLoop = crash.looping

	if crash.looping {
		return Result{Cause: cmp.Or(failing, crash.cause), CrashClearsAt: crash.clearsAt}
	}
	return Result{Cause: cmp.Or(failing, blocked, crash.cause), CrashClearsAt: crash.clearsAt}
}

// impendingFailure is why a pod that has not ended yet is bound to fail, or nil.
func (in *Input) impendingFailure() *events.Cause {
	if cause := in.ownFailure(); cause != nil {
		if sidecar := sidecarHoldingPod(in.Pod); sidecar != "" {
			extendSummary(cause, ", but the sidecar "+sidecar+" keeps the pod running")
		}
		return cause
	}
	if in.ownSuccess() {
		return nil
	}
	if !isTerminating(in.Pod) {
		// Until the pod is deleted, a disruption can still be called off.
		return in.nodeLost()
	}
	return in.takenAway()
}

// crashReport sums up the containers of a pod that crashed and are restarted in place.
type crashReport struct {
	// cause explains the latest crash. It is nil if there has been none lately.
	cause *events.Cause
	// looping says that a container crashes again and again.
	looping bool
	// clearsAt is the next time at which a container will have run well for long enough.
	clearsAt time.Time
}

// latestCrash finds the crashes that still matter: those of containers that have not
// run well for healthyRun since.
func (in *Input) latestCrash() crashReport {
	var report crashReport
	for i := range in.Pod.Containers {
		c := &in.Pod.Containers[i]
		if !in.crashed(c) && !in.keepsExitingAtOnce(c) {
			continue
		}
		if c.State == events.ContainerRunning {
			clearsAt := c.StartedAt.Add(healthyRun)
			if c.StartedAt.IsZero() || !clearsAt.After(in.Now) {
				continue
			}
			report.clearsAt = times.Earliest(report.clearsAt, clearsAt)
		}

		if isLooping(c) {
			report.looping = true
		}
		cause := in.exitCause(c)
		if report.cause == nil || cause.At.After(report.cause.At) {
			report.cause = cause
		}
	}
	return report
}

// crashed reports whether a container's last run ended badly and is followed by another.
func (in *Input) crashed(c *events.Container) bool {
	if !restartsAfterOwnExit(in.Pod, c) {
		return false
	}
	if !succeeded(c.Exit) {
		return true
	}
	// A program may exit cleanly when the kubelet kills it for a failed probe.
	_, killed := in.failedProbe(c)
	return killed
}

// keepsExitingAtOnce reports a server whose command returns straight away, again and
// again. Other clean restarts are no trouble.
func (in *Input) keepsExitingAtOnce(c *events.Container) bool {
	if !succeeded(c.Exit) || c.Role == events.RoleInit {
		return false
	}
	suspected := c.Reason == ReasonCrashLoopBackOff || in.previousCauseNames(c)
	atOnce := !c.Exit.StartedAt.IsZero() && runTime(c.Exit) < instantExit
	return suspected && atOnce && c.Exit.Run > toleratedInstantExits
}

// isLooping reports whether a container that has crashed does so again and again.
func isLooping(c *events.Container) bool {
	if c.Reason == ReasonCrashLoopBackOff {
		return true
	}
	ranBriefly := c.Exit.StartedAt.IsZero() || runTime(c.Exit) < healthyRun
	return c.Exit.Run > 1 && ranBriefly
}

// NewCrash returns an exit that has happened since previous and deserves a
// pod.restarted event, or nil. cause is the pod's cause now.
func NewCrash(pod, previous *events.Pod, cause *events.Cause) *events.Exit {
	if pod.State.Ended() || pod.State == events.StateTerminating {
		return nil
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if c.Exit == nil {
			continue
		}
		knownExit := ContainerNamed(previous, c.Name).Exit
		if knownExit != nil && knownExit.Run >= c.Exit.Run {
			continue
		}

		killedByProbe := cause != nil && cause.Code == events.CauseProbeFailed && cause.Container == c.Name
		crashed := restartsAfterOwnExit(pod, c) && !succeeded(c.Exit)
		if killedByProbe || crashed {
			return c.Exit
		}
	}
	return nil
}

// TroubleOf classifies the cause of a pod that has not ended. cause must not be nil.
func TroubleOf(pod *events.Pod, cause *events.Cause) rootcause.Trouble {
	return rootcause.Trouble{
		Failure: rootcause.Failure{UID: pod.UID, Cause: cause},
		Kind:    troubleKind(pod, cause),
	}
}

func troubleKind(pod *events.Pod, cause *events.Cause) rootcause.TroubleKind {
	if pod.State == events.StateUnschedulable {
		if scheduling.OnlyWaitsForItsGang(cause.Reasons) {
			return rootcause.WaitingForGang
		}
		return rootcause.Unschedulable
	}

	onLostNode := cause.Code == events.CauseNodeLost && cause.Container == ""
	if pod.State == events.StateTerminating || onLostNode {
		return rootcause.Failing
	}

	container := ContainerNamed(pod, cause.Container)
	aboutAnExit := cause.ExitCode != nil || cause.Code == events.CauseUnknown
	switch {
	case container.Exit == nil || !aboutAnExit:
		return rootcause.Blocked
	case willRestart(pod, &container):
		return rootcause.Crashing
	}
	return rootcause.Failing
}
