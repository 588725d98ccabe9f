package explain

// This file says what part the focus pod had in a failure. The watcher names a pod by its gang's logs, so that pod need
// not have failed first, or at all, and it need not be to blame.

import (
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// These are the values of [FocusPod.Part].
const (
	PartCulprit = "culprit"
	PartVictim  = "victim"
	PartExample = "example"
)

// standsForFailure reports whether the pod explains a run's failure, and not some later trouble. p may be nil.
func (p *FocusPod) standsForFailure() bool { return p != nil && (p.First || p.Part != "") }

// findPart gives a Part to a pod for which "first to fail" would be untrue. record is empty if the pod has none.
func (p *FocusPod) findPart(record *api.Pod) {
	switch {
	case p.Cause != nil && p.Cause.Victim:
		p.Part = PartVictim
	case p.First && p.isExample():
		p.Part = PartExample
	case p.First && !p.failedFirst(record):
		p.Part = PartCulprit
	default:
		return
	}

	p.First = false
	if p.Part != PartCulprit {
		p.Node, p.Rank = "", nil
	}
}

// isExample goes by the node and the rank with which the task named the pod. A task that was stopped has no cause, and
// the pod's own always has them.
func (p *FocusPod) isExample() bool {
	if p.Cause == nil {
		return false
	}
	asNamed := *p.Cause
	asNamed.Node, asNamed.Rank = p.Node, p.Rank
	return asNamed.PodIsExample()
}

// failedFirst reports whether the pod itself failed at the time of its run's first failure.
func (p *FocusPod) failedFirst(record *api.Pod) bool {
	if p.Cause != nil && isWithoutFailure(p.Cause) {
		return false
	}

	// The record is of the pod as it was last seen, so it does not show a crash that the pod outlived.
	recordCannotTell := record.UID == "" || record.Restarts > 0
	if recordCannotTell {
		mayBeChosenByLogs := p.Cause != nil && p.Cause.Signature != "" && p.Rank != nil
		return !mayBeChosenByLogs
	}
	if record.Cause == nil {
		return p.Cause != nil && !keptPodFromStarting(p.Cause)
	}
	neverStarted := keptPodFromStarting(record.Cause) && record.State != events.StateFailed
	failedLater := !p.At.IsZero() && record.Cause.At.After(p.At)
	return !neverStarted && !failedLater
}

// isWithoutFailure reports whether a cause is about a container that hung, left with exit code 0, or had not failed by
// the time that its log gave it away.
func isWithoutFailure(cause *events.Cause) bool {
	hasNoBadExit := cause.Code == events.CauseExitCode && ptr.Deref(cause.ExitCode, 0) == 0
	return hasNoBadExit || cause.Code == events.CauseStalled
}
