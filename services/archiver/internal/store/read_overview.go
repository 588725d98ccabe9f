package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// Overview counts what is running, waiting and alerting now, and what failed
// between q.Since and q.Until. By default that is the last day.
func (s *Store) Overview(ctx context.Context, q Query) (api.Overview, error) {
	q.Until = cmp.Or(q.Until, q.Now)
	q.Since = cmp.Or(q.Since, q.Until.Add(-day))

	overview := api.Overview{Since: q.Since, Until: q.Until}
	err := s.read(ctx, &overview.Position, func(tx pgx.Tx) error {
		if err := countCurrent(ctx, tx, q, &overview); err != nil {
			return err
		}
		if err := countFailures(ctx, tx, q, &overview); err != nil {
			return err
		}
		var err error
		overview.Clusters, err = clusterStatuses(ctx, tx, q)
		return err
	})
	return overview, err
}

// countCurrent fills in the numbers of running and waiting tasks, and of open alerts.
func countCurrent(ctx context.Context, tx pgx.Tx, q Query, overview *api.Overview) error {
	args := pgx.NamedArgs{}
	isLiveTask := `ended_at = 'infinity' AND ` + q.where(commonFilters, args) + andInScope(ctx, namespaceInScope, args)
	isOpenAlert := `state = 'open' AND ` + q.where(alertFilters(ctx, args), args) + andInScope(ctx, alertInScope, args)
	sql := `
SELECT
	(SELECT count(*) FROM taskwire.task_records WHERE ` + isLiveTask + ` AND state = 'running'),
	(SELECT count(*) FROM taskwire.task_records WHERE ` + isLiveTask + ` AND state IN ('pending', 'suspended')),
	(SELECT count(*) FROM taskwire.alert_records a WHERE ` + isOpenAlert + `)`
	return tx.QueryRow(ctx, sql, args).Scan(&overview.Running, &overview.Waiting, &overview.OpenAlerts)
}

// countFailures fills in the chart of failed tasks by time and cause, and their total.
func countFailures(ctx context.Context, tx pgx.Tx, q Query, overview *api.Overview) error {
	step := chartStep(q.Until.Sub(q.Since))
	start := q.Since.Truncate(step)
	overview.StepSeconds = int(step.Seconds())
	overview.Failures = []api.FailureStep{}
	for at := start; at.Before(q.Until); at = at.Add(step) {
		overview.Failures = append(overview.Failures, api.FailureStep{At: at, Causes: map[events.CauseCode]int{}})
	}

	args := pgx.NamedArgs{"start": start.Unix(), "step_seconds": overview.StepSeconds}
	sql := `
SELECT
	(floor(date_part('epoch', ended_at))::bigint - @start::bigint) / @step_seconds::bigint AS step_index,
	coalesce(cause_code, 'unknown') AS code,
	count(*)
FROM taskwire.task_records
WHERE state = 'failed' AND ` + q.where(failureFilters, args) + andInScope(ctx, namespaceInScope, args) + `
GROUP BY step_index, code`
	rows, err := tx.Query(ctx, sql, args)
	if err != nil {
		return err
	}

	var stepIndex, tasks int
	var code events.CauseCode
	_, err = pgx.ForEachRow(rows, []any{&stepIndex, &code, &tasks}, func() error {
		overview.Failures[stepIndex].Causes[code] += tasks
		overview.Failed += tasks
		return nil
	})
	return err
}

// maxChartSteps is how many steps a window is cut into at most.
const maxChartSteps = 60

// roundSteps are the lengths of step that read well on a chart's axis.
var roundSteps = []time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour,
	day,
}

// chartStep returns the shortest round step that is long enough for the window.
// Beyond a day, steps are whole weeks.
func chartStep(window time.Duration) time.Duration {
	for _, step := range roundSteps {
		if window <= maxChartSteps*step {
			return step
		}
	}
	const week = 7 * day
	weeks := window/(maxChartSteps*week) + 1
	return weeks * week
}

// selectClusterStatuses has the columns of an [api.ClusterStatus].
const selectClusterStatuses = `
SELECT cluster, heard_at, heard_at > @fresh_since
FROM taskwire.feeds
WHERE @cluster IN ('', cluster) -- An empty filter matches every cluster.
ORDER BY cluster`

// clusterStatuses says when each cluster's watcher was last heard.
func clusterStatuses(ctx context.Context, tx pgx.Tx, q Query) ([]api.ClusterStatus, error) {
	args := pgx.NamedArgs{
		"cluster":     q.Filters["cluster"],
		"fresh_since": q.Now.Add(-api.FreshFor),
	}
	statuses, err := queryRows(ctx, tx, selectClusterStatuses, args, pgx.RowToStructByPos[api.ClusterStatus])
	for i := range statuses {
		statuses[i].HeardAt = statuses[i].HeardAt.UTC()
	}
	return statuses, err
}
