package rootcause

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Failure is a pod's cause, kept after the pod has gone. Its JSON is a stored format.
type Failure struct {
	UID   string        `json:"uid"`
	Cause *events.Cause `json:"cause"`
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
	// First is the root cause among the pods that have ended.
	First *Failure `json:"first,omitempty"`
	// Last is the latest failure. It is kept only for an owner that always retries.
	Last *Failure `json:"last,omitempty"`
	// Recovered says that every failed pod has since been replaced by one that runs.
	Recovered bool `json:"mended,omitempty"`
	// DeletedWhileCrashing is a pod that was deleted while its container kept
	// crashing. That is how a Job with restartPolicy OnFailure ends: no pod fails.
	DeletedWhileCrashing *Failure `json:"abandoned,omitempty"`
}

// FailedPod is a failure and what [Failures.AddFailedPod] needs to know about it.
type FailedPod struct {
	Failure
	// JustFailed is false if the pod had failed before, and has only changed since,
	// as when its log has made its cause clearer.
	JustFailed bool
	// OwnerAlwaysRetries says that the task loses pods and goes on as a matter of
	// course, as Spark does with its executors.
	OwnerAlwaysRetries bool
}

// AddFailedPod takes in a pod that has failed, or a change to one.
func (f *Failures) AddFailedPod(pod FailedPod) {
	if pod.JustFailed {
		f.Recovered = false
	}

	isLatest := f.Last == nil || !pod.Cause.At.Before(f.Last.Cause.At)
	if pod.OwnerAlwaysRetries && isLatest {
		f.Last = new(pod.Failure)
	}

	if f.replacesFirst(pod.Failure) {
		f.First = new(pod.Failure)
	}
}

func (f *Failures) replacesFirst(failure Failure) bool {
	if f.First == nil {
		// A change to a pod that failed before the task recovered is no new failure.
		return !f.Recovered
	}
	samePod := failure.UID == f.First.UID
	return samePod || Compare(failure.Cause, f.First.Cause) < 0
}

// AddDeletedWhileCrashing takes in a pod that was deleted while it kept crashing.
func (f *Failures) AddDeletedWhileCrashing(failure Failure) {
	f.DeletedWhileCrashing = firstOf(f.DeletedWhileCrashing, &failure)
}

// Progress is how a task is doing now.
type Progress struct {
	// AllReplicasRunning says that the task has all the running pods that it needs.
	AllReplicasRunning bool
	// LongRunning marks a task that is not meant to finish, such as a Deployment.
	LongRunning bool
	// NewestPodCreatedAt is when the task's newest pod was created.
	NewestPodCreatedAt time.Time
}

// Review sets aside the failures that the task has outlived. Call it before Choose.
func (f *Failures) Review(progress Progress) {
	if f.First != nil && progress.AllReplicasRunning {
		f.Recovered = true
	}
	if f.Recovered && progress.LongRunning {
		// Last month's eviction is not the cause of today's trouble.
		f.First = nil
	}
	if f.firstWasReplaced(progress.NewestPodCreatedAt) {
		f.First = f.Last
	}
}

// firstWasReplaced reports whether the owner made a pod between the first failure
// and the last. An executor that was replaced, or a step that was retried, did not
// end the task.
func (f *Failures) firstWasReplaced(newestPodCreatedAt time.Time) bool {
	if f.First == nil || f.Last == nil {
		return false
	}
	first, last := f.First.Cause.At, f.Last.Cause.At
	return first.Before(last) && !newestPodCreatedAt.Before(first) && !newestPodCreatedAt.After(last)
}

// Choice is what a task's pods say of its cause. Any field may be nil.
type Choice struct {
	// Root is the first failure among the pods that have failed or are bound to.
	Root *Failure
	// Final explains the task if it fails now: Root, or else a crashing pod.
	Final *Failure
	// Ongoing explains a task that goes on while one of its live pods is in trouble.
	Ongoing *events.Cause
	// Unrecovered is Root's cause, unless the task has recovered from it.
	Unrecovered *events.Cause
}

// Choose weighs the remembered failures against the worst trouble among the task's
// live pods, whose Kind is NoTrouble if there is none.
func (f *Failures) Choose(worst *Trouble) Choice {
	choice := Choice{Root: f.First}
	crash := f.DeletedWhileCrashing
	switch worst.Kind {
	case Failing:
		choice.Root = firstOf(f.First, &worst.Failure)
	case Crashing:
		crash = &worst.Failure
	}
	choice.Final = cmp.Or(choice.Root, crash)

	if choice.Root != nil && !f.Recovered {
		choice.Unrecovered = choice.Root.Cause
	}
	choice.Ongoing = ongoingCause(worst, choice.Unrecovered)
	return choice
}

// ongoingCause chooses between a live pod's trouble and an earlier failure that the
// task has not recovered from. A pod that fails or crashes after that failure probably
// does so because of it. A pod that cannot start has a problem of its own.
func ongoingCause(worst *Trouble, unrecovered *events.Cause) *events.Cause {
	switch {
	case worst.Kind == NoTrouble:
		return nil
	case worst.Kind == Failing && unrecovered != nil:
		return unrecovered
	case worst.Kind == Crashing && unrecovered != nil:
		// The crash is no cause. The caller uses Choice.Unrecovered, or something newer.
		return nil
	}
	return worst.Cause
}

// firstOf returns the likelier root cause. Only known may be nil, and it wins a tie.
func firstOf(known, other *Failure) *Failure {
	if known == nil || Compare(other.Cause, known.Cause) < 0 {
		return other
	}
	return known
}
