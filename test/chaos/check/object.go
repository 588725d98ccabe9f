package check

import "slices"

// owedVerbs are those that only a write in the ledger can justify. Others, such
// as `updated`, need only a new id and a higher revision.
var owedVerbs = []string{
	"created", "unschedulable", "scheduled", "stuck", "running", "restarted", "suspended",
	"terminating", "succeeded", "failed", "stopped", "deleted",
}

// end is what an object's record may say.
type end struct {
	published bool
	// whole means that no event of it was lost in a gap.
	whole bool
	// vanished means that it went in a gap before an outcome was published.
	vanished bool
}

func (e end) allows(o *Object, state string) bool {
	return state == o.state() || e.vanished && state == "unknown"
}

// judgeObject holds one object's events against its changes.
func (v *Verdict) judgeObject(o *Object, events []Message, gaps gaps) end {
	seen, reached := map[string]bool{}, -1
	for _, m := range events {
		verb := m.Event.Verb()
		switch place := o.change(verb); {
		case !slices.Contains(owedVerbs, verb):
		case place < 0:
			v.add(Invented, "%s was never %s, but sequence %d (%s) says so", o, verb, m.Seq, clock(m.Stored))
		case seen[verb]:
			v.add(Twice, "%s is %s again at sequence %d (%s), under a new id", o, verb, m.Seq, clock(m.Stored))
		case place < reached:
			v.add(OutOfOrder, "%s is %s at sequence %d (%s), after %s", o, verb, m.Seq, clock(m.Stored), o.Changes[reached].Verb)
		default:
			reached = place
		}
		seen[verb] = true
	}

	result := end{published: len(events) > 0, whole: true}
	for _, c := range o.Changes {
		if !c.Optional {
			v.Owed++
		}
		switch {
		case seen[c.Verb]:
		case c.Optional:
			v.Skipped++
		case gaps.cover(c.Write):
			v.InGaps++
			result.whole = false
		default:
			v.add(Lost, "%s %s, written at %s as version %q%s", o, c.Verb, clock(c.Write.To), c.Write.Version, gaps.nearMiss(c.Write))
		}
	}

	deleted := o.change("deleted")
	result.vanished = deleted >= 0 && gaps.cover(o.Changes[deleted].Write) && !seen[o.state()]
	if !result.published {
		if deleted < 0 { // No gap excuses this: a list finds it.
			v.add(WrongEnd, "%s still exists, and was never published", o)
		}
		return result
	}
	last := events[len(events)-1]
	if _, subject := last.Event.about(); !result.allows(o, subject.State) || seen["deleted"] != (deleted >= 0) {
		v.add(WrongEnd, "%s ends %s (deleted: %t) at sequence %d, want %s (deleted: %t)", o, subject.State, seen["deleted"], last.Seq, o.state(), deleted >= 0)
	}
	return result
}
