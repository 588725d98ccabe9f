package normalize

import (
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// podSummary sums up the pods of a task's current attempt, so that nothing about a task
// needs a walk through its pods. Its JSON is a stored format.
//
// After a hole in the stream a count can be wrong, even negative, until Core.Recount
// corrects it. So "none" is tested with <= 0.
type podSummary struct {
	events.PodCounts
	// Present counts the pods that still exist, ended or not.
	Present int `json:"present,omitempty"`
	// Gated counts the pending pods that wait behind a scheduling gate.
	Gated int `json:"gated,omitempty"`

	// These are the earliest or the latest such time among the pods.
	FirstStart    time.Time `json:"firstStart,omitzero"`
	LastStart     time.Time `json:"lastStart,omitzero"`
	LastCreated   time.Time `json:"lastCreated,omitzero"`
	LastScheduled time.Time `json:"lastScheduled,omitzero"`
	LastEnd       time.Time `json:"lastEnd,omitzero"`
	LastFailure   time.Time `json:"lastFailure,omitzero"`
	// NewestSuccessCreatedAt is when the newest pod that succeeded was created.
	NewestSuccessCreatedAt time.Time `json:"lastWinner,omitzero"`
	// NewestFailureCreatedAt is the same for those that failed. NewestFailureVanished says
	// that this pod was deleted inside a gap.
	NewestFailureCreatedAt time.Time `json:"lastLoser,omitzero"`
	NewestFailureVanished  bool      `json:"lastLoserVanished,omitempty"`
}

// count takes in a pod's change. old is nil for a new pod.
func (s *podSummary) count(p, old *pod) {
	if old == nil {
		s.Total++
	} else {
		s.adjust(old.Pod, -1)
	}
	s.adjust(p.Pod, +1)

	// A pod of an earlier attempt does not start this one by being deleted.
	startIsNew := old == nil || old.Pod.StartedAt.IsZero()
	if startIsNew || p.Pod.State == events.StateRunning {
		s.FirstStart = times.Earliest(s.FirstStart, p.Pod.StartedAt)
	}
	s.LastStart = times.Latest(s.LastStart, lastStartOf(p.Pod))
	s.LastCreated = times.Latest(s.LastCreated, p.Pod.CreatedAt)
	s.LastScheduled = times.Latest(s.LastScheduled, p.Pod.ScheduledAt)

	if old == nil || !old.hasEnded() {
		s.countEnd(p.Pod)
	}
	isNewestFailure := p.Pod.State == events.StateFailed && !p.Pod.CreatedAt.Before(s.NewestFailureCreatedAt)
	if isNewestFailure {
		s.NewestFailureCreatedAt = p.Pod.CreatedAt
		s.NewestFailureVanished = p.isDeleted() && p.Reconstructed
	}
}

// lastStartOf is when one of a pod's main containers last started, or zero if none has.
func lastStartOf(p *events.Pod) time.Time {
	if p.StartedAt.IsZero() {
		return time.Time{}
	}
	// A node's clock can be behind that of the API server, which created the pod.
	last := times.Latest(p.StartedAt, p.CreatedAt)
	for i := range p.Containers {
		if container := &p.Containers[i]; isMainContainer(container) {
			last = times.Latest(last, container.StartedAt)
		}
	}
	return last
}

// adjust adds a pod to the counts that can go down again, or with a sign of -1 removes it.
func (s *podSummary) adjust(p *events.Pod, sign int) {
	s.Restarts += sign * p.Restarts
	if p.DeletedAt.IsZero() {
		s.Present += sign
	}
	if p.State.Ended() {
		return
	}

	switch p.State {
	case events.StateRunning:
		s.Running += sign
	case events.StateTerminating:
		s.Terminating += sign
	default:
		s.Pending += sign
		if diagnose.IsGated(p) {
			s.Gated += sign
		}
	}
}

// countEnd counts a pod's outcome, if it has one. It must be called only once with it.
func (s *podSummary) countEnd(p *events.Pod) {
	s.LastEnd = times.Latest(s.LastEnd, p.FinishedAt)
	switch p.State {
	case events.StateSucceeded:
		s.Succeeded++
		s.NewestSuccessCreatedAt = times.Latest(s.NewestSuccessCreatedAt, p.CreatedAt)
	case events.StateFailed:
		s.Failed++
		s.LastFailure = times.Latest(s.LastFailure, p.FinishedAt)
	case events.StateStopped:
		s.Stopped++
	}
}

// current counts the pods that have not ended and are not being deleted.
func (s *podSummary) current() int { return s.Pending + s.Running }

// live counts the pods that have not ended.
func (s *podSummary) live() int { return s.current() + s.Terminating }

// allEnded reports whether there have been pods, and all of them have ended.
func (s *podSummary) allEnded() bool { return s.Total > 0 && s.live() <= 0 }

// outcome is what the pods alone say of a task once they have all ended. A failure
// does not count if a pod that was made after it has succeeded.
func (s *podSummary) outcome() events.State {
	retrySucceeded := s.Succeeded > 0 && s.NewestSuccessCreatedAt.After(s.LastFailure)
	switch {
	case s.Failed > 0 && !retrySucceeded:
		return events.StateFailed
	case s.Succeeded > 0:
		return events.StateSucceeded
	case s.Stopped > 0:
		return events.StateStopped
	}
	return events.StateUnknown
}

// lastFailureWasReplaced reports whether a pod that has not failed was made after the last
// failure. Times are in whole seconds, so it must also be newer than every failed pod: it could
// otherwise be the peer of one that failed at once.
func (s *podSummary) lastFailureWasReplaced() bool {
	madeSinceLastFailure := !s.LastCreated.Before(s.LastFailure)
	newerThanEveryFailedPod := s.LastCreated.After(s.NewestFailureCreatedAt)
	return madeSinceLastFailure && newerThanEveryFailedPod
}
