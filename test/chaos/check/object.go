package check

// This file compares the events about one pod or task with its changes in the ledger.

import "slices"

// lifecycleVerbs may be published only if the ledger has a change with the same verb. An event with any other verb,
// such as `updated`, needs only a new id and a higher revision. interruptions.go checks `interrupted`.
var lifecycleVerbs = []string{
	"created", "unschedulable", "scheduled", "stuck", "running", "restarted", "suspended",
	"terminating", "succeeded", "failed", "stopped", "deleted",
}

// coverage says how much of an object's life reached the stream, which decides what its row in Postgres may hold.
type coverage struct {
	// published is true if the stream has any event about the object.
	published bool
	// lostInGap is true if any of its events was lost in an accepted gap.
	lostInGap bool
	// vanished is true if it was deleted during a gap, and its final state was never published.
	vanished bool
}

// allowsState reports whether state is a correct final state for the object.
func (c coverage) allowsState(o *Object, state string) bool {
	if state == o.finalState() {
		return true
	}
	return c.vanished && state == "unknown"
}

// checkObject checks that each of an object's changes was published once and in order, and that the last event has
// the right state.
func (r *Report) checkObject(o *Object, history []Message, gaps acceptedGaps) coverage {
	published := r.checkPublishedEvents(o, history)
	lostInGap := r.checkMissingEvents(o, published, gaps)

	deletion := o.indexOf("deleted")
	deletedInGap := deletion >= 0 && gaps.cover(o.Changes[deletion].Write)
	c := coverage{
		published: len(history) > 0,
		lostInGap: lostInGap,
		vanished:  deletedInGap && !published[o.finalState()],
	}
	r.checkFinalState(o, history, c, published["deleted"])
	return c
}

// checkPublishedEvents finds events that are invented, repeated or out of order. It returns the names of the
// changes that it saw.
func (r *Report) checkPublishedEvents(o *Object, history []Message) map[string]bool {
	published := map[string]bool{}
	latestIndex := -1
	for _, m := range history {
		_, object := m.Event.object()
		name := Change{Verb: m.Event.Verb(), Restarts: object.Restarts}.name()
		index := o.indexOf(name)
		switch {
		case !slices.Contains(lifecycleVerbs, m.Event.Verb()):
			// checkStream has checked the id and the revision, which is all that this event needs.
		case index < 0:
			r.add(Invented, "%s was never %s, but sequence %d (%s) says so", o, name, m.Seq, timeOfDay(m.Stored))
		case published[name]:
			r.add(Twice, "%s is %s again at sequence %d (%s), under a new id", o, name, m.Seq, timeOfDay(m.Stored))
		case index < latestIndex:
			r.add(OutOfOrder, "%s is %s at sequence %d (%s), after %s",
				o, name, m.Seq, timeOfDay(m.Stored), o.Changes[latestIndex].name())
		default:
			latestIndex = index
		}
		published[name] = true
	}
	return published
}

// checkMissingEvents finds changes that have no event. It reports whether any of them falls inside a gap.
func (r *Report) checkMissingEvents(o *Object, published map[string]bool, gaps acceptedGaps) (lostInGap bool) {
	for _, change := range o.Changes {
		if !change.Optional {
			r.Expected++
		}
		if published[change.name()] {
			continue
		}
		write := change.Write
		switch {
		case change.Optional:
			r.OptionalMissing++
		case gaps.cover(write):
			r.LostInGaps++
			lostInGap = true
		default:
			r.add(Lost, "%s %s, written at %s as version %q%s",
				o, change.name(), timeOfDay(write.To), write.Version, gaps.describeNearMiss(write))
		}
	}
	return lostInGap
}

// checkFinalState checks that the stream agrees with the ledger about how the object ended. A gap does not excuse a
// difference, because the watcher lists the cluster after a gap and publishes what has changed.
func (r *Report) checkFinalState(o *Object, history []Message, c coverage, deletionPublished bool) {
	wasDeleted := o.has("deleted")
	if !c.published {
		if !wasDeleted {
			r.add(WrongFinalState, "%s still exists, and was never published", o)
		}
		return
	}

	last := history[len(history)-1]
	_, published := last.Event.object()
	if !c.allowsState(o, published.State) || deletionPublished != wasDeleted {
		r.add(WrongFinalState, "%s ends %s (deleted: %t) at sequence %d, want %s (deleted: %t)",
			o, published.State, deletionPublished, last.Seq, o.finalState(), wasDeleted)
	}
}
