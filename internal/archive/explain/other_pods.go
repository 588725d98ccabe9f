package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxGroups is the most groups in an explanation. If there are more outcomes, the last group takes all the rest.
const maxGroups = 4

// Group counts the pods that had the same outcome.
type Group struct {
	Pods int `json:"pods"`
	// Summary says it in words, such as "63 other pods exited with code 1 within 12 s".
	Summary string `json:"summary"`
}

// podGroup is a Group that is still being counted.
type podGroup struct {
	outcome        outcomePhrase
	failed         bool
	pods           int
	lastFinishedAt time.Time
}

// groupOtherPods sums up what happened to a run's other pods after its first failure.
func groupOtherPods(run latestRun, firstFailure *FocusPod) []Group {
	groups := groupByOutcome(otherPods(run, firstFailure), firstFailure.At)
	slices.SortFunc(groups, compareGroups)

	var summaries []Group
	for _, group := range mergeExcessGroups(groups) {
		summaries = append(summaries, Group{Pods: group.pods, Summary: group.sentence(firstFailure.At)})
	}
	return summaries
}

// otherPods returns all of a run's pods but the first to fail.
func otherPods(run latestRun, firstFailure *FocusPod) []countedPod {
	others := slices.Clone(run.countedPods)
	for _, pod := range run.pods {
		if pod.UID != firstFailure.UID {
			others = append(others, countedPod{pod: pod, count: 1})
		}
	}
	return others
}

func groupByOutcome(pods []countedPod, firstFailureAt time.Time) []podGroup {
	var groups []podGroup
	for _, counted := range pods {
		pod := counted.pod
		if endedCleanlyBefore(pod, firstFailureAt) {
			continue
		}

		outcome := outcomeOf(pod)
		index := slices.IndexFunc(groups, func(group podGroup) bool { return group.outcome == outcome })
		if index < 0 {
			index = len(groups)
			groups = append(groups, podGroup{outcome: outcome, failed: pod.State == events.StateFailed})
		}

		group := &groups[index]
		group.pods += counted.count
		group.lastFinishedAt = times.Latest(group.lastFinishedAt, pod.FinishedAt)
	}
	return groups
}

// endedCleanlyBefore reports whether a pod had ended, without failing, before a moment.
func endedCleanlyBefore(pod *api.Pod, moment time.Time) bool {
	if !pod.State.Ended() || pod.State == events.StateFailed {
		return false
	}
	endedAt := cmp.Or(pod.FinishedAt, pod.DeletedAt)
	return endedAt.Before(moment)
}

// compareGroups puts failures first, then larger groups, and then goes by the alphabet.
func compareGroups(a, b podGroup) int {
	switch {
	case a.failed && !b.failed:
		return -1
	case b.failed && !a.failed:
		return 1
	}
	return cmp.Or(cmp.Compare(b.pods, a.pods), cmp.Compare(a.outcome.plural, b.outcome.plural))
}

// mergeExcessGroups merges the last groups into one, so that no more than maxGroups remain.
func mergeExcessGroups(groups []podGroup) []podGroup {
	if len(groups) <= maxGroups {
		return groups
	}
	kept, excess := groups[:maxGroups-1], groups[maxGroups-1:]
	merged := podGroup{outcome: activePhrase("fared in other ways")}
	for _, group := range excess {
		merged.pods += group.pods
	}
	return append(kept, merged)
}

// sentence describes the group, and says how soon after the first failure its last pod finished.
func (g podGroup) sentence(firstFailureAt time.Time) string {
	phrase := g.outcome.plural
	if g.pods == 1 {
		phrase = g.outcome.singular
	}
	sentence := FormatCount(g.pods, "other pod") + " " + phrase

	if firstFailureAt.IsZero() || g.lastFinishedAt.Before(firstFailureAt) {
		return sentence
	}
	delay := max(g.lastFinishedAt.Sub(firstFailureAt), time.Second)
	return sentence + " within " + FormatDuration(delay)
}

// outcomePhrase says what happened, in the words that follow "1 other pod" and "3 other pods".
type outcomePhrase struct{ singular, plural string }

// activePhrase is for an outcome that reads the same for one pod and for many, such as "succeeded".
func activePhrase(phrase string) outcomePhrase {
	return outcomePhrase{singular: phrase, plural: phrase}
}

// passivePhrase is for an outcome that needs "was" or "were", such as "evicted".
func passivePhrase(phrase string) outcomePhrase {
	return outcomePhrase{singular: "was " + phrase, plural: "were " + phrase}
}

// outcomeByCause has the causes that have a phrase of their own.
var outcomeByCause = map[events.CauseCode]outcomePhrase{
	events.CauseOOMKilled:         activePhrase("ran out of memory"),
	events.CauseStartError:        activePhrase("could not start"),
	events.CauseProbeFailed:       passivePhrase("killed after a failed probe"),
	events.CauseEvicted:           passivePhrase("evicted"),
	events.CausePreempted:         passivePhrase("preempted"),
	events.CauseNodeLost:          passivePhrase("on a node that was lost"),
	events.CauseNodeShutdown:      passivePhrase("on a node that shut down"),
	events.CauseAdmissionRejected: passivePhrase("refused by a node"),
	events.CauseDeadlineExceeded:  activePhrase("ran past a deadline"),
}

func outcomeOf(pod *api.Pod) outcomePhrase {
	switch pod.State {
	case events.StateSucceeded:
		return activePhrase("succeeded")
	case events.StateStopped:
		return passivePhrase("stopped")
	case events.StateUnknown:
		return activePhrase("vanished unseen")
	case events.StateRunning, events.StateTerminating:
		return outcomePhrase{singular: "is " + string(pod.State), plural: "are " + string(pod.State)}
	}
	if !pod.State.Ended() {
		return outcomePhrase{singular: "has not started", plural: "have not started"}
	}
	return failureOutcome(pod.Cause)
}

func failureOutcome(cause *events.Cause) outcomePhrase {
	if cause == nil {
		return activePhrase("failed")
	}
	if cause.Victim {
		return outcomePhrase{singular: "failed as a victim", plural: "failed as victims"}
	}
	if cause.Code == events.CauseExitCode && cause.Signature != "" {
		return activePhrase("failed with " + cause.Signature)
	}
	if cause.Code == events.CauseExitCode && cause.ExitCode != nil {
		return activePhrase(fmt.Sprintf("exited with code %d", *cause.ExitCode))
	}
	if outcome, ok := outcomeByCause[cause.Code]; ok {
		return outcome
	}
	return activePhrase("failed with cause " + string(cause.Code))
}
