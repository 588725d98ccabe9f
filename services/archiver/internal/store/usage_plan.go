package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These are in the Unix seconds of the table usage_steps, whose migration says how it works.
const (
	hourWide  = 3600
	dayWide   = 86400
	endOfTime = 7258118400
)

func floorTo(t, width int64) int64 { return t - (t%width+width)%width }
func ceilTo(t, width int64) int64  { return floorTo(t+width-1, width) }

// stretch is the rows of one width that start between two times.
type stretch struct{ width, from, until int64 }

// cover gives the fewest rows that hold every step between two times.
func cover(from, until int64) []stretch {
	for _, width := range []int64{dayWide, hourWide, 1} {
		if first, last := ceilTo(from, width), floorTo(until, width); first < last {
			return slices.Concat(cover(from, first), []stretch{{width, first, last}}, cover(last, until))
		}
	}
	return nil
}

// usagePlan is how one question about usage is answered.
type usagePlan struct {
	// The window is from since to until. It is cut into parts of a length, counted from origin.
	since, until, origin, length int64
	// keys are the columns to group by, and chosen is the condition on rows.
	keys          []string
	chosen, grain string
}

func planUsage(since, until int64, by []string, chosen string, byOwner bool) usagePlan {
	p := usagePlan{since: since, until: until, origin: since, length: until - since, chosen: chosen, grain: "owner"}
	if slices.Contains(by, "day") {
		p.origin, p.length = floorTo(since, dayWide), dayWide
	}
	byCause := false
	for _, group := range slices.Sorted(maps.Keys(usageColumns)) {
		if slices.Contains(by, group) {
			p.keys = append(p.keys, usageColumns[group])
			byOwner = byOwner || group == "namespace" || group == "user" || group == "kind"
			byCause = byCause || group == "cause" || group == "fault"
		}
	}
	switch {
	case !byOwner:
		p.grain = "cause"
	case byCause:
		p.grain = "all"
	}
	return p
}

// steps is the SQL of every step from the window's start on, each with its part of
// the window. The steps after the window are one part more.
func (p usagePlan) steps(last int64) string {
	var reads []string
	read := func(from, until int64, sign int, part any) {
		for _, s := range cover(from, until) {
			grain := p.grain
			if s.width == 1 {
				grain = "all"
			}
			reads = append(reads, fmt.Sprintf(`SELECT %d AS sign, %v::integer AS part, * FROM taskwire.usage_steps
				WHERE width = %d AND grain = '%s' AND start >= %d AND start < %d AND %s`, sign, part, s.width, grain, s.from, s.until, p.chosen))
		}
	}
	// Most windows end now, so the last day less its rest is fewer rows than its hours.
	midnight := ceilTo(p.until, dayWide)
	read(p.since, midnight, 1, fmt.Sprintf("least((start - %d) / %d, %d)", p.origin, p.length, last))
	read(p.until, midnight, -1, last)
	read(p.until, endOfTime+dayWide, 1, last+1)
	return strings.Join(reads, " UNION ALL ")
}

// eachAmount repeats some SQL for each amount, with its name in the place of %.
func eachAmount(sql string) string {
	var all []string
	for _, amount := range []string{"gpu", "cpu", "lost_gpu", "lost_cpu", "waiting"} { // In the order of amounts.
		all = append(all, strings.ReplaceAll(sql, "%", amount))
	}
	return strings.Join(all, ", ")
}

// parts is the SQL of the usage of each group in each part of the window. A step
// counts in its own part for as long as that had lasted, and in every earlier one in full.
func (p usagePlan) parts() string {
	last := (p.until - 1 - p.origin) / p.length
	keys := strings.Join(append([]string{"''::text"}, p.keys...), ", ")
	begins := func(part string) string {
		return fmt.Sprintf("greatest(%d + %s * %d::bigint, %d)", p.origin, part, p.length, p.since)
	}
	lasted := fmt.Sprintf("least(start, %d) - %s", ceilTo(p.until, dayWide), begins("part"))
	lasts := fmt.Sprintf("(least(%s, %d) - %s)", begins("(n + 1)"), p.until, begins("n"))
	return `
		SELECT ` + keys + `, ` + begins("n") + ` AS began, ` + eachAmount("sum(CASE WHEN n = part THEN %_time ELSE % * "+lasts+" END) AS %") + `
		FROM (
			SELECT ` + keys + `, part, lead(part, 1, 0) OVER later AS previous, ` + eachAmount("%_time, sum(%) OVER later AS %") + `
			FROM (
				SELECT ` + keys + `, part, ` + eachAmount("sum(sign * %)::float8 AS %, sum(sign * (%_time + % * lasted))::float8 AS %_time") + `
				FROM (SELECT *, ` + lasted + ` AS lasted FROM (` + p.steps(last) + `) steps) steps GROUP BY ` + keys + `, part
			) sums WINDOW later AS (PARTITION BY ` + keys + ` ORDER BY part DESC)
		) held, generate_series(previous, least(part, ` + fmt.Sprint(last) + `)) n GROUP BY ` + keys + `, n`
}
