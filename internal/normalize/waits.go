package normalize

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxWaits = 16

// heldUpBy is what a task is waiting for now, with Since as early as the
// cluster lets on. For is empty if it runs, has ended, or is simply starting.
func heldUpBy(t *task) events.Wait {
	state, cause := t.Task.State, t.Cause
	switch {
	case state.Ended(), state == events.StateRunning && t.Tally.Running > 0:
	case cause != nil && len(cause.Reasons) > 0:
		lead := slices.MinFunc(cause.Reasons, scheduling.Compare)
		return events.Wait{For: lead.Code, Resource: lead.Resource, Since: cause.At}
	case cause != nil && cause.Pod == "" && cause.Code != events.CauseDuplicateRun && state == events.StateSuspended,
		cause != nil && cause.ExitCode == nil && (cause.Code == events.CauseCreateFailed || keepsFromStarting(cause.Code)):
		return events.Wait{For: string(cause.Code), Since: cause.At}
	case state == events.StateSuspended:
		return events.Wait{For: "suspended", Since: t.Owner.At}
	case t.Tally.Gated > 0:
		return events.Wait{For: "gate", Since: t.Tally.LastCreated}
	}
	return events.Wait{}
}

// trackWaits ends the spell of waiting that is over, and starts the one that has begun.
func (c *Core) trackWaits(t *task) {
	now := heldUpBy(t)
	is := func(w events.Wait) bool { return w.For == now.For && w.Resource == now.Resource }
	waits := slices.Clone(t.Task.Waits)
	since := cmp.Or(now.Since, choose(t.Revision == 0, t.Task.CreatedAt, c.now), c.now)
	if i := slices.IndexFunc(waits, func(w events.Wait) bool { return !w.Since.IsZero() }); i >= 0 {
		if is(waits[i]) {
			return
		}
		end := earlier(c.now, t.Task.FinishedAt)
		// In a backlog the scheduler's own time is the true one.
		if at := t.Tally.LastScheduled; !keepsFromStarting(events.CauseCode(waits[i].For)) && at.After(waits[i].Since) {
			end = earlier(end, at)
		}
		if c.origin.Initial || c.now.Equal(t.ObservedAt) { // We did not see it wait: one list gave both reasons.
			end = earlier(end, now.Since)
		}
		end = later(end, waits[i].Since)
		waits[i].Seconds, waits[i].Since, since = waits[i].Seconds+end.Sub(waits[i].Since).Round(time.Second).Seconds(), time.Time{}, end
		if waits[i].Seconds == 0 {
			waits = slices.Delete(waits, i, i+1)
		}
	} else if len(waits) > 0 {
		since = later(since, t.ObservedAt) // Not before the last spell ended.
	}
	if i := slices.IndexFunc(waits, is); i >= 0 {
		waits[i].Since = since
	} else if now.For != "" && len(waits) < maxWaits {
		waits = append(waits, events.Wait{For: now.For, Resource: now.Resource, Since: since})
	}
	t.Task.Waits = choose(len(waits) > 0, waits, nil)
}

func keepsFromStarting(code events.CauseCode) bool {
	switch code {
	case events.CauseImagePull, events.CauseConfigError, events.CauseVolume, events.CauseSandbox, events.CauseStartError:
		return true
	}
	return false
}
