package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// selectCapacity sums the nodes that were there for the same part of the window. Its one
// filter is the cluster.
const selectCapacity = `
SELECT cluster, model, taskwire.seconds(present_from), taskwire.seconds(present_until), gpu, cpu
FROM (
	SELECT cluster, model,
		greatest(created_at, to_timestamp(@from::bigint)) AS present_from,
		least(deleted_at, to_timestamp(@until::bigint)) AS present_until,
		sum(gpu::float8) AS gpu,
		sum(cpu::float8) AS cpu
	FROM taskwire.node_capacities
	WHERE created_at < to_timestamp(@until::bigint)
		AND coalesce(deleted_at, 'infinity') > to_timestamp(@from::bigint)
		AND (@cluster = '' OR cluster = @cluster)
	GROUP BY cluster, model, present_from, present_until
) alike`

// addCapacity gives the total what the nodes offered, and the groups too if nodes can be
// grouped in their way. It gives none if no node is on record.
func (r usageReader) addCapacity(ctx context.Context, g grouping, groups usageGroups, total *usageGroup) error {
	rows, err := r.tx.Query(ctx, selectCapacity, r.args)
	if err != nil {
		return err
	}
	groupsHaveCapacity := len(g.labels) == 0 && !g.has("namespace", "user", "kind", "cause", "fault", "task")

	var cluster, model string
	var life span
	var offered usageAmounts
	targets := []any{&cluster, &model, &life.from, &life.until, &offered.gpu, &offered.cpu}
	_, err = pgx.ForEachRow(rows, targets, func() error {
		total.addCapacity(offered, life)
		if !groupsHaveCapacity {
			return nil
		}

		var key groupKey
		if g.has("cluster") {
			key.cluster = cluster
		}
		if g.has("model") {
			key.model = model
		}
		for i, period := range g.periods {
			key.period = i
			present := life.within(period)
			// A model that nobody requested gets a row all the same, to show that it stood idle.
			hasRow := groups[key] != nil || (g.has("model") && offered.gpu > 0)
			if hasRow && present.length() > 0 {
				groups.get(key, g).addCapacity(offered, present)
			}
		}
		return nil
	})
	return err
}

func (group *usageGroup) addCapacity(offered usageAmounts, present span) {
	if group.capacity == nil {
		group.capacity = &usageAmounts{}
	}
	*group.capacity = group.capacity.plus(offered, float64(present.length()))
}
