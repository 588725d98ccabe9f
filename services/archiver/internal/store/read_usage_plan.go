package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The table usage_steps sums the steps into rows that are a second, an hour and a day
// wide, so that a long window needs few rows. This file chooses the fewest for a report.

const (
	secondsPerHour = 3600
	secondsPerDay  = 86400
	// endOfTime, the year 2200, is when a pod that has not ended gives up what it holds.
	endOfTime = 7258118400
)

// A row's grain says which of its columns are filled in. With fewer there are fewer rows to
// read. Every grain has the cluster and the model.
const (
	// grainOwner has the namespace, user and kind.
	grainOwner = "owner"
	// grainLabels has those and the labels.
	grainLabels = "labels"
	// grainCause has the cause and fault.
	grainCause = "cause"
	// grainAll has all of these.
	grainAll = "all"
)

// span is the time from one second up to, but not including, another.
type span struct{ from, until int64 }

func (s span) length() int64 { return s.until - s.from }

// within returns the part of s that is inside another span. Its length is 0 if there is none.
func (s span) within(other span) span {
	from := max(s.from, other.from)
	return span{from: from, until: max(from, min(s.until, other.until))}
}

// planUsage returns SQL for every step from the start of the window on, each with the index
// of its period and a sign to multiply it by. All the steps after the window count as one
// more period.
func planUsage(r usageReader, g grouping) string {
	// The last day is read whole, and its part after the window is subtracted. Most
	// windows end now, when that part is empty, so this is fewer rows than the day's
	// hours and seconds.
	endOfLastDay := roundUp(r.window.until, secondsPerDay)
	throughLastDay := span{from: r.window.from, until: endOfLastDay}
	restOfLastDay := span{from: r.window.until, until: endOfLastDay}
	afterWindow := span{from: r.window.until, until: endOfTime + secondsPerDay}

	plan := usagePlan{grain: chooseGrain(g, r.filtersByOwner), condition: r.condition}
	// After the window only the sum of a row's steps matters. Most pods come and go within a row, which leaves none.
	laterPlan := plan
	laterPlan.condition += " AND (" + forEachAmount("{amount}") + ") <> (0, 0, 0, 0, 0)"

	selects := slices.Concat(
		plan.selectRows(throughLastDay, +1, g.periodOf("start")),
		plan.selectRows(restOfLastDay, -1, g.periodOf("start")),
		laterPlan.selectRows(afterWindow, +1, strconv.Itoa(len(g.periods))),
	)
	return strings.Join(selects, "\nUNION ALL")
}

// usagePlan says which rows to read.
type usagePlan struct{ grain, condition string }

// chooseGrain returns the coarsest grain that has the columns needed.
func chooseGrain(g grouping, filtersByOwner bool) string {
	needsLabels := len(g.labels) > 0
	needsOwner := filtersByOwner || g.has("namespace", "user", "kind")
	needsCause := g.has("cause", "fault")
	switch {
	case needsCause && (needsOwner || needsLabels):
		return grainAll
	case needsLabels:
		return grainLabels
	case needsOwner:
		return grainOwner
	default:
		return grainCause
	}
}

// selectRows returns SELECTs that together read each step in a span once. period is an SQL expression.
func (p usagePlan) selectRows(s span, sign int, period string) []string {
	var selects []string
	for _, rows := range widestRows(s) {
		selects = append(selects, fmt.Sprintf(`
SELECT %d AS sign, %s AS period, *
FROM taskwire.usage_steps
WHERE width = %d AND grain = '%s' AND start >= %d AND start < %d AND %s`,
			sign, period, rows.width, p.grainAt(rows.width), rows.from, rows.until, p.condition))
	}
	return selects
}

// grainAt returns the plan's grain if rows of that width are stored in it, and otherwise grainAll.
func (p usagePlan) grainAt(width int64) string {
	isStored := width == secondsPerDay || (width == secondsPerHour && p.grain != grainLabels)
	if isStored {
		return p.grain
	}
	return grainAll
}

// rowRange is the rows of one width that start within a span.
type rowRange struct {
	span
	width int64
}

// widestRows covers a span with as few rows as it can: whole days in the middle,
// whole hours on both sides of those, and seconds at the ends.
func widestRows(s span) []rowRange {
	for _, width := range []int64{secondsPerDay, secondsPerHour, 1} {
		middle := span{from: roundUp(s.from, width), until: roundDown(s.until, width)}
		if middle.from < middle.until {
			return slices.Concat(
				widestRows(span{from: s.from, until: middle.from}),
				[]rowRange{{span: middle, width: width}},
				widestRows(span{from: middle.until, until: s.until}),
			)
		}
	}
	return nil
}

// roundDown returns the last multiple of unit that is not after t.
func roundDown(t, unit int64) int64 {
	remainder := t % unit
	if remainder < 0 { // The time is before 1970.
		remainder += unit
	}
	return t - remainder
}

// roundUp returns the first multiple of unit that is not before t.
func roundUp(t, unit int64) int64 { return roundDown(t+unit-1, unit) }
