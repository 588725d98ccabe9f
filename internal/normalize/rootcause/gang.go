package rootcause

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

const (
	// settleTime is how long after the last exit a rank may still be about to follow the others.
	// If its log cannot be read, it is given blindSettleTime.
	settleTime      = 2 * time.Second
	blindSettleTime = 15 * time.Second

	// A rank that leaves early is missed within longestTimeout, which is PyTorch's default and some
	// slack. Its launcher can wait exitBarrierTime for the others before it exits itself.
	longestTimeout  = 35 * time.Minute
	exitBarrierTime = 6 * time.Minute
)

// Gang is the pods of one run that has failed.
type Gang struct {
	// members are in the order in which their trouble began. Those with none come last.
	members []*Member
	// victims are those of them that are known to be.
	victims []*Member
	// lastExitSeenAt is when the watcher last saw one of them end.
	lastExitSeenAt time.Time
	now            time.Time
}

// NewGang takes over a list of members, of which at least one must have failed.
func NewGang(members []*Member, lastExitSeenAt, now time.Time) *Gang {
	slices.SortFunc(members, compareMembers)
	gang := &Gang{members: members, lastExitSeenAt: lastExitSeenAt, now: now}
	gang.victims = gang.where((*Member).isVictim)
	return gang
}

func compareMembers(a, b *Member) int {
	aAt, bAt := a.troubleBeganAt(), b.troubleBeganAt()
	if aAt.IsZero() != bAt.IsZero() {
		return -aAt.Compare(bAt)
	}
	return cmp.Or(
		aAt.Compare(bAt),
		cmp.Compare(ptr.Deref(a.Pod.Rank, noRank), ptr.Deref(b.Pod.Rank, noRank)),
		cmp.Compare(a.Pod.UID, b.Pod.UID),
	)
}

// Verdict is what a gang's logs say of its failure.
type Verdict struct {
	Kind VerdictKind
	// Member is the culprit. If no one pod is to blame, it is an example.
	Member *Member
	// HasVictims says that some pod is known to have failed because of another.
	HasVictims bool
	// OthersRun says that some pods have not ended yet.
	OthersRun bool
}

// VerdictKind says in what way a verdict's member explains the gang.
type VerdictKind int

const (
	// NoVerdict leaves the choice to the order of the exits.
	NoVerdict VerdictKind = iota
	// Culprit has a reason of its own, or is the only one that failed and is no victim.
	Culprit
	// SharedError is an error that all the ranks have.
	SharedError
	// LeftEarly finished while its peers still needed it.
	LeftEarly
	// DroppedOut was lost by its peers, although it shows no error.
	DroppedOut
	// Stalled neither failed nor answered while its peers timed out.
	Stalled
	// OnlyVictims says that every error found follows from one that has not been found.
	OnlyVictims
)

// Judge returns the best verdict that the evidence allows so far.
func (g *Gang) Judge() Verdict {
	kind, member := g.judge()
	return Verdict{
		Kind:       kind,
		Member:     member,
		HasVictims: len(g.victims) > 0,
		OthersRun:  g.first(func(m *Member) bool { return m.State == Running }) != nil,
	}
}

func (g *Gang) judge() (VerdictKind, *Member) {
	if example := g.sharedError(); example != nil {
		return SharedError, example
	}
	if len(g.victims) == 0 {
		if culprit := g.firstOwnErrorOfBurst(); culprit != nil {
			return Culprit, culprit
		}
		return NoVerdict, nil
	}

	if culprit := cmp.Or(g.firstWith(ownError), g.firstWith(brokenLink), g.neverStarted()); culprit != nil {
		if g.wasKilledWhileHung(culprit) {
			return Stalled, culprit
		}
		return Culprit, culprit
	}
	if leaver := g.leftEarly(); leaver != nil {
		return LeftEarly, leaver
	}
	if culprit := g.failedSilently(); culprit != nil {
		if g.wasKilledWhileHung(culprit) {
			return Stalled, culprit
		}
		return Culprit, culprit
	}
	if hung := g.hung(); hung != nil {
		return Stalled, hung
	}
	if lost := g.first(g.droppedOut); lost != nil {
		return DroppedOut, lost
	}
	return OnlyVictims, cmp.Or(g.first(func(m *Member) bool { return m.State == Failed && m.isVictim() }), g.victims[0])
}

// sharedError returns an example if the ranks all have the same error of their own, or nil.
// Only some logs are read, so it is enough that those agree and that most pods have ended.
func (g *Gang) sharedError() *Member {
	example := g.first(func(m *Member) bool { return m.State == Failed && m.hasTellingError() })
	if example == nil || len(g.victims) > 0 || example.Cause.Signature == "" {
		return nil
	}

	agree, silent, running := 0, 0, 0
	for _, m := range g.members {
		switch {
		case m.hasTellingError() && hasSameError(m, example):
			agree++
		case m.sign() != noSign && (m.Log.Status == Read || m.State == Succeeded):
			return nil
		case m.State == Running:
			running++
		case m.Log.Status == Read:
			silent++ // It was deleted before it got that far.
		}
	}
	if agree < 2 || agree < silent || 2*running >= len(g.members) {
		return nil
	}
	return example
}

func hasSameError(a, b *Member) bool {
	eitherIsUnknown := a.Log.Fingerprint == "" || b.Log.Fingerprint == ""
	return a.Log.Signature.Name == b.Log.Signature.Name && (eitherIsUnknown || a.Log.Fingerprint == b.Log.Fingerprint)
}

// firstOwnErrorOfBurst is for a run with no known victims, whose pods may be independent. It
// returns the first with an error of its own among those that failed together, or nil.
func (g *Gang) firstOwnErrorOfBurst() *Member {
	if g.first((*Member).hasTellingError) == nil {
		return nil
	}
	firstExit := g.firstExit()
	return g.first(func(m *Member) bool {
		return m.State == Failed && m.sign() == ownError && WithinVictimWindow(m.Cause.At, firstExit.Cause.At)
	})
}

// firstExit returns the failed member that ended first.
func (g *Gang) firstExit() *Member {
	return slices.MinFunc(g.where(hasFailed), func(a, b *Member) int { return Compare(a.Cause, b.Cause) })
}

// neverStarted returns a member that kept the others from meeting, or nil.
func (g *Gang) neverStarted() *Member {
	if g.firstWith(timedOut) == nil {
		return nil
	}
	return g.first(func(m *Member) bool { return m.State == CannotStart })
}

// leftEarly returns a member that finished before its peers, or nil. If most have finished,
// the training was over, and it is the victim that was late.
func (g *Gang) leftEarly() *Member {
	leavers := g.where(func(m *Member) bool { return m.sign() == finished })
	if len(leavers) == 0 || 2*len(leavers) > len(g.members) {
		return nil
	}
	if i := slices.IndexFunc(leavers, g.isNamed); i >= 0 {
		return leavers[i]
	}
	// A pod of another role, such as one that downloads the data, is meant to finish first.
	isPeer := func(m *Member) bool {
		return m.sign() == finished && (m.Pod.Role == g.victims[0].Pod.Role || m.Pod.Role == masterRole)
	}
	return g.first(func(m *Member) bool { return isPeer(m) && g.couldHaveBeenMissed(m) })
}

// couldHaveBeenMissed reports whether a member finished close enough to the first victim's error
// to be its reason. Independent shards finish at any time.
func (g *Gang) couldHaveBeenMissed(m *Member) bool {
	victim := g.victims[0]
	noticedWithin := exitBarrierTime
	if victim.sign() == timedOut {
		noticedWithin = longestTimeout
	}
	lead := victim.troubleBeganAt().Sub(m.troubleBeganAt())
	return lead <= noticedWithin && -lead <= exitBarrierTime
}

// wasKilledWhileHung reports whether a member's only failure is a signal that ended it after a
// peer had timed out waiting.
func (g *Gang) wasKilledWhileHung(m *Member) bool {
	waiter := g.firstWith(timedOut)
	if waiter == nil || m.State != Failed || !IsMereExit(m.Cause) || m.hasTellingError() {
		return false
	}
	code := ptr.Deref(m.Cause.ExitCode, 0)
	wasKilled := code == killedExitCode || code == terminatedExitCode || m.Cause.Signature == "terminated"
	return wasKilled && m.Cause.At.After(waiter.troubleBeganAt())
}

// masterRole trains like the workers do. launcherRole only passes on their output.
const (
	masterRole   = "master"
	launcherRole = "launcher"
)

// failedSilently returns a member that failed and is known to be no victim, or nil.
func (g *Gang) failedSilently() *Member {
	silent := g.where(func(m *Member) bool { return m.sign() == silentFailure })
	if i := slices.IndexFunc(silent, g.isNamed); i >= 0 {
		return silent[i]
	}
	if len(silent) > 0 {
		return silent[0]
	}

	others := g.where(func(m *Member) bool { return !m.isVictim() })
	if len(others) == 1 && others[0].State == Failed && others[0].cannotBeRead() {
		return others[0]
	}
	return nil
}

func (m *Member) cannotBeRead() bool { return m.Log.Status == Unreadable || m.Log.Status == Forbidden }

// hung returns the member that its peers timed out waiting for, or nil. It must be the only
// one left, or all those left must share its node.
func (g *Gang) hung() *Member {
	waiter := g.first(func(m *Member) bool { return m.sign() == timedOut && m.Pod.Role != launcherRole })
	stragglers := g.where((*Member).isStraggler)
	if waiter == nil || len(stragglers) == 0 || 2*len(stragglers) > len(g.members) {
		return nil
	}
	for _, m := range stragglers {
		if m.Pod.Node != stragglers[0].Pod.Node || !g.isKnownSilent(m) {
			return nil
		}
	}
	return stragglers[0]
}

// isKnownSilent reports whether a straggler has had the time to show an error, and has not.
func (g *Gang) isKnownSilent(m *Member) bool {
	if m.cannotBeRead() {
		// A kubelet has reported its end, so its node was not lost.
		wasSeenToEnd := m.State == Stopped && !m.Pod.FinishedAt.IsZero() && !m.Pod.TimesEstimated
		return wasSeenToEnd || !g.now.Before(g.settlesAt(m))
	}
	return m.Log.Status == Read && (m.State == Stopped || !m.Log.ReadAt.Before(g.settlesAt(m)))
}

// settlesAt is when a straggler can no longer be a victim that is only slow.
func (g *Gang) settlesAt(m *Member) time.Time {
	if m.cannotBeRead() {
		return g.lastExitSeenAt.Add(blindSettleTime)
	}
	return g.lastExitSeenAt.Add(settleTime)
}

// droppedOut reports whether a victim names a member whose log shows nothing.
func (g *Gang) droppedOut(m *Member) bool {
	return m.isStraggler() && m.Log.Status == Read && g.isNamed(m)
}

// isNamed reports whether some victim says that it lost a member.
func (g *Gang) isNamed(m *Member) bool {
	const enough = 64 // The first victims are those that lost the culprit itself.
	return slices.ContainsFunc(g.victims[:min(len(g.victims), enough)], m.isNamedBy)
}

func hasFailed(m *Member) bool { return m.State == Failed }

func (g *Gang) firstWith(wanted sign) *Member {
	return g.first(func(m *Member) bool { return m.sign() == wanted })
}

func (g *Gang) first(matches func(*Member) bool) *Member {
	if i := slices.IndexFunc(g.members, matches); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *Gang) where(matches func(*Member) bool) []*Member { return where(g.members, matches) }
