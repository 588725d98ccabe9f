package store

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Usage is computed from the table usage_steps, which migrations/0002_usage.sql
// describes. A step is a moment at which a pod takes something, which counts as a
// negative amount, or gives it up, which counts as a positive one. What is held at
// any moment is then the sum of all later steps. So the usage in a period is:
//
//   - for each step within it, the amount times the seconds from the period's start
//     to the step, plus
//   - for each step after it, the amount times the length of the period.
//
// For example, a pod holds 2 GPUs from 10:00 to 13:00, which makes the steps -2 and
// +2. From 09:00 to 12:00 it used -2 * 1 hour + 2 * 3 hours, or 4 GPU-hours.
//
// The table sums the steps into rows that are a second, an hour and a day wide, so
// that a long window needs few rows. All times in this file are Unix seconds.

const (
	secondsPerHour = 3600
	secondsPerDay  = 86400
	// endOfTime, the year 2200, is when a pod that has not ended gives up what it holds.
	endOfTime = 7258118400
)

// A row's grain says which of its columns are filled in. With fewer there are fewer rows to read.
const (
	// grainOwner has the namespace, user and kind, but no cause or fault.
	grainOwner = "owner"
	// grainCause has the cause and fault, but no namespace, user or kind.
	grainCause = "cause"
	// grainAll has both.
	grainAll = "all"
)

// span is the time from one second up to, but not including, another.
type span struct{ from, until int64 }

// usagePlan is how one question about usage is answered.
type usagePlan struct {
	window span
	// The window is cut into periods that are numbered from 0, which starts at
	// periodOrigin. Grouping by day makes each UTC day a period. Otherwise the whole
	// window is one.
	periodOrigin int64
	periodLength int64
	// groupColumns are the columns to group by, besides the period.
	groupColumns []string
	// condition and grain choose the rows to read.
	condition string
	grain     string
}

// planUsage takes groupBy from UsageGroups. filtersByOwner says whether the
// condition refers to the namespace, the user or the kind.
func planUsage(window span, groupBy []string, condition string, filtersByOwner bool) usagePlan {
	plan := usagePlan{
		window:       window,
		periodOrigin: window.from,
		periodLength: window.until - window.from,
		condition:    condition,
		grain:        chooseGrain(groupBy, filtersByOwner),
	}
	if slices.Contains(groupBy, "day") {
		plan.periodOrigin = roundDown(window.from, secondsPerDay)
		plan.periodLength = secondsPerDay
	}
	for _, group := range slices.Sorted(maps.Keys(usageColumns)) {
		if slices.Contains(groupBy, group) {
			plan.groupColumns = append(plan.groupColumns, usageColumns[group])
		}
	}
	return plan
}

// chooseGrain returns the coarsest grain that has the columns needed.
func chooseGrain(groupBy []string, filtersByOwner bool) string {
	groupsBy := func(group string) bool { return slices.Contains(groupBy, group) }
	needsOwner := filtersByOwner || groupsBy("namespace") || groupsBy("user") || groupsBy("kind")
	needsCause := groupsBy("cause") || groupsBy("fault")
	switch {
	case needsOwner && needsCause:
		return grainAll
	case needsOwner:
		return grainOwner
	default:
		return grainCause
	}
}

// The next four methods build one query, each from the one after it.

// selectUsageByPeriod returns SQL for the usage of each group in each period. Its
// columns are the groupColumns, period_start and the amounts.
//
// Each running sum adds its own usage to its own period. To the earlier periods n,
// back to the previous one that has steps, it adds what is held for their whole length.
func (p usagePlan) selectUsageByPeriod() string {
	lengthOfN := fmt.Sprintf("(least(%s, %d) - %s)", p.periodStart("(n + 1)"), p.window.until, p.periodStart("n"))
	usageInN := "CASE WHEN n = period THEN {amount}_used ELSE {amount}_held * " + lengthOfN + " END"
	return `
SELECT
	` + p.groups() + `,
	` + p.periodStart("n") + ` AS period_start,
	` + forEachAmount("sum("+usageInN+") AS {amount}") + `
FROM (` + p.selectRunningSums() + `) running_sums
CROSS JOIN generate_series(previous_period, least(period, ` + strconv.FormatInt(p.lastPeriod(), 10) + `)) n
GROUP BY ` + p.groups() + `, n`
}

// selectRunningSums returns SQL for what is held at the start of each period that
// has steps. That is the sum of its steps and all later ones.
func (p usagePlan) selectRunningSums() string {
	return `
SELECT
	` + p.groups() + `,
	period,
	lead(period, 1, 0) OVER latest_first AS previous_period,
	` + forEachAmount("{amount}_used") + `,
	` + forEachAmount("sum({amount}) OVER latest_first AS {amount}_held") + `
FROM (` + p.selectPeriodSums() + `) period_sums
WINDOW latest_first AS (PARTITION BY ` + p.groups() + ` ORDER BY period DESC)`
}

// selectPeriodSums returns SQL for the sum of each period's steps, and for what they
// add to that period's own usage.
func (p usagePlan) selectPeriodSums() string {
	// The cap is for the steps after the window. Their seconds are not used, and could overflow.
	secondsIntoPeriod := fmt.Sprintf("least(start, %d) - %s", p.endOfLastDay(), p.periodStart("period"))
	return `
SELECT
	` + p.groups() + `,
	period,
	` + forEachAmount("sum(sign * {amount})::float8 AS {amount}") + `,
	` + forEachAmount("sum(sign * ({amount}_time + {amount} * seconds_into_period))::float8 AS {amount}_used") + `
FROM (
	SELECT *, ` + secondsIntoPeriod + ` AS seconds_into_period
	FROM (` + p.selectSteps() + `) steps
) timed_steps
GROUP BY ` + p.groups() + `, period`
}

// selectSteps returns SQL for every step from the start of the window on, each with
// its period and a sign to multiply it by. All the steps after the window count as
// one more period.
func (p usagePlan) selectSteps() string {
	periodOfRow := fmt.Sprintf("least((start - %d) / %d, %d)", p.periodOrigin, p.periodLength, p.lastPeriod())
	lastPeriod := strconv.FormatInt(p.lastPeriod(), 10)
	periodAfterWindow := strconv.FormatInt(p.lastPeriod()+1, 10)

	// The last day is read whole, and its part after the window is subtracted. Most
	// windows end now, when that part is empty, so this is fewer rows than the day's
	// hours and seconds.
	throughLastDay := span{from: p.window.from, until: p.endOfLastDay()}
	restOfLastDay := span{from: p.window.until, until: p.endOfLastDay()}
	afterWindow := span{from: p.window.until, until: endOfTime + secondsPerDay}

	selects := slices.Concat(
		p.selectRows(throughLastDay, +1, periodOfRow),
		p.selectRows(restOfLastDay, -1, lastPeriod),
		p.selectRows(afterWindow, +1, periodAfterWindow),
	)
	return strings.Join(selects, "\nUNION ALL")
}

// selectRows returns SELECTs that together read each step in a span once. period is an SQL expression.
func (p usagePlan) selectRows(s span, sign int, period string) []string {
	var selects []string
	for _, rows := range widestRows(s) {
		grain := p.grain
		if rows.width == 1 {
			grain = grainAll // Seconds are stored in no other grain.
		}
		selects = append(selects, fmt.Sprintf(`
SELECT %d AS sign, %s::integer AS period, *
FROM taskwire.usage_steps
WHERE width = %d AND grain = '%s' AND start >= %d AND start < %d AND %s`,
			sign, period, rows.width, grain, rows.from, rows.until, p.condition))
	}
	return selects
}

// groups returns the groupColumns as an SQL list. The constant keeps the list from
// being empty when there is nothing to group by.
func (p usagePlan) groups() string {
	return strings.Join(append([]string{"''::text"}, p.groupColumns...), ", ")
}

// periodStart returns SQL for the start of the period with a number, which is also
// SQL. The first period starts with the window, even if its day starts earlier.
func (p usagePlan) periodStart(number string) string {
	return fmt.Sprintf("greatest(%d + %s * %d::bigint, %d)", p.periodOrigin, number, p.periodLength, p.window.from)
}

func (p usagePlan) lastPeriod() int64 {
	return (p.window.until - 1 - p.periodOrigin) / p.periodLength
}

func (p usagePlan) endOfLastDay() int64 { return roundUp(p.window.until, secondsPerDay) }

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

// amountColumns are the amounts in usage_steps, in the order of [usageAmounts].
var amountColumns = []string{"gpu", "cpu", "lost_gpu", "lost_cpu", "waiting"}

// forEachAmount repeats some SQL for each amount, with commas between:
// "sum({amount})" gives "sum(gpu), sum(cpu), ...".
func forEachAmount(template string) string {
	var expressions []string
	for _, column := range amountColumns {
		expressions = append(expressions, strings.ReplaceAll(template, "{amount}", column))
	}
	return strings.Join(expressions, ", ")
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
