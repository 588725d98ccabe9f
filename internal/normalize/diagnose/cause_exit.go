package diagnose

import (
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/pkg/events"
)

// signalNames is by exit code, which is 128 plus the signal's number.
var signalNames = map[int]string{
	132:         "SIGILL",
	134:         "SIGABRT",
	135:         "SIGBUS",
	136:         "SIGFPE",
	exitSIGKILL: "SIGKILL",
	139:         "SIGSEGV",
	exitSIGTERM: "SIGTERM",
}

// probeEventSlack allows for a probe's Event that is stamped after a quick exit.
const probeEventSlack = 2 * time.Second

// exitCause explains a container's last exit.
func (in *Input) exitCause(c *events.Container) *events.Cause {
	exit := c.Exit
	unreported := exit.Code == nil && exit.Reason == ""
	if unreported && in.previousCauseNames(c) && in.PreviousCause.ExitCode != nil {
		// It has crashed again, and the kubelet has not said how. Assume the same way.
		return new(*in.PreviousCause)
	}

	found, reason := in.explainExit(c)
	cause := found.cause(reason, exit.Message)
	if in.Scanner.HidesText() && cause.Code != events.CauseStartError {
		cause.Message = "" // Alerts carry the cause, and the message can be the end of the log.
	}
	cause.Container = c.Name
	cause.ExitCode = exit.Code
	cause.At = exit.FinishedAt

	if cause.Code == events.CauseExitCode {
		// An exit code alone says little. The log or the node may say more.
		in.addLog(cause, c)
		in.blameLostDevice(cause)
	}
	return cause
}

// explainExit believes the container runtime first, then a failed probe, and only
// then goes by the exit code. It also returns the reason to quote in the cause.
func (in *Input) explainExit(c *events.Container) (found finding, reason string) {
	if found, ok := explainByRuntime(c, in.Pod); ok {
		return found, c.Exit.Reason
	}
	if probe, killed := in.failedProbe(c); killed {
		return userFault(events.CauseProbeFailed, "%s was killed after failing its %s probe", describe(c), probe), probe
	}
	return explainExitCode(c), c.Exit.Reason
}

// explainByRuntime explains an exit for which the container runtime gives a reason,
// or no exit code.
func explainByRuntime(c *events.Container, pod *events.Pod) (finding, bool) {
	exit := c.Exit
	switch {
	case exit.Code == nil:
		return unknownFault(events.CauseUnknown, "%s ended, and the kubelet did not record how", describe(c)), true
	case exit.Reason == reasonOOMKilled:
		return explainOOMKill(c, pod), true
	case exit.Reason == ReasonStartError, exit.Reason == "ContainerCannotRun":
		return explainStartError(c, exit.Message), true
	case exit.Reason == reasonUnknown && *exit.Code == exitRuntimeRestarted:
		const summary = "%s was lost when node %s or its container runtime restarted"
		return infraFault(events.CauseNodeLost, summary, describe(c), pod.Node), true
	}
	return finding{}, false
}

func explainOOMKill(c *events.Container, pod *events.Pod) finding {
	limit := resource.NewQuantity(c.MemoryLimit, resource.BinarySI)
	podLimit := resource.NewQuantity(pod.MemoryLimit, resource.BinarySI)
	switch {
	case succeeded(c.Exit):
		const summary = "%s exited with code 0, but one of its processes was killed for lack of memory"
		return userFault(events.CauseOOMKilled, summary, describe(c))
	case c.MemoryLimit > 0 && pod.MemoryLimit > 0:
		const summary = "%s ran out of memory (limit %s, and %s for the whole pod)"
		return userFault(events.CauseOOMKilled, summary, describe(c), limit, podLimit)
	case pod.MemoryLimit > 0:
		const summary = "%s ran out of memory (limit %s for the whole pod)"
		return userFault(events.CauseOOMKilled, summary, describe(c), podLimit)
	case c.MemoryLimit > 0:
		return userFault(events.CauseOOMKilled, "%s ran out of memory (limit %s)", describe(c), limit)
	}
	return userFault(events.CauseOOMKilled, "%s ran out of memory (no limit is set)", describe(c))
}

// explainExitCode explains an exit of which only the code is known.
func explainExitCode(c *events.Container) finding {
	code := *c.Exit.Code
	signal := signalNames[code]
	switch {
	case code == 0:
		const summary = "%s exits with code 0 as soon as it starts, but its pod expects it to keep running"
		return userFault(events.CauseExitCode, summary, describe(c))
	case killedBySignal(c.Exit):
		// Code 137 is never taken for an OOM kill unless the runtime says so.
		return unknownFault(events.CauseExitCode, "%s was killed by %s (exit code %d)", describe(c), signal, code)
	case signal != "":
		return userFault(events.CauseExitCode, "%s crashed with %s (exit code %d)", describe(c), signal, code)
	}
	return userFault(events.CauseExitCode, "%s exited with code %d", describe(c), code)
}

// failedProbe reports whether the kubelet ended a container's last run for a failed
// probe, and for which: "liveness" or "startup".
//
// Only an Event says so, and the kubelet limits the rate of its Events. So one such
// kill also explains the same signal in the runs that follow it.
func (in *Input) failedProbe(c *events.Container) (probe string, killed bool) {
	if in.previousCauseIs(events.CauseProbeFailed) && in.previousCauseNames(c) {
		previous := in.PreviousCause
		sameExitCode := ptr.Equal(previous.ExitCode, c.Exit.Code)
		sameKindOfExit := killedBySignal(c.Exit) || previous.At.Equal(c.Exit.FinishedAt)
		if sameExitCode && sameKindOfExit {
			return previous.Reason, true
		}
	}

	hint := in.Hints.Find(events.CauseProbeFailed, c.Name)
	if hint == nil {
		return "", false
	}
	aboutEarlierRun := hint.Last.Before(c.Exit.StartedAt)
	aboutLaterRun := knownBefore(c.Exit.FinishedAt, hint.First.Add(-probeEventSlack))
	if aboutEarlierRun || aboutLaterRun {
		return "", false
	}
	return hint.Reason, true
}
