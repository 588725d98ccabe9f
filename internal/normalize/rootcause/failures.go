package rootcause

import (
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// Failure is a pod's cause, kept after the pod has gone. Its JSON is a stored format.
type Failure struct {
	UID   string        `json:"uid"`
	Cause *events.Cause `json:"cause"`
	// BeganAt is when the work that failed was begun: when the pod was created, or when a
	// container that had been restarted in place last started.
	BeganAt time.Time `json:"began,omitzero"`
	// Crash is the number of the container's run, if the container is restarted in place.
	// It is 0 for a failure that ends the pod.
	Crash int `json:"crash,omitempty"`
}

// IsSameAs reports whether two values are the same failure, though one may explain it
// better. other may be nil.
func (f *Failure) IsSameAs(other *Failure) bool {
	if other == nil || f.UID != other.UID || f.Crash != other.Crash {
		return false
	}
	return f.Crash == 0 || f.Cause.Container == other.Cause.Container
}

// IsOfLaterRunThan reports whether the work that failed was begun only after another failure.
func (f *Failure) IsOfLaterRunThan(other *Failure) bool {
	if f.UID == other.UID && other.Crash > 0 {
		return f.Crash == 0 || f.Crash > other.Crash
	}
	return other.Precedes(f.BeganAt)
}

// Precedes reports whether work that began at a time belongs to a later run than the failure.
// Times are in whole seconds. Pods that were created together are of one run, even if one of
// them failed within that second.
func (f *Failure) Precedes(beganAt time.Time) bool {
	return beganAt.After(f.BeganAt) && !beganAt.Before(f.Cause.At)
}

// Summary is the failure as a task's events carry it, or nil if f is nil.
func (f *Failure) Summary() *events.Failure {
	if f == nil {
		return nil
	}
	return &events.Failure{UID: f.UID, Pod: f.Cause.Pod, Node: f.Cause.Node, Rank: f.Cause.Rank, At: f.Cause.At}
}

// Failures is what one attempt of a task remembers of its failed pods. It keeps the
// winners only, so its size does not grow with the task. The price is that a failure
// which has lost is ranked again only when its own pod changes.
//
// Its JSON is a stored format, and it must stay comparable with ==.
type Failures struct {
	// First is the root cause of the latest run that had a failure.
	First *Failure `json:"first,omitempty"`
	// EarlierRunsUntil is the time of the last failure in the runs before that one.
	EarlierRunsUntil time.Time `json:"earlierUntil,omitzero"`
	// Recovered says that the task has all the running pods that it needs again.
	Recovered bool `json:"mended,omitempty"`
	// Outlived says more: First was an interruption, and that is over. It can then no
	// longer explain the task's end.
	Outlived bool `json:"outlived,omitempty"`

	// Judged is the verdict on First's run, if its logs give one. It takes First's place.
	Judged *Failure `json:"judged,omitempty"`
	// HasVictims says that the run has a pod that is known to be a victim.
	HasVictims bool `json:"victims,omitempty"`
	// LogReads is how much of the run's [ReadBudget] has been spent.
	LogReads int `json:"logReads,omitempty"`

	// Decisive is the failure that the task fails by, whatever else happens to it: one
	// that is not retried, or that the owner names.
	Decisive *Failure `json:"decisive,omitempty"`

	// DeletedWhileCrashing is a pod that was deleted while its container kept
	// crashing. That is how a Job with restartPolicy OnFailure ends: no pod fails.
	DeletedWhileCrashing *Failure `json:"abandoned,omitempty"`
	// DeletedWhileBlocked is the last pod that was deleted while it could not start. It
	// explains a queue that gives up waiting for the pods.
	DeletedWhileBlocked *Failure `json:"blocked,omitempty"`
}

// StartRun takes in the first failure of a new run. The failures up to earlierRunsUntil
// belong to the past.
func (f *Failures) StartRun(failure Failure, earlierRunsUntil time.Time) {
	if f.First != nil {
		earlierRunsUntil = times.Latest(earlierRunsUntil, f.First.Cause.At)
	}
	f.EarlierRunsUntil = earlierRunsUntil
	if f.Decisive != nil {
		f.Decisive = f.explainDecisive() // The verdict on its run is about to be forgotten.
	}
	f.First = nil
	f.Judged = nil
	f.HasVictims = false
	f.LogReads = 0
	f.DeletedWhileCrashing = nil
	f.Add(failure)
}

// Add takes in another failure of the latest run.
func (f *Failures) Add(failure Failure) {
	f.Recovered = false
	f.Outlived = false
	f.First = firstOf(f.First, &failure)
}

// Revise takes in a better cause for a failure, as when its log has arrived.
func (f *Failures) Revise(failure Failure) {
	if failure.IsSameAs(f.Decisive) {
		f.Decisive = &failure
	}
	switch {
	case failure.IsSameAs(f.First):
		f.First = &failure
	case f.First != nil && !f.IsOfEarlierRun(failure):
		f.First = firstOf(f.First, &failure)
	}
}

// IsOfEarlierRun reports whether a failure is from before the run that First is from.
func (f *Failures) IsOfEarlierRun(failure Failure) bool {
	if f.First == nil {
		return false
	}
	return !failure.Cause.At.After(f.EarlierRunsUntil) || f.First.IsOfLaterRunThan(&failure)
}

// AddUnretried takes in a failure that the owner will not retry. The first one decides.
func (f *Failures) AddUnretried(failure Failure) {
	f.Decisive = firstOf(f.Decisive, f.culpritBehind(&failure))
}

// Blame takes in the failure that the owner names as the reason for its own.
func (f *Failures) Blame(failure Failure) { f.Decisive = f.culpritBehind(&failure) }

// culpritBehind returns First if a failure looks like one of its victims, and otherwise
// the failure itself.
func (f *Failures) culpritBehind(failure *Failure) *Failure {
	first := f.First
	if first == nil || first.UID == failure.UID || failure.IsOfLaterRunThan(first) {
		return failure
	}
	if f.Outlived && !WithinVictimWindow(failure.Cause.At, first.Cause.At) {
		return failure
	}
	if isVictimOf(failure.Cause, first.Cause, first.IsSameAs(f.Decisive)) {
		return first
	}
	return failure
}

// AddDeletedInTrouble takes in a pod that was deleted while it had some trouble.
func (f *Failures) AddDeletedInTrouble(trouble Trouble) {
	switch trouble.Kind {
	case Crashing:
		f.DeletedWhileCrashing = firstOf(f.DeletedWhileCrashing, &trouble.Failure)
	case Blocked, Unschedulable:
		f.DeletedWhileBlocked = &trouble.Failure
	}
}

// NoteAllRunning records that the task has all the running pods that it needs.
// longRunning marks a task that is not meant to finish, such as a Deployment.
func (f *Failures) NoteAllRunning(longRunning bool) {
	f.DeletedWhileBlocked = nil
	if f.First == nil {
		return
	}
	f.Recovered = true
	if longRunning {
		// Last month's eviction is not the cause of today's trouble.
		f.First = nil
	}
}

// firstOf returns the likelier root cause. Only known may be nil, and it wins a tie.
func firstOf(known, other *Failure) *Failure {
	if known == nil || Compare(other.Cause, known.Cause) < 0 {
		return other
	}
	return known
}
