package normalize

// A task's Waits add up how long it has waited for each thing, such as quota or an
// image. At most one of them is open, which its Since shows. The others hold only Seconds.

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxWaits bounds the different things that a task is said to have waited for.
const maxWaits = 16

// trackWaits closes the wait that is over, and opens the one that has begun. initial
// says that the step's input comes from a first list.
func (t *task) trackWaits(now time.Time, initial bool) {
	current := t.currentWait()
	open := slices.IndexFunc(t.Task.Waits, func(w events.Wait) bool { return !w.Since.IsZero() })
	if open >= 0 && isSameWait(t.Task.Waits[open], current) {
		return
	}

	waits := slices.Clone(t.Task.Waits)
	if open >= 0 {
		// The new wait begins where the old one ends.
		current.Since = t.endOfWait(waits[open], current, now, initial)
		waits = closeWait(waits, open, current.Since)
	} else {
		current.Since = t.startOfWait(current, now)
	}
	waits = openWait(waits, current)

	if len(waits) == 0 {
		waits = nil
	}
	t.Task.Waits = waits
}

// currentWait is what a task is waiting for now, with Since as early as the cluster
// shows. For is empty if the task runs, has ended, or is simply starting.
func (t *task) currentWait() events.Wait {
	isRunning := t.Task.State == events.StateRunning && t.PodSummary.Running > 0
	cause := t.Cause
	switch {
	case t.hasEnded(), isRunning:
		return events.Wait{}
	case cause != nil && queueGaveUp(cause):
		return events.Wait{For: "suspended"}
	case cause != nil && len(cause.Reasons) > 0:
		mainReason := slices.MinFunc(cause.Reasons, scheduling.Compare)
		return events.Wait{For: mainReason.Code, Resource: mainReason.Resource, Since: cause.At}
	case cause != nil && t.waitsBecauseOf(cause):
		return events.Wait{For: string(cause.Code), Since: cause.At}
	case t.Task.State == events.StateSuspended:
		return events.Wait{For: "suspended", Since: t.Owner.VerdictAt}
	case t.PodSummary.Gated > 0:
		return events.Wait{For: "gate", Since: t.PodSummary.LastCreated}
	}
	return events.Wait{}
}

// waitsBecauseOf reports whether the task's cause holds it up, and is no past failure.
func (t *task) waitsBecauseOf(cause *events.Cause) bool {
	comesFromQueue := cause.Pod == "" && cause.Code != events.CauseDuplicateRun
	if t.Task.State == events.StateSuspended && comesFromQueue {
		return true
	}
	if cause.ExitCode != nil {
		return false
	}
	return cause.Code == events.CauseCreateFailed || keepsPodFromStarting(cause.Code)
}

// keepsPodFromStarting reports whether a cause holds up a pod that already has a node.
func keepsPodFromStarting(code events.CauseCode) bool {
	switch code {
	case events.CauseImagePull, events.CauseConfigError, events.CauseVolume, events.CauseSandbox,
		events.CauseStartError:
		return true
	}
	return false
}

// startOfWait is when a wait began that does not directly follow another.
func (t *task) startOfWait(wait events.Wait, now time.Time) time.Time {
	start := wait.Since
	neverPublished := t.Revision == 0
	if neverPublished {
		start = cmp.Or(start, t.Task.CreatedAt)
	}
	start = cmp.Or(start, now)

	if len(t.Task.Waits) > 0 {
		// It must not overlap an earlier wait, which had ended by the task's last record.
		return times.Latest(start, t.ObservedAt)
	}
	return start
}

// endOfWait is when the open wait ended. next is what the task waits for now.
func (t *task) endOfWait(open, next events.Wait, now time.Time, initial bool) time.Time {
	end := times.Earliest(now, t.Task.FinishedAt)

	// In a backlog, now is late. The scheduler's own time is the true one.
	waitedForNode := !keepsPodFromStarting(events.CauseCode(open.For))
	if waitedForNode && t.PodSummary.LastScheduled.After(open.Since) {
		end = times.Earliest(end, t.PodSummary.LastScheduled)
	}

	// If one list gave both reasons, we did not see the task wait until now for the first.
	if initial || now.Equal(t.ObservedAt) {
		end = times.Earliest(end, next.Since)
	}
	return times.Latest(end, open.Since)
}

// closeWait adds the time that the open wait has lasted to its total. A wait whose
// total rounds to nothing is dropped.
func closeWait(waits []events.Wait, open int, end time.Time) []events.Wait {
	wait := &waits[open]
	wait.Seconds += end.Sub(wait.Since).Round(time.Second).Seconds()
	wait.Since = time.Time{}
	if wait.Seconds == 0 {
		return slices.Delete(waits, open, open+1)
	}
	return waits
}

// openWait opens the task's earlier wait for the same thing again, or adds a new one.
func openWait(waits []events.Wait, wait events.Wait) []events.Wait {
	for i := range waits {
		if isSameWait(waits[i], wait) {
			waits[i].Since = wait.Since
			return waits
		}
	}
	if wait.For == "" || len(waits) >= maxWaits {
		return waits
	}
	return append(waits, wait)
}

func isSameWait(a, b events.Wait) bool { return a.For == b.For && a.Resource == b.Resource }
