package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const day = 24 * time.Hour

// Changes tells one state of the archive from the next.
func (s *Store) Changes(ctx context.Context) (changes api.Changes, err error) {
	err = s.readers.QueryRow(ctx, `SELECT coalesce((SELECT left(archive_id::text, 8) || '-' || revision FROM taskwire.read_position), '0')`).Scan(&changes.Revision)
	return changes, err
}

// stepFor is the shortest round length of time that cuts a window into at most 60 steps.
func stepFor(window time.Duration) time.Duration {
	const most = 60
	for _, step := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, day} {
		if window <= most*step {
			return step
		}
	}
	return (window/(most*7*day) + 1) * 7 * day
}

// Overview counts what is going on, and what failed in the window.
func (s *Store) Overview(ctx context.Context, q Query) (api.Overview, error) {
	q.Until = cmp.Or(q.Until, q.Now)
	q.Since = cmp.Or(q.Since, q.Until.Add(-day))
	step := stepFor(q.Until.Sub(q.Since))
	o := api.Overview{Since: q.Since, Until: q.Until, StepSeconds: int(step.Seconds()), Failures: []api.FailureStep{}}
	first := q.Since.Truncate(step)
	for at := first; at.Before(q.Until); at = at.Add(step) {
		o.Failures = append(o.Failures, api.FailureStep{At: at, Causes: map[events.CauseCode]int{}})
	}

	args := pgx.NamedArgs{"first": first.Unix(), "step": o.StepSeconds, "fresh": q.Now.Add(-api.FreshFor)}
	tasks := q.where(home, args) + scoped(ctx, inScope, args)
	live := `SELECT count(*) FROM taskwire.task_records WHERE ended_at = 'infinity' AND ` + tasks
	err := s.view(ctx, &o.Position, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			SELECT (`+live+` AND state = 'running'), (`+live+` AND state IN ('pending', 'suspended')), count(*)
			FROM taskwire.alert_records WHERE state = 'open' AND `+q.where(home, args)+scoped(ctx, alertVisible, args), args).Scan(&o.Running, &o.Waiting, &o.OpenAlerts)
		if err != nil {
			return err
		}
		if err := countFailures(ctx, tx, &o, tasks+" AND "+q.where(endedWithin, args), args); err != nil {
			return err
		}
		o.Clusters, err = collect(ctx, tx, pgx.RowToStructByPos[api.ClusterStatus],
			`SELECT cluster, heard_at, heard_at > @fresh FROM taskwire.feeds WHERE @cluster IN ('', cluster) ORDER BY cluster`, args)
		return err
	})
	for i := range o.Clusters {
		o.Clusters[i].HeardAt = o.Clusters[i].HeardAt.UTC()
	}
	return o, err
}

func countFailures(ctx context.Context, tx pgx.Tx, o *api.Overview, chosen string, args pgx.NamedArgs) error {
	rows, err := tx.Query(ctx, `
		SELECT (floor(date_part('epoch', ended_at))::bigint - @first::bigint) / @step::bigint, coalesce(cause_code, 'unknown'), count(*)
		FROM taskwire.task_records WHERE state = 'failed' AND `+chosen+` GROUP BY 1, 2`, args)
	if err != nil {
		return err
	}
	var step, tasks int
	var code events.CauseCode
	_, err = pgx.ForEachRow(rows, []any{&step, &code, &tasks}, func() error {
		o.Failures[step].Causes[code] += tasks
		o.Failed += tasks
		return nil
	})
	return err
}
