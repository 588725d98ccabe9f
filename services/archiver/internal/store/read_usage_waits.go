package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A task's wait is the time from its creation until its first pod was scheduled. It belongs
// to the period in which it ended. Percentiles cannot be rolled up, so each wait is read.

const (
	// taskUsageShards is the number of values that task_usage.shard has.
	taskUsageShards = 64
	// A report reads about this many waits for each of its groups, and maxWaits at most. If more
	// tasks started, it takes a sample.
	waitsPerGroup = 5000
	maxWaits      = 40_000
)

const startedInWindow = `started_at >= @from::bigint AND started_at < @until::bigint`

// inFirstShards returns a condition that is true of count in taskUsageShards of all tasks.
func inFirstShards(count int) string {
	shards := "0"
	for shard := 1; shard < count; shard++ {
		shards += fmt.Sprint(", ", shard)
	}
	return "shard IN (" + shards + ")"
}

// addWaits gives the groups and the total their waits. It reports whether those are a sample.
func (r usageReader) addWaits(
	ctx context.Context, g grouping, groups usageGroups, total *usageGroup,
) (isSample bool, err error) {
	countFirstShard := `
SELECT count(*)
FROM taskwire.task_usage
WHERE shard = 0 AND ` + startedInWindow + ` AND ` + r.condition
	var tasksPerShard int
	if err := r.tx.QueryRow(ctx, countFirstShard, r.args).Scan(&tasksPerShard); err != nil {
		return false, err
	}

	wanted := min(waitsPerGroup*max(len(groups), 1), maxWaits)
	shards := min(wanted/max(tasksPerShard, 1), taskUsageShards)
	total.waits, err = r.readWaits(ctx, g, groups, inFirstShards(shards))
	return shards < taskUsageShards, err
}

// readWaits reads the waits of the tasks that meet a condition. It gives each to its group, if
// that is among the groups, and returns them all. A wait has no cause, so no group of one gets any.
func (r usageReader) readWaits(ctx context.Context, g grouping, groups usageGroups, tasks string) ([]int64, error) {
	if g.has("cause", "fault") {
		g = grouping{periods: []span{g.window()}}
		groups = nil
	}
	var key groupKey
	var waits string
	var all []int64
	columns, keyTargets := g.columns(&key, r.args)
	// The waits come as one text, because pgx takes 20 ms to decode an array of a month's.
	rows, err := r.tx.Query(ctx, `
SELECT `+columns+g.periodOf("started_at")+` AS period, string_agg((started_at - created_at)::text, ' ')
FROM taskwire.task_usage
WHERE `+tasks+` AND `+startedInWindow+` AND `+r.condition+`
GROUP BY `+columns+`period`, r.args)
	if err != nil {
		return nil, err
	}

	_, err = pgx.ForEachRow(rows, slices.Concat(keyTargets, []any{&key.period, &waits}), func() error {
		first := len(all)
		for text := range strings.FieldsSeq(waits) {
			seconds, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return err
			}
			all = append(all, seconds)
		}
		if group := groups[key]; group != nil {
			group.waits = slices.Clone(all[first:])
		}
		return nil
	})
	return all, err
}

// percentile returns the value below which a fraction of the sorted values lie. Between two
// values it interpolates, as a spreadsheet's PERCENTILE does.
func percentile(sorted []int64, fraction float64) float64 {
	position := fraction * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return float64(sorted[below]) + (position-float64(below))*float64(sorted[above]-sorted[below])
}
