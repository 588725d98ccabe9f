package diagnose

import (
	"cmp"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// Reasons that the kubelet gives in a container's status.
const (
	// ReasonCrashLoopBackOff is a container that waits for its next restart.
	ReasonCrashLoopBackOff = "CrashLoopBackOff"
	// ReasonStatusUnknown is a container that the kubelet has lost track of. The
	// exit code that comes with it is made up.
	ReasonStatusUnknown = "ContainerStatusUnknown"
	// ReasonStartError is a container whose command could not be run.
	ReasonStartError = "StartError"

	reasonOOMKilled = "OOMKilled"
	// reasonUnknown is what the runtime says of its containers after it has restarted.
	reasonUnknown = "Unknown"
)

// Exit codes that mean something by themselves.
const (
	exitSIGKILL = 137
	exitSIGTERM = 143
	// exitRuntimeRestarted comes with reasonUnknown.
	exitRuntimeRestarted = 255
)

// ContainerNamed returns a copy of one of a pod's containers, or the zero Container.
func ContainerNamed(pod *events.Pod, name string) events.Container {
	for i := range pod.Containers {
		if pod.Containers[i].Name == name {
			return pod.Containers[i]
		}
	}
	return events.Container{}
}

// skippedStep matches the termination message of a Tekton step that did not run because an
// earlier one had failed. It exits with code 1 all the same.
var skippedStep = regexp.MustCompile(`"key":\s*"Reason",\s*"value":\s*"Skipped"`)

// WasInterrupted decides whether an exit that is seen for the first time was asked
// for. deletionRequestedAt is zero if the pod is not being deleted.
func WasInterrupted(pod *events.Pod, c *events.Container, deletionRequestedAt time.Time) bool {
	// The kubelet stops the sidecars once the main containers are done.
	if c.Role == events.RoleSidecar && c.State == events.ContainerTerminated && workIsOver(pod) {
		return true
	}
	if skippedStep.MatchString(c.Exit.Message) {
		return true
	}
	if pod.Disruption == nil && deletionRequestedAt.IsZero() {
		return false
	}

	askedAt := deletionRequestedAt
	if pod.Disruption != nil {
		askedAt = times.Earliest(askedAt, pod.Disruption.Since)
	}
	// The times are in whole seconds and come from different clocks. So an exit by
	// signal counts as asked for even if it seems to come first.
	return !knownBefore(c.Exit.FinishedAt, askedAt) || killedBySignal(c.Exit)
}

// workIsOver reports whether no main container will run again.
func workIsOver(pod *events.Pod) bool {
	allMainDone := true
	for i := range pod.Containers {
		c := &pod.Containers[i]
		done := isDone(pod, c)
		if c.Role == events.RoleInit && done && !succeeded(c.Exit) {
			return true
		}
		if isMain(c) && !done {
			allMainDone = false
		}
	}
	return allMainDone || InFinalPhase(pod)
}

// willRestart reports whether the kubelet starts a container again after its last
// exit, or has done so already.
func willRestart(pod *events.Pod, c *events.Container) bool {
	policy := corev1.RestartPolicy(cmp.Or(c.RestartPolicy, pod.RestartPolicy))
	switch {
	case c.Role == events.RoleSidecar, c.State == events.ContainerRunning:
		return true
	case c.Exit != nil && c.Exit.RestartAction != "":
		return true
	case policy == corev1.RestartPolicyNever:
		return false
	case policy == corev1.RestartPolicyOnFailure, c.Role == events.RoleInit:
		return !succeeded(c.Exit)
	}
	return true
}

// restartsAfterOwnExit reports whether a container has really exited, without being
// asked to, and is started again.
func restartsAfterOwnExit(pod *events.Pod, c *events.Container) bool {
	if c.Exit == nil || c.Exit.Interrupted || c.Exit.Reason == ReasonStatusUnknown {
		return false
	}
	return willRestart(pod, c)
}

// isMain reports whether a container is neither an init container nor a sidecar.
func isMain(c *events.Container) bool { return c.Role == "" }

// isDone reports whether a container has ended for good.
func isDone(pod *events.Pod, c *events.Container) bool {
	return c.State == events.ContainerTerminated && !willRestart(pod, c)
}

// succeeded reports whether there is an exit, and its code is known to be 0.
func succeeded(exit *events.Exit) bool {
	return exit != nil && exit.Code != nil && *exit.Code == 0
}

// exitedWithError reports whether an exit's code is known, and is not 0.
func exitedWithError(exit *events.Exit) bool {
	return exit.Code != nil && *exit.Code != 0
}

// killedBySignal reports an exit by one of the signals that stop a container. An OOM
// kill has the same code, but the runtime gives it a reason of its own.
func killedBySignal(exit *events.Exit) bool {
	if exit.Code == nil || exit.Reason == reasonOOMKilled {
		return false
	}
	return *exit.Code == exitSIGKILL || *exit.Code == exitSIGTERM
}

func runTime(exit *events.Exit) time.Duration { return exit.FinishedAt.Sub(exit.StartedAt) }

// describe names a container at the start of a sentence.
func describe(c *events.Container) string {
	switch c.Role {
	case events.RoleInit:
		return "Init container " + c.Name
	case events.RoleSidecar:
		return "Sidecar " + c.Name
	}
	return "Container " + c.Name
}
