package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/pkg/events"
)

// nodeGrace is how long a node has been silent, by default, when the cluster
// marks it. A lost node's pods count as failed that much earlier: their peers
// notice, and exit, long before the cluster does.
const nodeGrace = 50 * time.Second

// kubeletVerdict explains a pod that the kubelet ended or refused.
func (e evidence) kubeletVerdict() *events.Cause {
	reason, message := e.Reason, e.Message
	if d := e.Disruption; reason == "" && d != nil && d.Reason == corev1.PodReasonTerminationByKubelet {
		reason, message = "Evicted", d.Message
		if strings.Contains(message, "node shutdown") {
			reason = "Terminated"
		} else if strings.Contains(message, "preempted") {
			reason = "Preempting"
		}
	}
	is := func(code events.CauseCode, fault events.Fault, format string, args ...any) *events.Cause {
		cause := newCause(code, fault, reason, message, format, args...)
		if exit := e.firstExit(func(c *events.Container) bool { return c.Role == "" && c.State == events.ContainerTerminated }); exit != nil {
			cause.ExitCode, cause.At = exit.ExitCode, exit.At
		}
		return cause
	}
	detail := strings.TrimPrefix(strings.TrimPrefix(message, "Pod was rejected: "), "Pod ")
	switch {
	case reason == "":
		return nil
	case reason == "DeadlineExceeded":
		return is(events.CauseDeadlineExceeded, events.FaultUser, "The pod ran longer than its activeDeadlineSeconds")
	case reason == "Terminated", reason == "Shutdown", reason == "NodeShutdown":
		return is(events.CauseNodeShutdown, events.FaultInfrastructure, "Node %s was shut down", e.Node)
	case reason == "NodeLost":
		return is(events.CauseNodeLost, events.FaultInfrastructure, "Node %s stopped responding", e.Node)
	case reason == "Preempting":
		return is(events.CausePreempted, events.FaultInfrastructure, "The kubelet on %s preempted the pod for a critical one", e.Node)
	case reason == "Evicted" && containsAny(message, "exceeds the", "exceeded its"):
		return is(events.CauseEvicted, events.FaultUser, "The pod was evicted for passing its own disk limit: %s", detail)
	case reason == "Evicted" && strings.Contains(message, "The node had condition") && e.StartedAt.IsZero():
		return is(events.CauseAdmissionRejected, events.FaultInfrastructure, "Node %s refused the pod: %s", e.Node, detail)
	case reason == "Evicted":
		first, _, _ := strings.Cut(detail, ". ")
		return is(events.CauseEvicted, events.FaultInfrastructure, "Node %s evicted the pod: %s", e.Node, first)
	case strings.HasPrefix(reason, "OutOf"), strings.HasPrefix(message, "Pod was rejected"),
		slices.Contains([]string{"NodeAffinity", "NodePorts", "UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError"}, reason):
		return is(events.CauseAdmissionRejected, events.FaultInfrastructure, "Node %s refused the pod: %s", e.Node, cmp.Or(detail, reason))
	}
	return nil
}

// disruption explains a pod that the control plane took away.
func (e evidence) disruption() *events.Cause {
	d := e.Disruption
	if d == nil {
		return nil
	}
	is := func(code events.CauseCode, format string, args ...any) *events.Cause {
		cause := newCause(code, events.FaultInfrastructure, d.Reason, d.Message, format, args...)
		cause.At = d.Since
		if exit := e.firstExit(func(c *events.Container) bool { return c.Role == "" && c.Exit.Interrupted }); exit != nil {
			cause.ExitCode = exit.ExitCode
		}
		return cause
	}
	switch {
	case strings.Contains(d.Reason, "Preempt"):
		return is(events.CausePreempted, "The pod was preempted to make room on %s for one of higher priority", e.Node)
	case strings.HasPrefix(d.Reason, "Workload"), d.Reason == "StoppedByKueue":
		return is(choose(strings.Contains(d.Message, "Preempted"), events.CausePreempted, events.CauseEvicted), "Its queue evicted the pod: %s", cmp.Or(d.Message, d.Reason))
	case d.Reason == "EvictionByEvictionAPI":
		return is(events.CauseEvicted, "The pod was evicted from %s through the eviction API, as by a drain", e.Node)
	case d.Reason == "DeletionByDeviceTaintManager":
		return is(events.CauseDeviceLost, "The pod was evicted because one of its devices on %s was tainted", e.Node)
	case d.Reason == "DeletionByPodGC", d.Reason == "DeletionByTaintManager" && e.nodeSeemsDown():
		cause := is(events.CauseNodeLost, "Node %s was lost while the pod was on it", e.Node)
		cause.At = earlier(cause.At, e.nodeSilentSince())
		return cause
	case d.Reason == "DeletionByTaintManager":
		return is(events.CauseEvicted, "The pod was evicted by a NoExecute taint on node %s", e.Node)
	}
	return is(events.CauseEvicted, "The cluster removed the pod from %s: %s", e.Node, cmp.Or(d.Message, d.Reason))
}

// nodeSeemsDown tells the taint of a failed node from one that a person set.
func (e evidence) nodeSeemsDown() bool {
	if e.node != nil && !e.node.Node.Ready || e.clues.find(events.CauseNodeLost, "") != nil {
		return true
	}
	return !e.kubeletReportedEnd() && (e.node == nil || finalPhase(e.Pod) || !e.DeletedAt.IsZero())
}

func (e evidence) kubeletReportedEnd() bool {
	return slices.ContainsFunc(e.Containers, func(c events.Container) bool {
		return c.Role == "" && c.State == events.ContainerTerminated && c.Exit.Code != nil && c.Exit.Reason != "Unknown"
	})
}

// nodeSilentSince estimates when the pod's node really failed.
func (e evidence) nodeSilentSince() time.Time {
	var since time.Time
	if e.node.lost() {
		since = e.node.Cause.At.Add(-nodeGrace)
	}
	if found := e.clues.find(events.CauseNodeLost, ""); found != nil && since.IsZero() {
		since = found.Last.Add(-nodeGrace)
	}
	if e.prior != nil && e.prior.Code == events.CauseNodeLost {
		since = earlier(since, e.prior.At)
	}
	if since.IsZero() {
		return since
	}
	return later(since, cmp.Or(e.StartedAt, e.ScheduledAt))
}

// nodeLost is the cause of a pod whose node has fallen silent. Its containers
// go on looking as they last did.
func (e evidence) nodeLost() *events.Cause {
	if !e.node.lost() || e.kubeletReportedEnd() && (finalPhase(e.Pod) || workIsOver(e.Pod)) {
		return nil
	}
	cause := newCause(events.CauseNodeLost, events.FaultInfrastructure, e.node.Cause.Reason, e.node.Cause.Message,
		"Node %s was lost while the pod was on it", e.Node)
	cause.At = e.nodeSilentSince()
	return cause
}

// unschedulable explains a pod that the scheduler has tried and failed to
// place. A gated pod has not been tried.
func (e evidence) unschedulable() *events.Cause {
	u := e.Unscheduled
	if u == nil || gated(e.Pod) {
		return nil
	}
	parsed := e.cfg.SchedulerReasons.Parse(u.Message)
	if detail := e.clues.find(events.CauseUnschedulable, ""); detail != nil { // A vGPU scheduler says why only in Events.
		parsed.Reasons = append(e.cfg.SchedulerReasons.Parse(detail.Message).Reasons, parsed.Reasons...)
	}
	cause := schedulingCause(parsed, u.Reason, u.Message)
	if e.prior == nil && !e.wasGated { // When a gate is lifted the condition keeps its old time.
		cause.At = u.Since
	}
	return cause
}

func gated(p *events.Pod) bool {
	return p.Unscheduled != nil && p.Unscheduled.Reason == corev1.PodReasonSchedulingGated
}

func schedulingCause(parsed scheduling.Message, reason, message string) *events.Cause {
	cause := newCause(events.CauseUnschedulable, parsed.Fault(), reason, message, "%s", parsed.Summary())
	cause.TotalNodes, cause.Reasons = parsed.TotalNodes, parsed.Reasons
	return cause
}
