package diagnose

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// NodeView is what a diagnosis needs to know of the pod's node. The zero value is a
// node of which nothing is known.
type NodeView struct {
	Known bool
	Ready bool

	// Silent says that the node's kubelet has stopped reporting. The cluster marked
	// the node at MarkedSilentAt, with SilentReason and SilentMessage.
	Silent         bool
	MarkedSilentAt time.Time
	SilentReason   string
	SilentMessage  string

	// LostDevice is a resource, such as nvidia.com/gpu, of which the node has offered
	// too few since DeviceLostAt. It is empty if the node has all its accelerators.
	LostDevice   string
	DeviceLostAt time.Time
	// DeviceProblem is a condition that reports a failed accelerator, or nil.
	DeviceProblem *events.Condition
}

const (
	// nodeMonitorGrace is how long a node has been silent, by default, when the
	// cluster marks it. A lost node's pods count as failed that much earlier: their
	// peers notice, and exit, long before the cluster does.
	nodeMonitorGrace = 50 * time.Second

	// devicePluginLag is how long after the program a device plugin may notice that
	// a device is dead.
	devicePluginLag = 2 * time.Minute
	// deviceHangTime is how long after that a program may hang on it before it dies.
	deviceHangTime = 10 * time.Minute
)

// nodeLost is the cause of a pod whose node has fallen silent, or nil. The pod's own
// status does not show it: its containers go on looking as they last did.
func (in *Input) nodeLost() *events.Cause {
	if !in.Node.Silent {
		return nil
	}
	isOver := InFinalPhase(in.Pod) || workIsOver(in.Pod)
	if isOver && kubeletReportedEnd(in.Pod) {
		return nil
	}

	cause := lostWithNode(in.Pod.Node).cause(in.Node.SilentReason, in.Node.SilentMessage)
	cause.At = in.nodeFailedAt()
	return cause
}

func lostWithNode(node string) finding {
	return infraFault(events.CauseNodeLost, "Node %s was lost while the pod was on it", node)
}

// nodeSeemsDown tells the taint of a failed node from one that a person has set.
func (in *Input) nodeSeemsDown() bool {
	switch {
	case in.Node.Known && !in.Node.Ready:
		return true
	case in.Hints.Find(events.CauseNodeLost, "") != nil:
		return true
	case kubeletReportedEnd(in.Pod):
		return false
	}
	// A live kubelet would have reported the containers' end by the time the pod is over.
	return !in.Node.Known || InFinalPhase(in.Pod) || isDeleted(in.Pod)
}

// kubeletReportedEnd reports whether the kubelet saw a main container exit, which
// shows that the node was alive then.
func kubeletReportedEnd(pod *events.Pod) bool {
	for i := range pod.Containers {
		c := &pod.Containers[i]
		ended := isMain(c) && c.State == events.ContainerTerminated
		if ended && c.Exit.Code != nil && c.Exit.Reason != reasonUnknown {
			return true
		}
	}
	return false
}

// nodeFailedAt estimates when the pod's node really failed, though not before the
// pod started. It is zero if nothing says.
func (in *Input) nodeFailedAt() time.Time {
	var failedAt time.Time
	if in.Node.Silent {
		failedAt = in.Node.MarkedSilentAt.Add(-nodeMonitorGrace)
	} else if hint := in.Hints.Find(events.CauseNodeLost, ""); hint != nil {
		failedAt = hint.Last.Add(-nodeMonitorGrace)
	}
	if in.previousCauseIs(events.CauseNodeLost) {
		failedAt = times.Earliest(failedAt, in.PreviousCause.At)
	}

	if failedAt.IsZero() {
		return failedAt
	}
	return times.Latest(failedAt, cmp.Or(in.Pod.StartedAt, in.Pod.ScheduledAt))
}

// blameLostDevice turns a plain bad exit into a lost device, if one that the pod may have
// used failed at about that time.
func (in *Input) blameLostDevice(exit *events.Cause) {
	clause := in.deviceFailureAround(exit.At)
	ranOutOfGPUMemory := exit.Signature == "cuda_oom"
	if clause == "" || ranOutOfGPUMemory {
		return
	}

	logSaysSoToo := exit.Fault == events.FaultInfrastructure && !exit.Victim
	if !logSaysSoToo {
		exit.Advice = "" // It is about the program's error, which was only a symptom.
		leadSummary(exit, clause)
	}
	exit.Code = events.CauseDeviceLost
	exit.Fault = events.FaultInfrastructure
	exit.Victim = false
}

// deviceFailureAround says how a device failed at about the time of an exit, or returns "".
func (in *Input) deviceFailureAround(exitedAt time.Time) string {
	if in.UnhealthyDevice != "" {
		return "Device " + in.UnhealthyDevice + " on node " + in.Pod.Node + " turned unhealthy"
	}

	lost := in.Node.LostDevice
	isLostKind := func(resource string) bool { return in.Accelerators.SameDevices(resource, lost) }
	if lost != "" && in.requestsAny(isLostKind) && in.exitFits(exitedAt, in.Node.DeviceLostAt) {
		return "Node " + in.Pod.Node + " lost a " + lost
	}

	problem := in.Node.DeviceProblem
	if problem != nil && in.holdsAccelerators() && in.exitFits(exitedAt, problem.Since) {
		return "Node " + in.Pod.Node + " reported " + DescribeProblem(problem)
	}
	return ""
}

func (in *Input) holdsAccelerators() bool {
	return in.HasClaim || in.requestsAny(in.Accelerators.Counts)
}

func (in *Input) requestsAny(matches func(resource string) bool) bool {
	for resource, amount := range in.Pod.Requests {
		if amount > 0 && matches(resource) {
			return true
		}
	}
	return false
}

// exitFits reports whether the pod can have exited because of a device that failed at a time.
func (in *Input) exitFits(exitedAt, failedAt time.Time) bool {
	startedAfterLoss := in.Pod.StartedAt.After(failedAt)
	exitedTooEarly := exitedAt.Before(failedAt.Add(-devicePluginLag))
	exitedTooLate := exitedAt.After(failedAt.Add(deviceHangTime))
	return !startedAfterLoss && !exitedTooEarly && !exitedTooLate
}

// DescribeProblem words a node's condition, as in "StorageReady=False: the disk is slow".
func DescribeProblem(problem *events.Condition) string {
	name := problem.Type
	if problem.Status != "" {
		name += "=" + problem.Status
	}
	return name + ": " + cmp.Or(problem.Message, problem.Reason)
}
