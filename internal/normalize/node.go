package normalize

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// node is the data of a node's last event, and the state that no event carries. A
// stored node is never changed: edit makes the copy to work on.
type node struct {
	events.Data
	nodePrivate
}

type nodePrivate struct {
	ResourceVersion string `json:"rv,omitempty"`
	// ExpectedAccelerators is how many of each accelerator the node should have.
	ExpectedAccelerators map[string]int `json:"expected,omitempty"`
	// Sharing says, by resource, how the node divides its accelerators.
	Sharing map[string]deviceSharing `json:"sharing,omitempty"`
	// DeviceLabels and HAMi say what its accelerators are, and how much of one each unit is.
	DeviceLabels map[string]string `json:"deviceLabels,omitempty"`
	HAMi         accelerator.HAMi  `json:"hami,omitzero"`
	// ExcludedFromLB says that a label keeps the node out of load balancers.
	ExcludedFromLB bool `json:"unbalanced,omitempty"`
	// CheckedTimes are the times of its conditions, each with what it was corrected to.
	CheckedTimes []checkedTime `json:"times,omitempty"`
	// ClockIsBehind says that its heartbeat was stamped by a clock that is behind the API server's.
	ClockIsBehind bool `json:"clockBehind,omitempty"`
	// Unconfirmed is a change of readiness that is published at ConfirmAt, if it lasts.
	Unconfirmed *readiness `json:"pending,omitempty"`
	ConfirmAt   time.Time  `json:"due,omitzero"`
}

// equal ignores the resourceVersion, which every heartbeat changes.
func (p *nodePrivate) equal(other *nodePrivate) bool {
	return p.ExcludedFromLB == other.ExcludedFromLB &&
		p.ClockIsBehind == other.ClockIsBehind &&
		sameState(p.CheckedTimes, other.CheckedTimes) &&
		sameState(p.Unconfirmed, other.Unconfirmed) &&
		maps.Equal(p.Sharing, other.Sharing) &&
		maps.Equal(p.DeviceLabels, other.DeviceLabels) &&
		p.HAMi == other.HAMi &&
		sameState(p.ExpectedAccelerators, other.ExpectedAccelerators)
}

// readiness is a node's Ready condition. It has a cause unless the node is ready.
type readiness struct {
	Cause *events.Cause `json:"cause,omitempty"`
	Since time.Time     `json:"since,omitzero"`
}

func (r readiness) isReady() bool { return r.Cause == nil }

func (n *node) edit() *node {
	edited := *n
	edited.Node = new(*n.Node)
	return &edited
}

func (n *node) isDeleted() bool { return !n.Node.DeletedAt.IsZero() }

// isSilent reports whether the node's kubelet has stopped reporting. n may be nil.
func (n *node) isSilent() bool {
	return n != nil && n.Cause != nil && n.Cause.Reason == reasonNodeSilent
}

// lacksDevices reports whether the node's cause is a lost accelerator.
func (n *node) lacksDevices() bool { return n.Cause != nil && n.Cause.Code == events.CauseDeviceLost }

// takesTraffic reports whether load balancers send requests to the node. n may be nil.
func (n *node) takesTraffic() bool {
	return n != nil && n.Node.Ready && !n.isDeleted() && !n.ExcludedFromLB
}

// publishedReadiness is the readiness that subscribers know.
func (n *node) publishedReadiness() readiness {
	if n.Node.Ready {
		return readiness{}
	}
	return readiness{Cause: n.Cause}
}

// setReadiness sets whether an edited node is ready, and its cause. old is nil for a new node.
func (n *node) setReadiness(r readiness, old *node, now time.Time) {
	n.Node.Ready = r.isReady()
	n.Unconfirmed = nil
	n.ConfirmAt = time.Time{}

	if r.isReady() {
		n.Cause = n.troubleWhileReady()
	} else {
		n.Cause = new(*r.Cause)
		n.Cause.At = cmp.Or(n.Cause.At, r.Since)
	}
	if n.Cause == nil {
		return
	}

	n.Cause.Node = n.Node.Name
	sameAsBefore := old != nil && old.Cause != nil && old.Cause.Code == n.Cause.Code
	if sameAsBefore {
		n.Cause.At = cmp.Or(n.Cause.At, old.Cause.At)
	}
	n.Cause.At = cmp.Or(n.Cause.At, now)
}

// troubleWhileReady is the cause of a node that is ready but offers too few accelerators,
// or reports a problem. It is nil for a healthy node.
func (n *node) troubleWhileReady() *events.Cause {
	name := n.Node.Name
	for _, resource := range n.expectedResources() {
		expected := n.ExpectedAccelerators[resource]
		if lost := expected - int(n.Node.Allocatable[resource]); lost > 0 {
			return diagnose.NewCause(events.Cause{
				Code:    events.CauseDeviceLost,
				Fault:   events.FaultInfrastructure,
				Summary: fmt.Sprintf("Node %s has lost %d of its %d %s", name, lost, expected, resource),
				Reason:  resource,
			})
		}
	}

	if len(n.Node.Problems) == 0 {
		return nil
	}
	problem := cmp.Or(n.deviceProblem(), &n.Node.Problems[0])
	return diagnose.NewCause(events.Cause{
		Code:    events.CauseNodePressure,
		Fault:   events.FaultInfrastructure,
		Summary: "Node " + name + " reports " + diagnose.DescribeProblem(problem),
		At:      problem.Since,
		Reason:  problem.Type,
		Message: problem.Message,
	})
}

// nodeTransitions lists the events that take a subscriber from old to n. old is nil for
// a new node. readinessSince is when the node's Ready condition last changed.
func nodeTransitions(n, old *node, readinessSince time.Time) []transition {
	var transitions []transition
	if old == nil {
		transitions = append(transitions, transition{eventType: events.NodeAdded, at: n.Node.CreatedAt})
	}

	if old == nil || n.Node.Ready != old.Node.Ready {
		eventType := events.NodeNotReady
		if n.Node.Ready {
			eventType = events.NodeReady
		}
		transitions = append(transitions, transition{eventType: eventType, at: readinessSince})
	}

	wasCordoned := old != nil && old.Node.Cordoned
	if n.Node.Cordoned != wasCordoned {
		eventType := events.NodeUncordoned
		if n.Node.Cordoned {
			eventType = events.NodeCordoned
		}
		transitions = append(transitions, transition{eventType: eventType})
	}

	if n.isDeleted() {
		transitions = append(transitions, transition{eventType: events.NodeDeleted, at: n.Node.DeletedAt})
	}
	if len(transitions) > 0 {
		return transitions
	}

	if sameState(n.Node, old.Node) && sameState(n.Cause, old.Cause) {
		return nil
	}
	return []transition{{eventType: events.NodeUpdated}}
}
