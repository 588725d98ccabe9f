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

// blameLostDevice turns a plain bad exit into a lost device, if the node lost one of
// the kind that the pod uses at about that time.
func (in *Input) blameLostDevice(exit *events.Cause) {
	device := in.Node.LostDevice
	if device == "" || in.Pod.Requests[device] == 0 {
		return
	}

	lostAt := in.Node.DeviceLostAt
	startedAfterLoss := in.Pod.StartedAt.After(lostAt)
	exitedTooEarly := exit.At.Before(lostAt.Add(-devicePluginLag))
	exitedTooLate := exit.At.After(lostAt.Add(deviceHangTime))
	ranOutOfGPUMemory := exit.Signature == "cuda_oom"
	if startedAfterLoss || exitedTooEarly || exitedTooLate || ranOutOfGPUMemory {
		return
	}

	exit.Code = events.CauseDeviceLost
	exit.Fault = events.FaultInfrastructure
	exit.Victim = false
	extendSummary(exit, ", as node "+in.Pod.Node+" lost a "+device)
}
