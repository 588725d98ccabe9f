package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// maxAdvice is the most pieces of advice in an explanation.
const maxAdvice = 3

// These exit codes have the same meaning for every program. One above 128 is 128 plus the number of a signal.
const (
	exitNotExecutable   = 126
	exitCommandNotFound = 127
	exitSIGKILL         = 137
	exitSIGSEGV         = 139
	exitSIGTERM         = 143
)

// advise returns what to try, given the rest of an explanation. The sentences are in advice_text.go.
func advise(explanation *Explanation) []string {
	candidates := adviceForState(explanation)

	causeIsDuplicate := explanation.Cause != nil && explanation.Cause.Code == events.CauseDuplicateRun
	if explanation.Duplicate != nil && !causeIsDuplicate {
		candidates = append(candidates, adviceByCause[events.CauseDuplicateRun])
	}

	var advice []string
	for _, candidate := range candidates {
		if candidate != "" && !slices.Contains(advice, candidate) {
			advice = append(advice, candidate)
		}
	}
	return advice[:min(len(advice), maxAdvice)]
}

// adviceForState returns the advice for the task's cause, or without one for what it is waiting for. Like the
// functions below, it gives an empty string for a code that has no advice.
func adviceForState(explanation *Explanation) []string {
	cause := explanation.Cause
	switch {
	case cause == nil:
		return adviceWithoutCause(explanation)
	case !explanation.State.Ended() && cause.Retrying && tookWorkAway(cause):
		// The usual advice for these causes is to run the task again.
		return []string{adviceRunsAgainByItself}
	case explanation.State == events.StateSuspended && keptPodFromStarting(cause):
		// A queue gave up waiting for the pods. The cause's own advice says only how to have it admitted again.
		podsCause := *cause
		podsCause.Advice = ""
		return append(adviceForCause(&podsCause, nil), cause.Advice)
	}
	return adviceForCause(cause, explanation.Pod)
}

// tookWorkAway reports whether the cluster or a queue ended the work, through no fault of the task.
func tookWorkAway(cause *events.Cause) bool {
	if cause.Code == events.CauseEvicted {
		return cause.Fault != events.FaultUser
	}
	return cause.Fault == events.FaultInfrastructure && !keptPodFromStarting(cause)
}

func keptPodFromStarting(cause *events.Cause) bool {
	switch cause.Code {
	case events.CauseImagePull, events.CauseConfigError, events.CauseVolume, events.CauseSandbox,
		events.CauseStartError, events.CauseUnschedulable:
		return true
	}
	return false
}

func adviceWithoutCause(explanation *Explanation) []string {
	switch {
	case explanation.State == events.StateSuspended:
		return []string{adviceByReason["suspended"]}
	case explanation.State.Ended():
		return nil
	}

	var advice []string
	for _, wait := range explanation.Waits {
		if wait.Ongoing {
			advice = append(advice, adviceForReason(wait.For, wait.Resource))
		}
	}
	return advice
}

// adviceForCause returns the most specific advice that there is for a cause. pod may be nil.
func adviceForCause(cause *events.Cause, pod *FocusPod) []string {
	if cause.Advice != "" {
		return []string{cause.Advice}
	}
	podHasThisCause := pod != nil && pod.Cause == cause
	if podHasThisCause && pod.Signature != nil && pod.Signature.Advice != "" {
		return []string{pod.Signature.Advice}
	}
	if cause.Victim {
		return []string{adviceFindCulprit}
	}
	if cause.Code == events.CauseEvicted && cause.Fault == events.FaultUser {
		// An eviction is the user's fault when the pod went over its own storage limit.
		return []string{adviceStorageEviction}
	}
	if cause.Code == events.CauseExitCode && cause.ExitCode != nil {
		return []string{adviceForExitCode(*cause.ExitCode, pod)}
	}
	if advice := adviceForSchedulingReasons(cause.Reasons); len(advice) > 0 {
		return advice
	}
	return []string{adviceByCause[cause.Code]}
}

// adviceForSchedulingReasons returns the advice for each reason that a scheduler gave. Taints, selectors and cordons
// come last, because they mostly describe nodes that the pod was never meant for.
func adviceForSchedulingReasons(reasons []events.SchedulingReason) []string {
	var likely, unlikely []string
	for _, reason := range reasons {
		advice := adviceForReason(reason.Code, reason.Resource)
		if advice == "" {
			continue
		}
		switch reason.Code {
		case "taint", "node_affinity", "cordoned":
			unlikely = append(unlikely, advice)
		default:
			likely = append(likely, advice)
		}
	}
	return append(likely, unlikely...)
}

func adviceForReason(code, resource string) string {
	if code == "insufficient" && resource == "pods" {
		return adviceTooManyPods
	}
	return strings.Replace(adviceByReason[code], resourcePlaceholder, cmp.Or(resource, "of what is short"), 1)
}

// adviceForExitCode explains a well-known exit code, and for any other says where to find the logs. pod may be nil.
func adviceForExitCode(code int, pod *FocusPod) string {
	switch code {
	case exitNotExecutable, exitCommandNotFound:
		return adviceByCause[events.CauseStartError]
	case exitSIGKILL, exitSIGTERM:
		return adviceKilledBySignal
	case exitSIGSEGV:
		return adviceSegfault
	}

	switch {
	case pod != nil && len(pod.LastLines) > 0:
		return adviceByCause[events.CauseExitCode]
	case pod != nil && !pod.Deleted:
		return adviceReadLogsNow
	}
	return adviceKeepLogsNextTime
}
