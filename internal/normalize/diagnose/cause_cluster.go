package diagnose

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// endedByKubelet explains a pod that the kubelet ended or refused, or returns nil.
func (in *Input) endedByKubelet() *events.Cause {
	reason, message := kubeletReason(in.Pod)
	if reason == "" {
		return nil
	}
	found, ok := explainKubeletReason(in.Pod, reason, message)
	if !ok {
		return nil
	}

	cause := found.cause(reason, message)
	exit := in.firstExit(func(c *events.Container) bool {
		return isMain(c) && c.State == events.ContainerTerminated
	})
	if exit != nil {
		cause.ExitCode = exit.ExitCode
		cause.At = exit.At
	}
	return cause
}

// kubeletReason is the reason and the message in a pod's status. If the kubelet has
// set only the DisruptionTarget condition, it is the reason that would go with that.
func kubeletReason(pod *events.Pod) (reason, message string) {
	disruptedByKubelet := pod.Disruption != nil && pod.Disruption.Reason == corev1.PodReasonTerminationByKubelet
	if pod.Reason != "" || !disruptedByKubelet {
		return pod.Reason, pod.Message
	}

	message = pod.Disruption.Message
	switch {
	case strings.Contains(message, "node shutdown"):
		return "Terminated", message
	case strings.Contains(message, "preempted"):
		return "Preempting", message
	}
	return "Evicted", message
}

func explainKubeletReason(pod *events.Pod, reason, message string) (finding, bool) {
	switch reason {
	case "DeadlineExceeded":
		return userFault(events.CauseDeadlineExceeded, "The pod ran longer than its activeDeadlineSeconds"), true
	case "Terminated", "Shutdown", "NodeShutdown":
		return infraFault(events.CauseNodeShutdown, "Node %s was shut down", pod.Node), true
	case "NodeLost":
		return infraFault(events.CauseNodeLost, "Node %s stopped responding", pod.Node), true
	case "Preempting":
		const summary = "The kubelet on %s preempted the pod for a critical one"
		return infraFault(events.CausePreempted, summary, pod.Node), true
	case "Evicted":
		return explainKubeletEviction(pod, message), true
	}
	if isRefusal(reason, message) {
		return refusedBy(pod.Node, cmp.Or(kubeletDetail(message), reason)), true
	}
	return finding{}, false
}

// explainKubeletEviction tells apart the three things that the kubelet calls Evicted.
func explainKubeletEviction(pod *events.Pod, message string) finding {
	detail := kubeletDetail(message)
	switch {
	case text.HasAny(message, "exceeds the", "exceeded its"):
		return userFault(events.CauseEvicted, "The pod was evicted for passing its own disk limit: %s", detail)
	case strings.Contains(message, "The node had condition") && pod.StartedAt.IsZero():
		return refusedBy(pod.Node, detail)
	}
	firstSentence, _, _ := strings.Cut(detail, ". ")
	return infraFault(events.CauseEvicted, "Node %s evicted the pod: %s", pod.Node, firstSentence)
}

// isRefusal reports whether the kubelet would not admit a pod that was scheduled to it.
func isRefusal(reason, message string) bool {
	switch reason {
	case "NodeAffinity", "NodePorts", "UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError":
		return true
	}
	return strings.HasPrefix(reason, "OutOf") || strings.HasPrefix(message, "Pod was rejected")
}

func refusedBy(node, detail string) finding {
	return infraFault(events.CauseAdmissionRejected, "Node %s refused the pod: %s", node, detail)
}

// kubeletDetail is a kubelet's message without its opening words.
func kubeletDetail(message string) string {
	detail := strings.TrimPrefix(message, "Pod was rejected: ")
	return strings.TrimPrefix(detail, "Pod ")
}

// disruption explains a pod that the control plane or a queue took away, or returns nil.
func (in *Input) disruption() *events.Cause {
	var cause *events.Cause
	if condition := in.Pod.Disruption; condition != nil {
		cause = in.explainDisruption(condition).cause(condition.Reason, condition.Message)
		cause.At = condition.Since
	} else if hint := in.removalHint(); hint != nil {
		cause = in.explainRemoval(hint.Reporter, hint.Reason, hint.Message).cause(hint.Reason, hint.Message)
		cause.At = in.deletionTime()
	} else {
		return nil
	}
	if cause.Code == events.CauseNodeLost {
		cause.At = times.Earliest(cause.At, in.nodeFailedAt())
	}

	exit := in.firstExit(func(c *events.Container) bool { return isMain(c) && c.Exit.Interrupted })
	if exit != nil {
		cause.ExitCode = exit.ExitCode
	}
	return cause
}

func (in *Input) explainDisruption(condition *events.Condition) finding {
	node := in.Pod.Node
	reason := condition.Reason
	detail := cmp.Or(condition.Message, reason)

	switch {
	case strings.Contains(reason, "Preempt"):
		const summary = "The pod was preempted to make room on %s for one of higher priority"
		return infraFault(events.CausePreempted, summary, node)

	case strings.HasPrefix(reason, "Workload"), reason == "StoppedByKueue":
		code := events.CauseEvicted
		if strings.Contains(condition.Message, "Preempted") {
			code = events.CausePreempted
		}
		return infraFault(code, "Its queue evicted the pod: %s", detail)

	case reason == ReasonEvict:
		return in.explainRemoval("Volcano", reason, condition.Message)

	case reason == "EvictionByEvictionAPI":
		// The condition does not say who asked for the eviction, or why.
		if hint := in.removalHint(); hint != nil {
			return in.explainRemoval(hint.Reporter, hint.Reason, hint.Message)
		}
		const summary = "The pod was evicted from %s through the eviction API, as by a drain"
		return infraFault(events.CauseEvicted, summary, node)

	case reason == "DeletionByDeviceTaintManager":
		const summary = "The pod was evicted because one of its devices on %s was tainted"
		return infraFault(events.CauseDeviceLost, summary, node)

	case reason == "DeletionByPodGC":
		return lostWithNode(node)

	case reason == "DeletionByTaintManager":
		if in.nodeSeemsDown() {
			return lostWithNode(node)
		}
		return infraFault(events.CauseEvicted, "The pod was evicted by a NoExecute taint on node %s", node)
	}
	return infraFault(events.CauseEvicted, "The cluster removed the pod from %s: %s", node, detail)
}
