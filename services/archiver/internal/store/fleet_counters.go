package store

// This file hands each failure and each interruption to one archiver, for its counters.
// Triggers note them in the table uncounted.

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/pkg/events"
)

// Clusters returns the names of the clusters whose watchers have been heard.
func (s *Store) Clusters(ctx context.Context) ([]string, error) {
	rows, err := s.pool.Query(ctx, `SELECT cluster FROM taskwire.feeds`)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// CauseCount is how many of a cluster's tasks failed, or were interrupted, by one cause.
type CauseCount struct {
	Cluster     string
	Interrupted bool
	Cause       events.CauseCode
	Fault       events.Fault
	Count       int
}

// takeUncounted drops what happened over an hour ago, such as the old failures that a first
// list finds. They would show as a burst that never happened.
const takeUncounted = `
WITH taken AS (
	DELETE FROM taskwire.uncounted
	WHERE ctid = ANY(ARRAY(
		SELECT u.ctid
		FROM taskwire.uncounted u
		WHERE noted_at <= now() - make_interval(secs => $2)
			AND (SELECT cluster FROM taskwire.task_records WHERE id = u.task_id) = ANY($1::text[])
		ORDER BY noted_at DESC
		LIMIT 5000
		FOR UPDATE OF u SKIP LOCKED
	))
	RETURNING task_id, attempt, number
)
SELECT cluster, interrupted, code, fault, count(*)
FROM taken
CROSS JOIN LATERAL (
	SELECT t.cluster, false AS interrupted, f.code, f.fault, greatest(f.failed_at, t.finished_at) AS at
	FROM taskwire.failed_attempts f
	JOIN taskwire.task_records t ON t.id = f.task_id
	WHERE f.task_id = taken.task_id AND f.attempt = taken.attempt
	UNION ALL
	SELECT cluster, true, cause_code, cause_fault, interrupted_at
	FROM taskwire.interruption_records
	WHERE task_id = taken.task_id AND number = taken.number
	OFFSET 0
) found
WHERE at > now() - interval '1 hour'
GROUP BY 1, 2, 3, 4`

// TakeUncounted returns some clusters' failures and interruptions that no earlier call, by any
// archiver, has returned. It leaves those that have been on record for less than minAge.
func (s *Store) TakeUncounted(ctx context.Context, clusters []string, minAge time.Duration) ([]CauseCount, error) {
	var counts []CauseCount
	err := transact(ctx, s.pool, beginWrite, func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, takeUncounted, clusters, minAge.Seconds())
		if err != nil {
			return err
		}
		counts, err = pgx.CollectRows(rows, pgx.RowToStructByPos[CauseCount])
		return err
	})
	return counts, err
}
