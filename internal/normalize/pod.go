package normalize

import (
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// pod is the data of a pod's last event, and the state that no event carries. A stored
// pod is never changed: edit makes the copy to work on.
//
// Package packedmap stores it, so every field under it must be exported or embedded.
type pod struct {
	events.Data
	podPrivate
}

type podPrivate struct {
	ResourceVersion string `json:"rv,omitempty"`
	// MirrorUID is the kubelet's own UID for a static pod, which the pod's Events use.
	MirrorUID string `json:"mirror,omitempty"`
	// IP is the pod's address, by which its peers' logs name it.
	IP string `json:"ip,omitempty"`
	// WorkContainer names the container that does the pod's work. If it is empty, the first does.
	WorkContainer string `json:"work,omitempty"`
	// UnhealthyDevice names one of its devices that the kubelet reports as unhealthy.
	UnhealthyDevice string `json:"unhealthyDevice,omitempty"`
	// Claims are its parts of the ResourceClaims that have given it accelerators.
	Claims []heldClaim `json:"claims,omitempty"`
	// AveragePercents replace the sums in its requests when its accelerators are counted.
	AveragePercents map[string]float64 `json:"percents,omitempty"`
	// Returns is how often the pod has come back into the watched scope.
	Returns int `json:"returns,omitempty"`
	// ClockError is nil unless its status has shown that its node's clock is wrong.
	ClockError *clockError `json:"clock,omitempty"`
	// CrashClearsAt is when the last crash stops being the cause, if no other follows.
	CrashClearsAt time.Time `json:"heals,omitzero"`

	// Step is the workflow step that the pod is one try of. StepRetries says that there
	// can be another try.
	Step        string `json:"step,omitempty"`
	StepRetries bool   `json:"stepRetries,omitempty"`
	// IndexFailures is how often the pod's index of a Job has failed before.
	IndexFailures int `json:"indexFailures,omitempty"`
	// ControllerRetries says that an owner below the task's replaces the pod if it fails.
	ControllerRetries bool `json:"controllerRetries,omitempty"`
}

func (p *pod) edit() *pod {
	edited := *p
	edited.Pod = new(*p.Pod)
	return &edited
}

func (p *pod) hasEnded() bool { return p.Pod.State.Ended() }

func (p *pod) isDeleted() bool { return !p.Pod.DeletedAt.IsZero() }

// isMirror reports whether the pod is the API server's copy of a kubelet's static pod.
func (p *pod) isMirror() bool { return p.MirrorUID != "" }

// factsAreFinal reports whether later versions of the object should not be read. A
// restarted kubelet can rewrite a finished pod's status, so the facts of the first
// outcome stand, unless they explained nothing.
func (p *pod) factsAreFinal() bool {
	unexplained := p.Cause != nil && p.Cause.Code == events.CauseUnknown
	return p.hasEnded() && !unexplained
}

// trouble classifies the cause of a pod that has one and has not ended.
func (p *pod) trouble() rootcause.Trouble {
	trouble := diagnose.TroubleOf(p.Pod, p.Cause)
	trouble.BeganAt = p.Pod.CreatedAt
	if p.Pod.State == events.StateTerminating && !p.Task.LongRunning {
		trouble.Kind = rootcause.Leaving
	}
	return trouble
}

// initialPod is what subscribers assume of a pod before its first event.
var initialPod = &events.Pod{State: events.StatePending}

// podTransitions lists the events that take a subscriber from old to p. old is nil
// for a new pod, which always has at least one.
func podTransitions(p, old *pod) []transition {
	var transitions []transition
	was := initialPod
	if old == nil {
		transitions = append(transitions, transition{eventType: events.PodCreated, at: p.Pod.CreatedAt})
	} else {
		was = old.Pod
	}

	if podStateHasEvent(was.State, p.Pod.State) {
		eventType := events.TypeOf(events.KindPod, string(p.Pod.State))
		transitions = append(transitions, transition{eventType: eventType, at: p.enteredStateAt()})
	}
	if old != nil {
		if exit := diagnose.NewCrash(p.Pod, old.Pod, p.Cause); exit != nil {
			transitions = append(transitions, transition{eventType: events.PodRestarted, at: exit.FinishedAt})
		}
	}
	if p.isDeleted() && was.DeletedAt.IsZero() {
		transitions = append(transitions, transition{eventType: events.PodDeleted, at: p.Pod.DeletedAt})
	}
	if len(transitions) > 0 {
		return transitions
	}

	if sameState(p.Pod, old.Pod) && sameState(p.Cause, old.Cause) {
		return nil
	}
	return []transition{{eventType: events.PodUpdated}}
}

// podStateHasEvent reports whether a move between two states has an event named after
// the new one. A step backwards is only an update, and unknown comes with a deletion.
func podStateHasEvent(from, to events.State) bool {
	switch to {
	case from, events.StatePending, events.StateUnknown:
		return false
	case events.StateScheduled:
		return from != events.StateStuck
	}
	return true
}

func (p *pod) enteredStateAt() time.Time {
	if p.hasEnded() {
		return p.Pod.FinishedAt
	}
	switch p.Pod.State {
	case events.StateScheduled:
		return p.Pod.ScheduledAt
	case events.StateRunning:
		return p.Pod.StartedAt
	case events.StateTerminating:
		return p.Pod.TerminatingAt
	}
	return p.Cause.At // It is stuck or unschedulable, and so has a cause.
}
