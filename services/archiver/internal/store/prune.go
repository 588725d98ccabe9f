package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Cutoffs are the times before which things go. A record must have been deleted
// from its cluster, and last been written, before its cutoff.
type Cutoffs struct {
	// Events is for routine events, Pods for pods, alerts, nodes and the other
	// events, and Tasks for tasks, their last lines and usage.
	Events, Pods, Tasks time.Time
}

const (
	// pruneBatch keeps each transaction short, since some hold up the writer.
	pruneBatch = 1000
	// idsOutlive covers the time for which an event waits for its whole day to go.
	idsOutlive = 2 * day
)

// oldest chooses a batch of a table's rows.
func oldest(table, condition string) string {
	return fmt.Sprintf(`ctid = ANY(ARRAY(SELECT ctid FROM taskwire.%s r WHERE %s LIMIT %d))`, table, condition, pruneBatch)
}

func remove(table, condition string) string {
	return `DELETE FROM taskwire.` + table + ` WHERE ` + oldest(table, condition)
}

// lastLines are the logs that a task's page shows: those of the pods that it
// blames, or else of the last pod to leave any.
const lastLines = `type = 'taskwire.log.captured' AND EXISTS (
	SELECT FROM taskwire.task_records t WHERE t.id = r.task_id AND (
		r.object_uid = t.task->'firstFailure'->>'uid' OR r.name = t.cause->>'pod' OR
		t.task->'firstFailure' IS NULL AND t.cause->'pod' IS NULL AND NOT EXISTS (
			SELECT FROM taskwire.event_log later WHERE later.tier <> 'routine' AND later.type = 'taskwire.log.captured'
				AND later.task_id = r.task_id AND later.time > r.time)))`

// nodeAsItWas is the event that gives a node's state from the cutoff until its next one.
const nodeAsItWas = `type LIKE 'taskwire.node.%' AND type <> 'taskwire.node.deleted' AND NOT EXISTS (
	SELECT FROM taskwire.event_log_trouble later WHERE later.type LIKE 'taskwire.node.%' AND later.cluster = r.cluster AND later.name = r.name
		AND (later.time, later.stored_at, later.stream_seq) > (r.time, r.stored_at, r.stream_seq) AND later.stored_at < @pods
) AND EXISTS (SELECT FROM taskwire.node_records n WHERE n.cluster = r.cluster AND n.name = r.name)`

// anyGrain lets the primary key of usage_steps find a time.
const anyGrain = `grain IN ('all', 'owner', 'cause')`

// pruning is a statement that is repeated until it affects no row. It gives one
// row for each that it removes.
type pruning struct {
	what, sql string
	// exclusive is for what the writer may be changing, or counting on.
	exclusive bool
}

var prunings = []pruning{
	{what: "events", sql: remove("event_log_other", "stored_at < @events")},
	{sql: `WITH moved AS (` + remove("event_log_trouble", "stored_at < @pods AND "+lastLines) + ` RETURNING *)
		INSERT INTO taskwire.event_log_lasting
		SELECT id, 'lasting', stream, stream_seq, stored_at, type, subject, cluster, namespace, name, task_id, object_uid, time, terms, data FROM moved`},
	{what: "events", sql: remove("event_log_trouble", "stored_at < @pods AND NOT ("+nodeAsItWas+")")},
	{what: "events", sql: remove("event_log_lasting", "stored_at < @tasks")},
	{sql: remove("event_ids", "routine AND stored_at < @routine_ids")},
	{sql: remove("event_ids", "NOT routine AND stored_at < @pods")},
	{what: "pods", exclusive: true, sql: `WITH gone AS (` + remove("pod_records",
		`deleted_at < @pods AND ended_at < @pods AND stamp < @pods_stamp`) + ` RETURNING ended_at
	), settled AS (
		UPDATE taskwire.usage_horizon SET horizon = greatest(horizon, (SELECT max(ended_at) + interval '1 microsecond' FROM gone))
	) SELECT FROM gone`},
	{what: "alerts", exclusive: true, sql: remove("alert_records", "coalesce(resolved_at, 'infinity') < @pods AND stamp < @pods_stamp")},
	{what: "nodes", exclusive: true, sql: remove("node_records", "deleted_at < @pods AND stamp < @pods_stamp")},
	{what: "tasks", exclusive: true, sql: `WITH gone AS (` + remove("task_records",
		`(ended_at < @tasks AND deleted_at < @tasks OR ended_at = 'infinity' AND placeholder) AND stamp < @tasks_stamp
		AND NOT EXISTS (SELECT FROM taskwire.pod_records p WHERE p.task_id = r.id)`) + ` RETURNING id
	), attempts AS (
		DELETE FROM taskwire.failed_attempts WHERE task_id = ANY(ARRAY(SELECT id FROM gone))
	) SELECT FROM gone`},
	{sql: `UPDATE taskwire.usage_horizon SET exact_from = greatest(exact_from, @pods_day::bigint), kept_from = greatest(kept_from, @tasks_day::bigint)
		WHERE exact_from < @pods_day::bigint OR kept_from < @tasks_day::bigint`},
	{exclusive: true, sql: remove("usage_seconds", "grain = 'all' AND start < @pods_day::bigint")},
	{exclusive: true, sql: remove("usage_hours", anyGrain+" AND start < @pods_day::bigint")},
	{exclusive: true, sql: remove("usage_days", anyGrain+" AND start < @tasks_day::bigint")},
	{exclusive: true, sql: remove("usage_days", anyGrain+" AND start = taskwire.seconds('infinity') AND (gpu, cpu, waiting, lost_gpu, lost_cpu) = (0, 0, 0, 0, 0)")},
	{sql: remove("set_aside", "stored_at < @pods")},
	{sql: remove("feeds", "heard_at < @tasks")},
}

// Prune removes what is past its retention, and counts it by kind, even if it
// fails halfway. Archivers may prune at the same time.
func (s *Store) Prune(ctx context.Context, c Cutoffs) (map[string]int64, error) {
	args := pgx.NamedArgs{
		"events": c.Events, "routine_ids": c.Events.Add(-idsOutlive), "pods": c.Pods, "pods_stamp": c.Pods.UnixNano(),
		"tasks": c.Tasks, "tasks_stamp": c.Tasks.UnixNano(),
		"pods_day": floorTo(c.Pods.Unix(), dayWide), "tasks_day": floorTo(c.Tasks.Unix(), dayWide),
	}
	removed := map[string]int64{}
	for _, p := range prunings {
		for rows := int64(pruneBatch); rows > 0; {
			var err error
			if rows, err = s.prune(ctx, p, args); err != nil {
				return removed, err
			}
			if p.what != "" && rows > 0 {
				removed[p.what] += rows
			}
		}
	}
	days, err := s.dropEventDays(ctx, c.Events)
	if days > 0 {
		removed["days of events"] = days
	}
	if err == nil && len(removed) > 0 {
		_, err = s.readers.Exec(ctx, revise)
	}
	return removed, err
}

// With a LIMIT the planner hopes to find its rows early, and reads a whole table that has none.
const beginPrune = beginWrite + `; SET LOCAL enable_seqscan = off`

func (s *Store) prune(ctx context.Context, p pruning, args pgx.NamedArgs) (rows int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = pgx.BeginTxFunc(ctx, s.readers, pgx.TxOptions{BeginQuery: beginPrune}, func(tx pgx.Tx) error {
		if p.exclusive {
			if _, err := tx.Exec(ctx, lockPosition); err != nil {
				return err
			}
		}
		tag, err := tx.Exec(ctx, p.sql, args)
		rows = tag.RowsAffected()
		return err
	})
	return rows, err
}

func (s *Store) dropEventDays(ctx context.Context, before time.Time) (days int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = s.readers.QueryRow(ctx, `SELECT taskwire.drop_event_days($1::timestamptz)`, before).Scan(&days)
	return days, err
}
