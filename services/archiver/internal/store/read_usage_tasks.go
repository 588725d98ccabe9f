package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A month can have hundreds of thousands of tasks, and a page shows a hundred. The table
// task_usage gives a ceiling for each: no more of its usage can be in the window. So the
// steps are summed for the tasks with the highest ceilings first. Once the last row of the
// page is above the ceilings of all other tasks, none of those can belong on it.

// candidateGrowth is how many times more tasks are summed than the page reaches down to,
// and how many times more again whenever that was too few.
const candidateGrowth = 4

// maxTasksInWholeReport bounds the memory for a report that has no pages.
const maxTasksInWholeReport = 100_000

// readTaskPage returns the page of a report that is grouped by task.
func (r usageReader) readTaskPage(ctx context.Context, g grouping) ([]*usageGroup, error) {
	reach := r.offset + r.limit + 1
	count := int64(reach) * candidateGrowth
	if r.limit == 0 {
		count = maxTasksInWholeReport
	}
	for ; ; count *= candidateGrowth {
		candidates, ceilingOfOthers, err := r.readCandidates(ctx, count)
		if err != nil {
			return nil, err
		}
		if r.limit == 0 && ceilingOfOthers != nil {
			return nil, errReportTooLarge
		}
		// The empty id has the usage whose task is not known.
		r.args["task_ids"] = append(candidates, "")
		groups, err := r.sumSteps(ctx, g, r.selectTaskSteps(g))
		if err != nil {
			return nil, err
		}

		ranked := groups.ranked()
		summedAll := ceilingOfOthers == nil
		if summedAll || (len(ranked) >= reach && ranked[reach-1].sum().compareSize(*ceilingOfOthers) > 0) {
			page := r.pageOf(ranked)
			return page, r.describeTasks(ctx, g, page)
		}
	}
}

// readCandidates returns the ids of the count tasks with the highest ceilings. It also returns
// the highest ceiling of all other tasks, or nil if there are none.
//
// The ceiling of a task that has ended is its whole usage, which has an index. That of a live
// task is what it would use if all its pods were there from its start until the window's end.
func (r usageReader) readCandidates(ctx context.Context, count int64) ([]string, *usageAmounts, error) {
	const secondsInWindow = `greatest(@until::bigint - greatest(@from::bigint, started_at), 0)::float8`
	// The steps are filtered again, so it does no harm to take a task of which only a part matches.
	mayMatch := `created_at < @until::bigint AND (has_several_owners OR (` + r.ownerCondition + `))` +
		r.andInNamespaces(ctx)
	r.args["count"] = count + 1
	sql := `
SELECT task_id, gpu * ` + secondsInWindow + `, cpu * ` + secondsInWindow + `
FROM taskwire.task_usage
WHERE is_live AND ` + mayMatch + `
UNION ALL
(
	SELECT task_id, gpu_time::float8, cpu_time::float8
	FROM taskwire.task_usage t
	WHERE NOT is_live AND ended_at >= @from::bigint AND ` + mayMatch + `
	ORDER BY t.gpu_time DESC, t.cpu_time DESC
	LIMIT @count::bigint
)
ORDER BY 2 DESC, 3 DESC
LIMIT @count::bigint`

	var ceiling usageAmounts // It ends up as that of the last row.
	ids, err := queryRows(ctx, r.tx, sql, r.args, func(row pgx.CollectableRow) (id string, err error) {
		err = row.Scan(&id, &ceiling.gpu, &ceiling.cpu)
		return id, err
	})
	if err != nil || int64(len(ids)) <= count {
		return ids, nil, err
	}
	return ids[:count], &ceiling, nil
}

// andInNamespaces is the part of the condition that is about namespaces. It stands apart for an index to use.
func (r usageReader) andInNamespaces(ctx context.Context) string {
	return ` AND (@namespace = '' OR namespace = @namespace)` + andInScope(ctx, namespaceInScope, r.args)
}

// selectTaskSteps is like [planUsage], for the tasks in the argument @task_ids. Their older steps
// are in whole days, but there the window's edges are at midnight too.
func (r usageReader) selectTaskSteps(g grouping) string {
	period := fmt.Sprintf("CASE WHEN start < @until::bigint THEN %s ELSE %d END", g.periodOf("start"), len(g.periods))
	const isOfTasks = `task_id = ANY(@task_ids::text[]) AND start >= @from::bigint`
	return `
SELECT 1 AS sign, ` + period + ` AS period, *
FROM (
	SELECT * FROM taskwire.usage_seconds WHERE ` + isOfTasks + `
	UNION ALL
	SELECT * FROM taskwire.usage_days WHERE grain = 'task' AND ` + isOfTasks + `
	OFFSET 0
) steps_of_tasks
WHERE ` + r.condition
}

// selectTaskFacts returns the name of each task in @task_ids, and the time for which it has run.
// The name is of the same namespace as the usage, and so is in the same scope.
const selectTaskFacts = `
SELECT task_id, u.namespace, coalesce(t.name, ''),
	coalesce(u.started_at, u.created_at),
	CASE WHEN is_live THEN @until::bigint ELSE coalesce(u.ended_at, 0) END
FROM taskwire.task_usage u
LEFT JOIN LATERAL (
	SELECT name FROM taskwire.task_records WHERE id = u.task_id AND namespace = u.namespace OFFSET 0
) t ON true
WHERE task_id = ANY(@task_ids::text[])`

// describeTasks gives each group of a page its task's name and wait, and cuts its period to the task's life.
func (r usageReader) describeTasks(ctx context.Context, g grouping, page []*usageGroup) error {
	groups := usageGroups{}
	groupsOfTask := map[groupKey][]*usageGroup{}
	ids := []string{}
	for _, group := range page {
		groups[group.key] = group
		task := groupKey{taskID: group.key.taskID, namespace: group.key.namespace}
		groupsOfTask[task] = append(groupsOfTask[task], group)
		ids = append(ids, task.taskID)
	}
	r.args["task_ids"] = ids

	rows, err := r.tx.Query(ctx, selectTaskFacts, r.args)
	if err != nil {
		return err
	}
	var task groupKey
	var name string
	var life span
	_, err = pgx.ForEachRow(rows, []any{&task.taskID, &task.namespace, &name, &life.from, &life.until}, func() error {
		for _, group := range groupsOfTask[task] {
			group.taskName = name
			group.period = group.period.within(life)
		}
		return nil
	})
	if err != nil {
		return err
	}
	_, err = r.readWaits(ctx, g, groups, "task_id = ANY(@task_ids::text[])")
	return err
}
