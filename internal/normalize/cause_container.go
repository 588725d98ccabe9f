package normalize

import (
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/taskwire/taskwire/pkg/events"
)

var signalNames = map[int]string{132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}

// exitCause explains a container's last exit.
func (e evidence) exitCause(c *events.Container) *events.Cause {
	exit, who := c.Exit, describe(c)
	is := func(code events.CauseCode, fault events.Fault, format string, args ...any) *events.Cause {
		cause := newCause(code, fault, exit.Reason, exit.Message, "%s "+format, append([]any{who}, args...)...)
		cause.Container, cause.ExitCode, cause.At = c.Name, exit.Code, exit.FinishedAt
		if code == events.CauseExitCode {
			return e.lostDevice(e.sign(cause, c))
		}
		return cause
	}
	probe := e.probeKill(c)
	switch code := valueOr(exit.Code, 0); {
	case exit.Code == nil && exit.Reason == "" && e.prior != nil && e.prior.Container == c.Name && e.prior.ExitCode != nil:
		return new(*e.prior) // It crashed again, and the kubelet has not said how.
	case exit.Code == nil:
		return is(events.CauseUnknown, events.FaultUnknown, "ended, and the kubelet did not record how")
	case exit.Reason == "OOMKilled" && code == 0:
		return is(events.CauseOOMKilled, events.FaultUser, "exited with code 0, but one of its processes was killed for lack of memory")
	case exit.Reason == "OOMKilled" && c.MemoryLimit > 0:
		return is(events.CauseOOMKilled, events.FaultUser, "ran out of memory (limit %s)", resource.NewQuantity(c.MemoryLimit, resource.BinarySI))
	case exit.Reason == "OOMKilled":
		return is(events.CauseOOMKilled, events.FaultUser, "ran out of memory (no limit is set)")
	case exit.Reason == "StartError", exit.Reason == "ContainerCannotRun":
		return is(events.CauseStartError, events.FaultUser, "could not be started: %s", lastClauses(exit.Message))
	case exit.Reason == "Unknown" && code == 255:
		return is(events.CauseNodeLost, events.FaultInfrastructure, "was lost when node %s or its container runtime restarted", e.Node)
	case probe != nil:
		cause := is(events.CauseProbeFailed, events.FaultUser, "was killed after failing its %s probe", probe.Reason)
		cause.Reason = probe.Reason
		return cause
	case code == 0:
		return is(events.CauseExitCode, events.FaultUser, "exits with code 0 as soon as it starts, but its pod expects it to keep running")
	case bySignal(exit): // Never an OOM kill unless the runtime says so.
		return is(events.CauseExitCode, events.FaultUnknown, "was killed by %s (exit code %d)", signalNames[code], code)
	case signalNames[code] != "":
		return is(events.CauseExitCode, events.FaultUser, "crashed with %s (exit code %d)", signalNames[code], code)
	default:
		return is(events.CauseExitCode, events.FaultUser, "exited with code %d", code)
	}
}

// probeKill finds the sign that the kubelet ended a container's last run for a
// failed probe. Only an Event says so, and Events are rate-limited, so one kill
// also explains the same signal in the runs that follow it.
func (e evidence) probeKill(c *events.Container) *clue {
	if prior := e.prior; prior != nil && prior.Code == events.CauseProbeFailed && prior.Container == c.Name &&
		same(prior.ExitCode, c.Exit.Code) && (bySignal(c.Exit) || prior.At.Equal(c.Exit.FinishedAt)) {
		return &clue{Reason: prior.Reason}
	}
	const slack = 2 * time.Second // The Event can be stamped after a quick exit.
	kill := e.clues.find(events.CauseProbeFailed, c.Name)
	if kill == nil || kill.Last.Before(c.Exit.StartedAt) || before(c.Exit.FinishedAt, kill.First.Add(-slack)) {
		return nil
	}
	return kill
}

// blocked is why a container cannot start.
func (e evidence) blocked(running bool) *events.Cause {
	started := running
	for i := range e.Containers {
		c := &e.Containers[i]
		if cause := waitingCause(c); cause != nil {
			return cause
		}
		started = started || c.State != events.ContainerWaiting || c.Exit != nil
	}
	if started {
		return nil
	}
	// The status of a pod that cannot get its volumes or its network says only
	// ContainerCreating. Volumes come first, so a sandbox error means they are done.
	if found := e.clues.find(events.CauseSandbox, ""); found != nil {
		return found.cause(events.FaultInfrastructure, "The pod's sandbox or network cannot be set up: %s", lastClauses(found.Message))
	}
	if found := e.clues.find(events.CauseVolume, ""); found != nil {
		return found.cause(volumeFault(found.Message), "A volume cannot be mounted: %s", found.Message)
	}
	return nil
}

func waitingCause(c *events.Container) *events.Cause {
	is := func(code events.CauseCode, fault events.Fault, format string, args ...any) *events.Cause {
		cause := newCause(code, fault, c.Reason, c.Message, format, args...)
		cause.Container = c.Name
		return cause
	}
	switch c.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		if c.Message == "" {
			return is(events.CauseImagePull, pullFault(c), "Image %s cannot be pulled", c.Image)
		}
		return is(events.CauseImagePull, pullFault(c), "Image %s cannot be pulled: %s", c.Image, lastClauses(c.Message))
	case "CreateContainerConfigError":
		return is(events.CauseConfigError, events.FaultUser, "%s cannot be configured: %s", describe(c), c.Message)
	case "CreateContainerError", "RunContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError":
		return is(events.CauseStartError, events.FaultUnknown, "%s could not be started: %s", describe(c), lastClauses(c.Message))
	}
	return nil
}

func describe(c *events.Container) string {
	switch c.Role {
	case events.RoleInit:
		return "Init container " + c.Name
	case events.RoleSidecar:
		return "Sidecar " + c.Name
	}
	return "Container " + c.Name
}

func pullFault(c *events.Container) events.Fault {
	switch {
	case c.Reason == "InvalidImageName", c.Reason == "ErrImageNeverPull",
		containsAny(c.Message, "not found", "NotFound", "manifest unknown", "unauthorized", "Unauthorized", "denied", "Forbidden"):
		return events.FaultUser
	case c.Reason == "RegistryUnavailable",
		containsAny(c.Message, "timeout", "connection refused", "no space left", "toomanyrequests", "Service Unavailable"):
		return events.FaultInfrastructure
	}
	return events.FaultUnknown
}

func volumeFault(message string) events.Fault {
	if containsAny(message, "\" not found", "non-existent", "hostPath type check failed") {
		return events.FaultUser
	}
	return events.FaultInfrastructure
}
