package logscan

// This file chooses, among a log's reports, the one that explains the others.

import (
	"cmp"
	"regexp"
	"slices"
)

const (
	// provenProgress is how many lines of training progress prove that an error was outlived.
	// One can be an earlier step's, which was printed late.
	provenProgress = 2
	// fewLines is how many ordinary lines may stand between two things that belong together.
	fewLines = 3
	// linesAfterComplaint is how many a program may print between its last complaint and its end.
	linesAfterComplaint = 8
	// nearbyLines is how many may stand between a line and the error that it explains.
	nearbyLines = 15
)

// choose returns the report that says best why the container ended, or nil. Each step is
// taken only if those before it have found nothing.
func (log *parsedLog) choose() *report {
	live := slices.DeleteFunc(slices.Clone(log.reports), (*report).wasOutlived)

	if r := log.usersCause(); r != nil {
		return r
	}
	if r := firstWhere(live, func(r *report) bool { return r.is(KindFinished) }); r != nil {
		return r
	}
	if r := log.fatalCause(live); r != nil {
		return r
	}

	symptom := log.firstSymptom(live)
	if r := log.explanation(live, symptom); r != nil {
		return r
	}
	if r := log.decisiveSignal(live, symptom); r != nil {
		return r
	}
	if symptom != nil {
		return symptom
	}
	return log.lastResort(live)
}

// wasOutlived reports whether the program went on training after a report.
func (r *report) wasOutlived() bool {
	wasUncaught := len(r.exceptions) > 0 && r.first().hasRankPrefix
	return r.progressAfter >= provenProgress && !wasUncaught
}

// usersCause returns the last report that one of the user's own patterns calls a cause. The
// user knows the program, so a line near the end counts even if training went on after it.
func (log *parsedLog) usersCause() *report {
	const nearTheEnd = 50
	return lastWhere(log.reports, func(r *report) bool {
		isRecent := !r.wasOutlived() || log.ordinaryAfter(r) < nearTheEnd
		return r.is(KindCause) && r.pattern.isUsers && !r.isFallback() && isRecent
	})
}

// fatalCause returns the first fatal error that says what went wrong. If the launcher names
// the worker that failed first, that worker's error is preferred.
func (log *parsedLog) fatalCause(live []*report) *report {
	var causes []*report
	for _, r := range live {
		if r.fatal && r.is(KindCause, KindLink) && !followsLostPeer(r, live) {
			causes = append(causes, r)
		}
	}
	for len(causes) > 1 && wasHandled(causes[0], causes[1]) {
		causes = causes[1:]
	}
	if len(causes) == 0 {
		return nil
	}

	cause := causes[0]
	if named := firstWhere(causes, log.isOfFirstWorker); named != nil {
		cause = named
	}
	if !cause.isFallback() {
		return cause
	}
	return cmp.Or(knownErrorBehind(cause, live), cause)
}

// knownErrorBehind returns the error that explains an exception which the catalog does not
// know, or nil if there is none.
func knownErrorBehind(exception *report, live []*report) *report {
	// Any library can raise an error of its own wording when the hardware under it breaks.
	if !exception.isProgramsOwn() {
		if damage := firstWhere(live, isLastingCause); damage != nil {
			return damage
		}
		if known := lastWhere(live, func(r *report) bool { return leadsStraightTo(r, exception) }); known != nil {
			return known
		}
	}
	// A program that cannot reach its GPU often complains in its own words that it has none.
	if mentionsDevice.MatchString(exception.matchedLine.text) {
		return firstWhere(live, func(r *report) bool { return r.pattern.Lasting })
	}
	return nil
}

var mentionsDevice = regexp.MustCompile(`(?i)\b(?:gpus?|cuda|devices?|accelerators?)\b`)

// leadsStraightTo reports whether a known error came right before an exception that may only
// be its result, as a failed download does before an archive that cannot be read.
func leadsStraightTo(r, exception *report) bool {
	isKnownError := r.is(KindCause, KindLink, KindVague, KindVictim) && !r.isFallback() && !r.isWarning()
	isRightBefore := r.first().index < exception.first().index && r.ordinaryBefore == exception.ordinaryBefore
	return isKnownError && isRightBefore && !r.fatal && !exception.isOfAnotherProcessThan(r)
}

func (r *report) isOfAnotherProcessThan(other *report) bool {
	mine, theirs := r.first().process, other.first().process
	return mine != "" && theirs != "" && mine != theirs
}

func (log *parsedLog) isOfFirstWorker(r *report) bool {
	return log.launcher.worker != "" && r.first().worker == log.launcher.worker
}

func isLastingCause(r *report) bool { return r.is(KindCause, KindLink) && r.pattern.Lasting }

// followsLostPeer reports whether an exception of which nothing is known came after the same
// process had lost its peer. It is then an accident of cleaning up.
func followsLostPeer(r *report, live []*report) bool {
	if !r.isFallback() {
		return false
	}
	return slices.ContainsFunc(live, func(earlier *report) bool {
		sameProcess := earlier.first().process == r.first().process
		isEarlier := earlier.first().index < r.first().index
		return sameProcess && isEarlier && earlier.fatal && earlier.is(KindVictim, KindTimeout)
	})
}

// wasHandled reports whether a program printed an exception, carried on, and failed later.
func wasHandled(r, next *report) bool {
	return !r.first().hasRankPrefix && next.ordinaryBefore-r.ordinaryBefore >= fewLines
}

// firstSymptom returns the first error that does not say why it happened. A worker's own
// error is preferred to another worker's loss of it.
func (log *parsedLog) firstSymptom(live []*report) *report {
	var symptoms []*report
	for _, r := range live {
		if r.is(KindVague, KindTimeout, KindVictim) && !r.isWarning() && log.isPartOfTheEnd(r) {
			symptoms = append(symptoms, r)
		}
	}
	// A word in a line says less than any exception or known wording does.
	saysMore := func(r *report) bool { return r.fatal || !r.isFallback() }
	first := firstWhere(symptoms, saysMore)
	if first == nil {
		return nil
	}

	// An exception that repeats a line has more context to be judged by.
	if repeat := firstWhere(symptoms, func(r *report) bool { return r.repeats(first) }); repeat != nil {
		first = repeat
	}

	own := firstWhere(symptoms, func(r *report) bool {
		return r.fatal && r.is(KindVague) && r.first().process != first.first().process
	})
	if own != nil && !first.is(KindVague) {
		return own
	}
	return first
}

func (r *report) repeats(single *report) bool {
	hasSameText := func(l line) bool { return l.text == single.first().text }
	return len(single.exceptions) == 0 && len(r.exceptions) > 0 && slices.ContainsFunc(r.lines, hasSameText)
}

// isPartOfTheEnd reports whether a report may have ended the program. A single line is taken
// to have done so if little follows it, or if a launcher then reports a dead worker.
func (log *parsedLog) isPartOfTheEnd(r *report) bool {
	if r.fatal || log.ordinaryAfter(r) <= nearbyLines {
		return true
	}
	launcherFollows := slices.ContainsFunc(log.reports, func(later *report) bool {
		return later.is(KindWrapper, KindSignal) && later.first().index > r.first().index
	})
	return launcherFollows && !r.isFallback()
}

func (log *parsedLog) ordinaryAfter(r *report) int { return log.ordinary - r.ordinaryBefore }

// explanation returns a line that says more than the symptom does. symptom may be nil.
func (log *parsedLog) explanation(live []*report, symptom *report) *report {
	if damage := firstWhere(live, isLastingCause); damage != nil {
		return damage
	}
	if symptom != nil && !symptom.is(KindVictim) {
		// A broken device can hang the program, or fail it, many steps later.
		if damage := lastWhere(log.reports, isLastingCause); damage != nil {
			return damage
		}
	}

	return lastWhere(live, func(r *report) bool {
		if !r.is(KindCause, KindLink) || r.isFallback() {
			return false
		}
		if symptom == nil {
			return log.isPartOfTheEnd(r) && !r.isWarning()
		}
		isNear := symptom.ordinaryBefore-r.ordinaryBefore <= nearbyLines
		// What was retried explains the error of the last try, but not a peer's absence.
		return isNear && (!r.recovered || symptom.is(KindVague))
	})
}

// decisiveSignal returns the signal that ended a worker, unless the symptom says more. symptom may be nil.
func (log *parsedLog) decisiveSignal(live []*report, symptom *report) *report {
	signal := firstWhere(live, func(r *report) bool { return r.is(KindSignal) && log.isPartOfTheEnd(r) })
	if signal == nil || symptom == nil {
		return signal
	}
	if symptom.is(KindVague) {
		return nil
	}

	// The workers beside one that a signal has ended lose their peer. But a worker that has
	// lost its peer often crashes as it exits, too.
	worker := symptom.first().worker
	if worker != "" && log.launcher.worker != "" {
		if worker != log.launcher.worker {
			return signal
		}
		return nil
	}
	cameFirst := signal.first().index < symptom.first().index
	if cameFirst || (signal.signal == "SIGKILL" && symptom.is(KindVictim)) {
		return signal
	}
	return nil
}

// lastResort returns the best of the weak evidence: the program's last complaint, or else
// what its launcher says.
func (log *parsedLog) lastResort(live []*report) *report {
	wrapper := bestWrapper(live)
	complaint := log.lastComplaint(live, wrapper)
	if complaint == nil {
		return wrapper
	}
	if complaint.isWarning() {
		return complaint
	}

	// Of several complaints in a row, the first tends to be the reason and the last the result.
	// But if any of them mentions a device or the network, it may not be the user's fault.
	row := slices.DeleteFunc(slices.Clone(live), func(r *report) bool {
		return r.ordinaryBefore != complaint.ordinaryBefore || r.isWarning() || !r.is(KindCause, KindVague)
	})
	return cmp.Or(firstWhere(row, func(r *report) bool { return r.is(KindVague) }), firstOf(row), complaint)
}

// lastComplaint returns the last error or warning that is close enough to the program's end
// to explain it, or nil. wrapper is the launcher's report, if there is one.
func (log *parsedLog) lastComplaint(live []*report, wrapper *report) *report {
	end := log.ordinary
	if first := firstWhere(live, func(r *report) bool { return r.is(KindWrapper) }); first != nil {
		end = first.ordinaryBefore
	}

	return lastWhere(live, func(r *report) bool {
		if r.is(KindWrapper, KindSignal) {
			return false
		}
		if r.isWarning() {
			// A warning counts only if no ordinary line follows it. The catalog must also know it,
			// unless it is an exception, such as a background thread's, and no launcher reports a failure.
			isAtTheEnd := r.ordinaryBefore >= end
			isExceptionWithNoWrapper := len(r.exceptions) > 0 && wrapper == nil
			return isAtTheEnd && (!r.isFallback() || isExceptionWithNoWrapper)
		}
		// If a signal ended the process, its last complaint did not.
		wasSignaled := wrapper != nil && wrapper.signal != ""
		return !wasSignaled && r.ordinaryBefore <= end && end-r.ordinaryBefore <= linesAfterComplaint
	})
}

func firstOf(reports []*report) *report {
	if len(reports) == 0 {
		return nil
	}
	return reports[0]
}

// bestWrapper returns the wrapper that comes first in the catalog, which lists those that say more first.
func bestWrapper(live []*report) *report {
	var best *report
	for _, r := range live {
		if !r.is(KindWrapper) {
			continue
		}
		if best == nil || slices.Index(catalog(), r.pattern) < slices.Index(catalog(), best.pattern) {
			best = r
		}
	}
	return best
}

func firstWhere(reports []*report, matches func(*report) bool) *report {
	if i := slices.IndexFunc(reports, matches); i >= 0 {
		return reports[i]
	}
	return nil
}

func lastWhere(reports []*report, matches func(*report) bool) *report {
	for _, r := range slices.Backward(reports) {
		if matches(r) {
			return r
		}
	}
	return nil
}
