package normalize

// This file reads from a pod what its task's interruptions need: whether it has failed,
// whether it is doing its work, and which place in the task it fills.

import (
	"cmp"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/pkg/events"
)

// podFailure is a failure that a change in a pod has brought or has explained better.
type podFailure struct {
	rootcause.Failure
	pod  *pod
	slot setback.Slot
	// isNew is false if the failure was known, and only its cause has changed.
	isNew bool
	// foundLate says that the pod had failed before it was first seen, as in a list.
	foundLate bool
	// fromList says that the change comes from a list, and so in no particular order.
	fromList bool
	// startedAt is when the container that failed had started. It is zero if it never did.
	startedAt time.Time
}

// failureIn returns the failure that a change in a pod brings or revises, or nil. old is
// nil for a new pod.
func failureIn(p, old *pod, step *step) *podFailure {
	failure := p.failure()
	if failure == nil {
		return nil
	}
	found := &podFailure{
		Failure:   *failure,
		pod:       p,
		slot:      p.slot(),
		isNew:     old == nil || !old.showed(failure),
		foundLate: old == nil,
		fromList:  !step.isLive(),
		startedAt: p.Pod.StartedAt,
	}

	container := diagnose.ContainerNamed(p.Pod, p.Cause.Container)
	if container.Exit != nil && container.Exit.Run > 1 {
		found.startedAt = container.Exit.StartedAt
	}
	exitHasNoTime := failure.Crash > 0 && container.Exit.FinishedAt.IsZero()
	switch {
	case found.isNew && exitHasNoTime:
		// On a busy node only the restart count shows a crash. The cause is then the last one's.
		found.Cause = new(*p.Cause)
		found.Cause.At = cmp.Or(container.StartedAt, step.now)
		found.startedAt = found.Cause.At
	case !found.isNew && (exitHasNoTime || sameState(p.Cause, old.Cause)):
		return nil
	}
	return found
}

// failure returns a pod's failure, or nil. A pod has one as soon as it cannot be taken
// back: a lost node may return, so its pods have none until they are being deleted. A
// sidecar that is restarted holds up no work, and is no failure either.
func (p *pod) failure() *rootcause.Failure {
	if p.Cause == nil {
		return nil
	}
	container := diagnose.ContainerNamed(p.Pod, p.Cause.Container)
	failure := &rootcause.Failure{UID: p.Pod.UID, Cause: p.Cause, BeganAt: p.Pod.CreatedAt}
	if container.Exit != nil && container.Exit.Run > 1 {
		failure.BeganAt = cmp.Or(container.Exit.StartedAt, failure.BeganAt)
	}

	if p.hasEnded() {
		if p.Pod.State != events.StateFailed {
			return nil
		}
		return failure
	}
	switch kind := p.trouble().Kind; {
	case kind == rootcause.Leaving, kind == rootcause.Failing && p.Cause.Container != "":
		return failure
	case kind == rootcause.Crashing && container.Role != events.RoleSidecar:
		failure.Crash = container.Exit.Run
		return failure
	}
	return nil
}

// showed reports whether this earlier version of a pod already had a failure.
func (p *pod) showed(failure *rootcause.Failure) bool {
	if failure.Crash == 0 {
		return failure.IsSameAs(p.failure())
	}
	exit := diagnose.ContainerNamed(p.Pod, failure.Cause.Container).Exit
	return exit != nil && exit.Run >= failure.Crash
}

// isDown reports whether a pod is in the state running without doing its work: its node
// is lost, or its container has ended and has not started again.
func (p *pod) isDown() bool {
	if p.Cause == nil || p.Pod.State != events.StateRunning {
		return false
	}
	if p.trouble().Kind == rootcause.Failing {
		return true
	}
	container := diagnose.ContainerNamed(p.Pod, p.Cause.Container)
	return container.Name != "" && container.Role != events.RoleSidecar && container.State != events.ContainerRunning
}

// isWorking reports whether a pod is running and not down. p may be nil.
func (p *pod) isWorking() bool { return p != nil && p.Pod.State == events.StateRunning && !p.isDown() }

// sparkExecutorRole is the role of pods whose rank is an id that is never used again.
const sparkExecutorRole = "executor"

// slot is the place in the task that the pod's replacement will fill too.
func (p *pod) slot() setback.Slot {
	if p.Step != "" {
		return setback.Slot{Name: p.Step, Exclusive: true}
	}
	if p.Pod.Rank == nil || p.Pod.Role == sparkExecutorRole {
		return setback.Slot{Name: p.Pod.Role}
	}
	return setback.Slot{Name: p.Pod.Role + "/" + strconv.Itoa(*p.Pod.Rank), Exclusive: true}
}
