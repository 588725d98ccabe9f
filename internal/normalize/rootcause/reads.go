package rootcause

// This file chooses whose logs to read next. A gang can have thousands of pods, and nearly
// all of them are victims, so it has a small budget.

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/times"
)

const (
	// ReadBudget is how many logs may be chosen for one run.
	ReadBudget = 24
	// reservedReads of them are kept for the pods that end last, or not at all.
	reservedReads = 10
	// readsAtOnce keeps the budget from being spent before the first answers have come.
	readsAtOnce = 4
	// fewStragglers is how many pods may be left for each of them to be worth a read.
	fewStragglers = 8
	// sampleSize is how many logs must be read to tell whether all ranks have the same error.
	sampleSize = 3
)

// NextReads returns the members whose logs should be read now, given that some reads have
// been spent. If retryAt is not zero, it should be asked again then.
func (g *Gang) NextReads(spent int) (next []*Member, retryAt time.Time) {
	inFlight := len(g.where(func(m *Member) bool { return m.Log.Status == BeingRead }))
	add := func(candidates []*Member, budget int) {
		for _, m := range candidates {
			hasRoom := spent+len(next) < budget && inFlight+len(next) < readsAtOnce
			if hasRoom && !slices.Contains(next, m) {
				next = append(next, m)
			}
		}
	}

	if firstExit := g.firstExit(); firstExit.needsReading() {
		add([]*Member{firstExit}, ReadBudget-reservedReads)
	}
	if len(g.victims) == 0 {
		add(g.sample(), ReadBudget-reservedReads)
		return next, time.Time{}
	}
	if culprit := g.firstWith(ownError); culprit != nil {
		if culprit.needsReading() {
			add([]*Member{culprit}, ReadBudget)
		}
		return next, time.Time{}
	}

	unread := g.where((*Member).needsReading)
	add(where(unread, g.isNamed), ReadBudget-reservedReads/2)
	add(where(unread, g.exitedUnlikeVictims), ReadBudget-reservedReads/2)

	stragglers := g.where((*Member).isStraggler)
	if len(stragglers) <= fewStragglers {
		add(where(stragglers, (*Member).needsReading), ReadBudget)
		for _, m := range where(stragglers, g.mayYetProveHung) {
			if g.now.Before(g.settlesAt(m)) {
				retryAt = times.Earliest(retryAt, g.settlesAt(m))
			} else {
				add([]*Member{m}, ReadBudget)
			}
		}
	}

	unreadFailures := where(unread, hasFailed)
	if len(stragglers) == 0 {
		// A culprit whose script saves its results before it exits is the last to end.
		add(where(g.lastExits(), (*Member).needsReading), ReadBudget)
	}
	if inFlight == 0 && len(next) == 0 {
		add(unreadFailures, ReadBudget-reservedReads)
	}
	return next, retryAt
}

// needsReading reports whether a member has a log that may say something new.
func (m *Member) needsReading() bool {
	if m.Container == "" || m.State == Succeeded || m.State == CannotStart {
		return false
	}
	hasFailedSince := m.Log.Status == Read && m.Log.WhileRunning && m.State == Failed
	return m.Log.Status == Unread || (hasFailedSince && !m.hasTellingError())
}

// mayYetProveHung reports whether a straggler has been looked at too soon to say that it hangs.
func (g *Gang) mayYetProveHung(m *Member) bool {
	wasLookedAt := m.Log.Status == Read || m.cannotBeRead()
	return wasLookedAt && g.firstWith(timedOut) != nil && !g.isKnownSilent(m)
}

func (g *Gang) exitedUnlikeVictims(m *Member) bool {
	usual := g.victims[0].Cause
	return m.State == Failed && usual != nil && !ptr.Equal(m.Cause.ExitCode, usual.ExitCode)
}

// sample returns the members to read so that the first error can be compared with others.
func (g *Gang) sample() []*Member {
	known := g.where(func(m *Member) bool { return m.Log.Status != Unread })
	if g.first((*Member).hasTellingError) == nil || len(known) >= sampleSize {
		return nil
	}
	ended := g.where(func(m *Member) bool { return m.State != Running && m.needsReading() })
	return ended[:min(len(ended), sampleSize-len(known))]
}

// lastExits returns the two failed members that ended last.
func (g *Gang) lastExits() []*Member {
	failed := g.where(hasFailed)
	slices.SortStableFunc(failed, func(a, b *Member) int { return b.Cause.At.Compare(a.Cause.At) })
	return failed[:min(len(failed), 2)]
}

func where(members []*Member, matches func(*Member) bool) []*Member {
	var found []*Member
	for _, m := range members {
		if matches(m) {
			found = append(found, m)
		}
	}
	return found
}
