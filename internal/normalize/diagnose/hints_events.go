package diagnose

// This file says which Kubernetes Events give a hint.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// persistentMountFailures is how often a mount must fail for a passing reason to count.
	persistentMountFailures = 3

	// probeEventGap is how old the last Event about a failed probe can be when the kubelet
	// kills the container for it. After 25 Events about a pod, it sends one in five minutes.
	probeEventGap = 6 * time.Minute

	// stoppingPrefix starts the kubelet's message when it stops a container and does not say why.
	stoppingPrefix = "Stopping container "
)

// HintFromEvent reads a Kubernetes Event that last occurred at the given time. known is the
// earlier hints about its object, and may be nil. It returns false for an Event that explains nothing.
func HintFromEvent(event *events.KubeEvent, at time.Time, known *Hints) (Hint, bool) {
	hint := Hint{
		Code:    hintCodeOf(event),
		Reason:  event.Reason,
		Message: event.Message,
		First:   times.Earliest(event.FirstAt, at),
		Last:    at,
	}

	switch hint.Code {
	case removalHintCode:
		hint.Reporter = event.Reporter
	case unhealthyHintCode:
		hint.Container = event.Container
		hint.Reason = probeNamedIn(event.Message)
		hint.Message = "" // It quotes the probe's output, which no cause needs.
	case events.CauseProbeFailed:
		hint.Container, hint.Reason = readProbeKill(event, at, known)
		if hint.Reason == "" {
			return Hint{}, false
		}
	}
	return hint, hint.Code != ""
}

// hintCodeOf is the cause that an Event points to, or empty.
func hintCodeOf(event *events.KubeEvent) events.CauseCode {
	switch {
	case event.Object.Kind == "Pod":
		return podHintCodeOf(event)
	case event.Reason == "FailedCreate":
		return events.CauseCreateFailed
	case SaysJobFailed(event):
		return JobFailedHintCode
	case EvictedPodName(event) != "":
		return removalHintCode
	case event.Object.Kind == "PodGroup" && text.HasAny(event.Message, "queue resource quota", "is overused"):
		// Volcano tells of a full queue only in an Event about the PodGroup.
		return events.CauseUnschedulable
	}
	return ""
}

// jobFailureReasons are the reasons of a Job's Failed condition. The Job controller repeats the
// condition in an Event, once it has stored it.
var jobFailureReasons = []string{
	batchv1.JobReasonBackoffLimitExceeded,
	batchv1.JobReasonDeadlineExceeded,
	batchv1.JobReasonFailedIndexes,
	batchv1.JobReasonMaxFailedIndexesExceeded,
	batchv1.JobReasonPodFailurePolicy,
}

// SaysJobFailed reports whether an Event is the one that the Job controller sends when a Job has failed for good.
func SaysJobFailed(event *events.KubeEvent) bool {
	isAboutJob := event.Object.APIVersion == "batch/v1" && event.Object.Kind == "Job"
	return isAboutJob && slices.Contains(jobFailureReasons, event.Reason)
}

func podHintCodeOf(event *events.KubeEvent) events.CauseCode {
	if announcesRemoval(event) {
		return removalHintCode
	}

	switch event.Reason {
	case "FilteringFailed":
		// A vGPU scheduler lists the nodes after each reason: "CardInsufficientMemory(a,b)".
		if strings.Contains(event.Message, "(") {
			return events.CauseUnschedulable
		}
	case "Informational":
		// YuniKorn gives this one reason to all that its scheduler says of a pod.
		queueIsFull := text.HasAny(event.Message, "does not fit in queue", "exceeds the available")
		noNodeFits := strings.HasPrefix(event.Message, "Unschedulable request")
		if queueIsFull || noNodeFits || fitsQueueAgain(event.Message) {
			return events.CauseUnschedulable
		}
	case "FailedResourceClaimCreation":
		return events.CauseUnschedulable
	case "FailedPrepareDynamicResources":
		return claimsHintCode
	case "FailedMount", "FailedAttachVolume", "FailedMapVolume":
		// A busy kubelet says this once or twice of pods that are fine.
		mayPass := text.HasAny(event.Message, "failed to sync", "not registered")
		if !mayPass || event.Count >= persistentMountFailures {
			return events.CauseVolume
		}
	case "FailedCreatePodSandBox", "NetworkNotReady":
		return events.CauseSandbox
	case "NodeNotReady":
		return events.CauseNodeLost
	case "Unhealthy":
		if probeNamedIn(event.Message) != "" {
			return unhealthyHintCode
		}
	case "Killing":
		return events.CauseProbeFailed
	}
	return ""
}

// fitsQueueAgain reports whether YuniKorn takes back what it has said of a full queue.
func fitsQueueAgain(message string) bool {
	return text.HasAny(message, "has become schedulable", "fits in the available")
}

// probeNamedIn reads an Unhealthy Event. It returns "" for a readiness probe, which kills nothing.
func probeNamedIn(message string) string {
	switch {
	case strings.HasPrefix(message, "Liveness probe failed"):
		return "liveness"
	case strings.HasPrefix(message, "Startup probe failed"):
		return "startup"
	}
	return ""
}

// readProbeKill reads a Killing Event. probe is empty if the container is stopped for another reason.
//
// The kubelet says "Container NAME failed liveness probe, will be restarted". But if it ends
// the pod instead, it says only "Stopping container NAME", after its Unhealthy Events.
func readProbeKill(event *events.KubeEvent, at time.Time, known *Hints) (container, probe string) {
	if name, givesNoReason := strings.CutPrefix(event.Message, stoppingPrefix); givesNoReason {
		unhealthy := cmp.Or(known.Find(unhealthyHintCode, name), known.Find(unhealthyHintCode, ""))
		if unhealthy == nil || at.Sub(unhealthy.Last) > probeEventGap {
			return name, ""
		}
		return name, unhealthy.Reason
	}

	container = event.Container
	if words := strings.Fields(event.Message); container == "" && len(words) > 1 {
		container = words[1]
	}
	switch {
	case strings.Contains(event.Message, "startup probe"):
		return container, "startup"
	case strings.Contains(event.Message, " probe"):
		return container, "liveness"
	}
	return container, ""
}
