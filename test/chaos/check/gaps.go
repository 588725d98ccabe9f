package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// apiServerHistory is how long the API server keeps changes if it is neither restarted nor compacted.
const apiServerHistory = 75 * time.Second

// acceptedGaps holds, for each resource, the periods in which events may be lost.
type acceptedGaps map[string][]Span

// acceptGaps returns the reported gaps in which the API server's history was really gone. It ignores any other gap.
// Otherwise a watcher could pass every run by reporting a gap for whatever it lost.
func (r *Report) acceptGaps(e Evidence) acceptedGaps {
	accepted := acceptedGaps{}
	for _, m := range e.Stream {
		gap := reportedGap(m)
		if gap == nil {
			continue
		}
		// An event's times are truncated to milliseconds, so the gap may have ended slightly later.
		span := Span{gap.From, gap.To.Add(time.Millisecond)}
		historyExpired := gap.To.Sub(gap.From) >= apiServerHistory
		historyDestroyed := slices.ContainsFunc(e.HistoryLost, span.Overlaps)
		if !historyExpired && !historyDestroyed {
			continue
		}

		r.Gaps++
		if !e.AllowNoLoss {
			// The event names the API group too, as in "jobs.batch". The ledger does not.
			resource, _, _ := strings.Cut(gap.Resource, ".")
			accepted[resource] = append(accepted[resource], span)
		}
	}
	return accepted
}

// reportedGap returns the gap that a message reports, or nil.
func reportedGap(m Message) *Gap {
	if !m.HasType("taskwire.watcher.gap") || m.Event.Data.Watcher == nil {
		return nil
	}
	return m.Event.Data.Watcher.Gap
}

// cover reports whether a write was made during a gap in its own resource.
func (g acceptedGaps) cover(w Write) bool { return slices.ContainsFunc(g[w.Resource], w.Overlaps) }

// describeNearMiss returns a remark for a lost write that came shortly before a gap, or "" for any other. The remark
// helps to tell a gap that was reported too short from a loss that has nothing to do with a gap.
func (g acceptedGaps) describeNearMiss(w Write) string {
	for _, gap := range g[w.Resource] {
		untilGap := gap.From.Sub(w.To)
		if untilGap > 0 && untilGap < apiServerHistory {
			return fmt.Sprintf(", %s before a gap begins", untilGap.Round(time.Millisecond))
		}
	}
	return ""
}
