package evidence

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

var (
	// signaturesOfSharedParts are the infrastructure's faults that need not be the node's own.
	signaturesOfSharedParts = []string{"dns_failure", "service_down", "storage_failed", "fabric_error"}
	// signaturesOfBadMemory are put down to the user, but failing memory gives the same errors.
	signaturesOfBadMemory = []string{"cuda_illegal_access", "segfault", "memory_corruption"}
)

// signatureOfReclaim is a cloud's notice that it takes a spot instance back.
const signatureOfReclaim = "instance_reclaimed"

// OfFailure returns what a failure says against the node on which it happened. cause may be nil.
func OfFailure(cause *events.Cause) Kind {
	if cause == nil || cause.Victim {
		return None
	}

	switch cause.Code {
	case events.CauseNodeLost:
		return Lost
	case events.CauseDeviceLost:
		return Device
	case events.CauseExitCode:
		return ofExit(cause)
	case events.CauseProbeFailed:
		return Exit
	case events.CauseStalled, events.CauseUnknown:
		return Unexplained
	case events.CauseStartError, events.CauseSandbox, events.CauseNodePressure:
		return byFault(cause.Fault)
	case events.CauseAdmissionRejected:
		return ofRefusal(cause)
	case events.CauseEvicted:
		return ofEviction(cause)
	}
	return None
}

func byFault(fault events.Fault) Kind {
	switch fault {
	case events.FaultInfrastructure:
		return Fault
	case events.FaultUser:
		return None
	}
	return Unexplained
}

func ofExit(cause *events.Cause) Kind {
	leftEarly := cause.ExitCode != nil && *cause.ExitCode == 0 && cause.Fault == events.FaultUser
	isPlain := cause.Signature == "" && cause.Fault != events.FaultUnknown
	switch {
	case leftEarly, cause.Signature == signatureOfReclaim:
		return None
	case slices.Contains(signaturesOfSharedParts, cause.Signature):
		return Unexplained
	case isPlain, slices.Contains(signaturesOfBadMemory, cause.Signature):
		return Exit
	}
	return byFault(cause.Fault)
}

// ofRefusal weighs a kubelet's refusal of a pod. Most are a race with the scheduler, but
// UnexpectedAdmissionError means that it could not hand over a device.
func ofRefusal(cause *events.Cause) Kind {
	if cause.Reason == "UnexpectedAdmissionError" {
		return Fault
	}
	return Unexplained
}

// ofEviction counts only the kubelet's own evictions, and not a drain's, a taint's or a queue's.
// A node that is short of memory is often so because of its pods.
func ofEviction(cause *events.Cause) Kind {
	byKubelet := cause.Reason == "Evicted" && cause.Fault == events.FaultInfrastructure
	if !byKubelet {
		return None
	}
	if strings.Contains(strings.ToLower(cause.Message), "memory") {
		return Unexplained
	}
	return Fault
}

// leaderName matches the name of a pod that leads its task.
var leaderName = regexp.MustCompile(`-(launcher|driver|head|master|chief)(-|$)`)

// Origin returns a key that is the same for doubtful failures on one node which a single bug
// can explain. They count as one.
//
//   - A task's leader does work that the others do not, and schedulers tend to put it on the same node.
//   - A user who runs a gang again hits the same bug in the same rank.
//   - A user's sweep can fill a node with lone pods that all have the same bug.
func Origin(namespace string, task *events.Task, cause *events.Cause) string {
	owner := task.User
	if task.Parent != nil {
		owner = cmp.Or(owner, task.Parent.Name)
	}

	switch {
	case isLeader(task, cause):
		return "leader"
	case owner == "":
		return task.ID
	case cause.Rank != nil:
		return fmt.Sprintf("%s/%s/rank %d", namespace, owner, *cause.Rank)
	}
	return namespace + "/" + owner + "/" + cause.At.UTC().Format(time.DateOnly)
}

func isLeader(task *events.Task, cause *events.Cause) bool {
	hasRankZero := cause.Rank != nil && *cause.Rank == 0
	return hasRankZero || leaderName.MatchString(strings.TrimPrefix(cause.Pod, task.Name))
}
