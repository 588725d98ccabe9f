package check

// This file compares the events about one pod or task with its changes in the ledger.

import "slices"

// lifecycleVerbs may be published only if the ledger has a change with the same verb. An event with any other verb,
// such as `updated`, needs only a new id and a higher revision.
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
	publishedVerbs := r.checkPublishedEvents(o, history)
	lostInGap := r.checkMissingEvents(o, publishedVerbs, gaps)

	deletion := o.indexOf("deleted")
	deletedInGap := deletion >= 0 && gaps.cover(o.Changes[deletion].Write)
	c := coverage{
		published: len(history) > 0,
		lostInGap: lostInGap,
		vanished:  deletedInGap && !publishedVerbs[o.finalState()],
	}
	r.checkFinalState(o, history, c, publishedVerbs["deleted"])
	return c
}

// checkPublishedEvents finds events that are invented, repeated or out of order. It returns the verbs that it saw.
func (r *Report) checkPublishedEvents(o *Object, history []Message) map[string]bool {
	publishedVerbs := map[string]bool{}
	latestIndex := -1
	for _, m := range history {
		verb := m.Event.Verb()
		index := o.indexOf(verb)
		switch {
		case !slices.Contains(lifecycleVerbs, verb):
			// checkStream has checked the id and the revision, which is all that this event needs.
		case index < 0:
			r.add(Invented, "%s was never %s, but sequence %d (%s) says so", o, verb, m.Seq, timeOfDay(m.Stored))
		case publishedVerbs[verb]:
			r.add(Twice, "%s is %s again at sequence %d (%s), under a new id", o, verb, m.Seq, timeOfDay(m.Stored))
		case index < latestIndex:
			r.add(OutOfOrder, "%s is %s at sequence %d (%s), after %s",
				o, verb, m.Seq, timeOfDay(m.Stored), o.Changes[latestIndex].Verb)
		default:
			latestIndex = index
		}
		publishedVerbs[verb] = true
	}
	return publishedVerbs
}

// checkMissingEvents finds changes that have no event. It reports whether any of them falls inside a gap.
func (r *Report) checkMissingEvents(o *Object, publishedVerbs map[string]bool, gaps acceptedGaps) (lostInGap bool) {
	for _, change := range o.Changes {
		if !change.Optional {
			r.Expected++
		}
		if publishedVerbs[change.Verb] {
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
				o, change.Verb, timeOfDay(write.To), write.Version, gaps.describeNearMiss(write))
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
