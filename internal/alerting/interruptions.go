package alerting

// This file remembers each task's latest interruptions, so that a rule can count them. The
// history is kept apart from the task's problem, which usually ends between two of them.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// interruptionWindow is how far before an interruption the others count as recent.
	interruptionWindow = time.Hour
	// historyExpiry is longer than the window, because an interruption is announced only
	// once the work runs again, which can be long after it happened.
	historyExpiry = 2 * interruptionWindow
	// maxHistoryLength bounds a history, and so also the count that rules see.
	maxHistoryLength = 50
)

// history is a task's latest interruptions. A record of one with no Interruptions removes it.
type history struct {
	// Key is the key of the task's problem.
	Key string `json:"key"`
	// Interruptions are in the order in which they were announced.
	Interruptions []pastInterruption `json:"interruptions,omitempty"`
	// RecentSince is the time from which they count as recent.
	RecentSince time.Time `json:"since,omitzero"`
	ExpireAt    time.Time `json:"expires,omitzero"`
}

// pastInterruption is as much of an interruption as is needed to count it, and to notice
// that it has been corrected.
type pastInterruption struct {
	Number    int              `json:"number"`
	At        time.Time        `json:"at"`
	Code      events.CauseCode `json:"code"`
	Signature string           `json:"signature,omitempty"`
	Node      string           `json:"node,omitempty"`
}

// noteInterruption adds the interruption that an event announces to its task's history, or
// corrects one that is there already. It reports whether a later event has corrected one.
func (c *Core) noteInterruption(e *events.Event) (corrected bool) {
	interruption := e.Data.Interruption
	if interruption == nil || interruption.Cause == nil || e.Data.Task == nil || e.Data.Initial {
		return false
	}
	latest := pastInterruption{
		Number:    interruption.Number,
		At:        interruption.At.UTC(),
		Code:      interruption.Cause.Code,
		Signature: interruption.Cause.Signature,
		Node:      interruption.Cause.Node,
	}
	h := history{Key: taskProblemKey(e)}
	if known := c.histories[h.Key]; known != nil {
		h = *known
	}

	// The slice is shared with the stored history, which must not change.
	index := slices.IndexFunc(h.Interruptions, func(past pastInterruption) bool { return past.Number == latest.Number })
	switch {
	case index < 0 && e.Type == events.TaskInterrupted:
		excess := max(len(h.Interruptions)+1-maxHistoryLength, 0)
		h.Interruptions = append(slices.Clone(h.Interruptions[excess:]), latest)
		h.ExpireAt = c.now.Add(historyExpiry)
	case index >= 0 && h.Interruptions[index] != latest:
		h.Interruptions = slices.Clone(h.Interruptions)
		h.Interruptions[index] = latest
	default:
		return false
	}

	h.RecentSince = c.recentSince(&h, latest.At)
	c.write(storedState{History: &h})
	return e.Type != events.TaskInterrupted
}

// recentSince returns the start of the window that ends with a task's latest interruption.
// While the task counts as often interrupted, the start stays where it was. The count then
// only grows, so that every further interruption keeps the alert open.
func (c *Core) recentSince(h *history, latestAt time.Time) time.Time {
	since := latestAt.Add(-interruptionWindow)
	if c.tallies[h.Key].interruptedOften > 0 {
		return times.Earliest(since, h.RecentSince)
	}
	return since
}

// addCorrectedFindings runs the rules that are on task.interrupted again, for a later event
// that has corrected the interruption.
func (c *Core) addCorrectedFindings(changed drafts, e *events.Event) {
	announcement := *e
	announcement.Type = events.TaskInterrupted

	for _, finding := range c.cfg.Rules.Match(c.ruleInput(&announcement)) {
		rule := finding.Rule
		if rule.Until != rules.Expired || !rule.FindsInterruption(&announcement) {
			continue
		}
		if p := c.problemFor(changed, finding, &announcement); p != nil {
			c.addSymptom(p, expiringObjectKey(objectKey(e), rule, e), finding, &announcement)
		}
	}
}

// recentInterruptions sums up the history of an event's task for the rules. It returns nil
// unless the event is task.interrupted.
func (c *Core) recentInterruptions(e *events.Event) *rules.RecentInterruptions {
	if e.Type != events.TaskInterrupted || e.Data.Task == nil {
		return nil
	}
	h := c.histories[taskProblemKey(e)]
	if h == nil {
		return nil
	}

	var recent rules.RecentInterruptions
	var first, last time.Time
	countByName := map[string]int{}
	for _, past := range h.Interruptions {
		if past.At.Before(h.RecentSince) {
			continue
		}
		recent.Count++
		countByName[vocabulary.CauseName(past.Code, past.Signature)]++
		first = times.Earliest(first, past.At)
		last = times.Latest(last, past.At)

		if recent.Count == 1 {
			recent.Node = past.Node
		} else if past.Node != recent.Node {
			recent.Node = ""
		}
	}

	recent.Minutes = max(int(last.Sub(first).Round(time.Minute).Minutes()), 1)
	recent.Causes = listCauses(countByName)
	return &recent
}

// listCauses gives a list such as "oom_killed (2), node_lost", with the commonest first.
func listCauses(countByName map[string]int) string {
	names := slices.SortedFunc(maps.Keys(countByName), func(a, b string) int {
		return cmp.Or(cmp.Compare(countByName[b], countByName[a]), cmp.Compare(a, b))
	})

	var items []string
	for _, name := range names {
		item := name
		if count := countByName[name]; count > 1 {
			item += fmt.Sprintf(" (%d)", count)
		}
		items = append(items, item)
	}
	return strings.Join(items, ", ")
}
