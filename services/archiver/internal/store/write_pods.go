package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// upsertPods also keeps each task's counts equal to those of its pod rows. It
// applies the difference between the rows before and after, because counting
// afresh would cost the square of a task's size.
const upsertPods = `
WITH before AS (
	SELECT uid, task_id, restarts FROM taskwire.pod_records WHERE uid = ANY($1::text[])
), after AS (
	INSERT INTO taskwire.pod_records AS old (uid, task_id, attempt, cluster, namespace, name, rank, node, state,
		exit_code, cause_code, restarts, created_at, scheduled_at, started_at, finished_at, deleted_at, pod, cause, stamp)
	SELECT * FROM unnest($1::text[], $2::text[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::integer[],
		$8::text[], $9::text[], $10::integer[], $11::text[], $12::integer[], $13::timestamptz[], $14::timestamptz[],
		$15::timestamptz[], $16::timestamptz[], $17::timestamptz[], $18::jsonb[], $19::jsonb[], $20::bigint[])
	ON CONFLICT (uid) DO UPDATE SET
		task_id = coalesce(excluded.task_id, old.task_id), attempt = coalesce(excluded.attempt, old.attempt),
		cluster = excluded.cluster, namespace = excluded.namespace, name = excluded.name, rank = excluded.rank,
		node = excluded.node, state = excluded.state, exit_code = excluded.exit_code, cause_code = excluded.cause_code,
		restarts = excluded.restarts, created_at = excluded.created_at, scheduled_at = excluded.scheduled_at,
		started_at = excluded.started_at, finished_at = excluded.finished_at, deleted_at = excluded.deleted_at,
		pod = excluded.pod, cause = excluded.cause, stamp = excluded.stamp
	WHERE ` + whenNewer + `
	RETURNING uid, task_id, restarts
), change AS (
	SELECT task_id, sum(sign) AS pods, sum(sign * restarts::bigint) AS restarts
	FROM (SELECT -1 AS sign, * FROM before WHERE uid IN (SELECT uid FROM after) UNION ALL SELECT 1, * FROM after) signed
	GROUP BY task_id
)
UPDATE taskwire.task_records t SET pods = t.pods + change.pods, restarts = t.restarts + change.restarts
FROM change WHERE t.id = change.task_id AND (change.pods <> 0 OR change.restarts <> 0)`

func podRows(entries []*Entry) []row {
	return fold(entries, func(e *Entry) string {
		if e.event.Type.Kind() != events.KindPod {
			return ""
		}
		return e.event.Data.Pod.UID
	}, podRow)
}

func podRow(h history) row {
	// An event that names no task does not take the pod from the one it has.
	var taskID *string
	var attempt *int
	for _, e := range h {
		if task := e.task(); task != nil {
			taskID, attempt = e.taskID(), &task.Attempt
		}
	}
	e := h.latest()
	p := e.event.Data.Pod
	return row{
		storable.Key(p.UID), taskID, attempt, e.cluster(), e.namespace(), storable.Key(p.Name), p.Rank,
		optionalKey(p.Node), storable.Key(string(p.State)), p.ExitCode, e.causeCode(), p.Restarts,
		optionalTime(p.CreatedAt), optionalTime(p.ScheduledAt), optionalTime(p.StartedAt),
		optionalTime(p.FinishedAt), optionalTime(p.DeletedAt), optionalJSON(e.parts.Pod), optionalJSON(e.parts.Cause),
		e.Cursor.Stamp,
	}
}
