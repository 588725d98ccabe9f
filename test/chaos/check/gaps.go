package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// history is how long the API server keeps changes when it is left alone.
const history = 75 * time.Second

// gaps holds, by resource, the spans in which a loss is excused.
type gaps map[string][]Span

// trueGaps returns the reported gaps for which history was really gone. Any
// other excuses nothing, or a watcher could report its way out of every loss.
func (v *Verdict) trueGaps(e Evidence) gaps {
	found := gaps{}
	for _, m := range e.Stream {
		if m.Event == nil || m.Event.Type != "taskwire.watcher.gap" || m.Event.Data.Watcher == nil || m.Event.Data.Watcher.Gap == nil {
			continue
		}
		gap := m.Event.Data.Watcher.Gap
		span := Span{gap.From, gap.To.Add(time.Millisecond)} // Its times are cut to milliseconds.
		if gap.To.Sub(gap.From) < history && !slices.ContainsFunc(e.HistoryLost, span.Overlaps) {
			continue
		}
		v.Gaps++
		if !e.NoExcuses {
			resource, _, _ := strings.Cut(gap.Resource, ".") // As in "jobs.batch".
			found[resource] = append(found[resource], span)
		}
	}
	return found
}

func (g gaps) cover(w Write) bool { return slices.ContainsFunc(g[w.Resource], w.Overlaps) }

// nearMiss tells a gap that was reported too short from a loss far from any.
func (g gaps) nearMiss(w Write) string {
	for _, span := range g[w.Resource] {
		if early := span.From.Sub(w.To); early > 0 && early < history {
			return fmt.Sprintf(", %s before a gap begins", early.Round(time.Millisecond))
		}
	}
	return ""
}
