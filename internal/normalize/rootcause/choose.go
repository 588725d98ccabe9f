package rootcause

import (
	"cmp"

	"github.com/taskwire/taskwire/pkg/events"
)

// Choice is what a task's pods say of its cause. Any field may be nil.
type Choice struct {
	// Root is the latest run's first failure, among the pods that have failed or are bound to.
	Root *Failure
	// Final explains the task if it fails now.
	Final *Failure
	// RecentCrash is a crash that the task seemed to have outlived. It explains only an
	// owner that says it has run out of retries.
	RecentCrash *Failure
	// Ongoing explains a task that goes on while one of its live pods is in trouble.
	Ongoing *events.Cause
	// Unrecovered is Root's cause, unless the task has recovered from it.
	Unrecovered *events.Cause
}

// Choose weighs the remembered failures against the worst trouble among the task's
// live pods, whose Kind is NoTrouble if there is none.
func (f *Failures) Choose(worst Trouble) Choice {
	choice := Choice{Root: f.First}
	outlived := f.Outlived
	if worst.Kind == Failing {
		if f.Recovered {
			choice.Root = &worst.Failure
		} else {
			choice.Root = firstOf(f.First, &worst.Failure)
		}
		outlived = false
	}
	if !f.Recovered || choice.Root == f.First {
		choice.Root = f.explain(choice.Root)
	}
	if choice.Root != nil && !f.Recovered {
		choice.Unrecovered = choice.Root.Cause
	}

	crash := f.latestCrash(worst)
	if outlived {
		choice.Final = f.explainDecisive()
		choice.RecentCrash = crash
	} else {
		choice.Final = cmp.Or(f.explainDecisive(), choice.Root, crash)
	}
	choice.Ongoing = ongoingCause(worst, crash, choice.Unrecovered)
	return choice
}

// explain returns the verdict on the latest run in place of its first failure, which may be nil.
func (f *Failures) explain(first *Failure) *Failure {
	if first != nil && f.Judged != nil {
		return f.Judged
	}
	return withoutBlameIfVictim(first)
}

// explainDecisive returns the failure that the owner fails by, or the verdict if that failure
// only followed from another. It returns nil if there is no such failure.
func (f *Failures) explainDecisive() *Failure {
	decisive := f.Decisive
	if decisive == nil || f.Judged == nil || f.IsOfEarlierRun(*decisive) {
		return withoutBlameIfVictim(decisive)
	}
	mayBeVictim := f.HasVictims && (FollowsAnotherFailure(decisive.Cause) || wasAborted(decisive.Cause))
	sharesTheError := f.Judged.Cause.Rank == nil && f.Judged.Cause.Signature == decisive.Cause.Signature
	if decisive.UID == f.Judged.UID || mayBeVictim || sharesTheError {
		return f.Judged
	}
	return withoutBlameIfVictim(decisive)
}

// withoutBlameIfVictim keeps a victim, which may be nil, from being named with its rank and node.
func withoutBlameIfVictim(failure *Failure) *Failure {
	if failure == nil || !failure.Cause.Victim {
		return failure
	}
	failure = new(*failure)
	failure.Cause = new(*failure.Cause)
	failure.Cause.Rank = nil
	failure.Cause.Node = ""
	return failure
}

// latestCrash returns the crash that stands for a task whose containers have crashed
// lately, or nil.
func (f *Failures) latestCrash(worst Trouble) *Failure {
	crash := f.DeletedWhileCrashing
	if worst.Kind == Crashing {
		crash = &worst.Failure
	}
	// Each pod shows its own last crash, which may be from an earlier run than First.
	if crash != nil && f.First != nil && f.First.Crash > 0 {
		return f.explain(f.First)
	}
	return crash
}

// ongoingCause chooses between a live pod's trouble and an earlier failure that the
// task has not recovered from. A pod that fails or crashes after that failure probably
// does so because of it. A pod that cannot start has a problem of its own.
func ongoingCause(worst Trouble, crash *Failure, unrecovered *events.Cause) *events.Cause {
	switch {
	case worst.Kind == NoTrouble:
		return nil
	case worst.Kind == Failing && unrecovered != nil:
		return unrecovered
	case worst.Kind == Crashing && unrecovered != nil:
		// The caller uses Choice.Unrecovered, or something newer.
		return nil
	case worst.Kind == Crashing:
		return crash.Cause
	}
	return worst.Cause
}
