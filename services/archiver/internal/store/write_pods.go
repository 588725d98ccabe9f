package store

import (
	"math"

	"github.com/taskwire/taskwire/internal/util/accelerator"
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
		exit_code, cause_code, restarts, created_at, scheduled_at, started_at, finished_at, deleted_at, pod, cause, stamp,
		user_name, kind, long_running, milli_gpus, milli_cpus, cause_fault, role, root_code, root_fault)
	SELECT incoming.*, failure.code, failure.fault FROM unnest($1::text[], $2::text[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::integer[],
		$8::text[], $9::text[], $10::integer[], $11::text[], $12::integer[], $13::timestamptz[], $14::timestamptz[],
		$15::timestamptz[], $16::timestamptz[], $17::timestamptz[], $18::json[], $19::jsonb[], $20::bigint[],
		$21::text[], $22::text[], $23::boolean[], $24::bigint[], $25::bigint[], $26::text[], $27::text[]) AS incoming (uid, task_id, attempt)
	LEFT JOIN LATERAL (
		SELECT code, fault FROM taskwire.failed_attempts f WHERE f.task_id = incoming.task_id AND f.attempt = incoming.attempt LIMIT 1
	) failure ON true
	ON CONFLICT (uid) DO UPDATE SET
		task_id = coalesce(excluded.task_id, old.task_id), attempt = coalesce(excluded.attempt, old.attempt),
		cluster = excluded.cluster, namespace = excluded.namespace, name = excluded.name, rank = excluded.rank,
		node = excluded.node, state = excluded.state, exit_code = excluded.exit_code, cause_code = excluded.cause_code,
		restarts = excluded.restarts, created_at = excluded.created_at, scheduled_at = excluded.scheduled_at,
		started_at = excluded.started_at, finished_at = excluded.finished_at, deleted_at = excluded.deleted_at,
		pod = excluded.pod, cause = excluded.cause, stamp = excluded.stamp,
		milli_gpus = excluded.milli_gpus, milli_cpus = excluded.milli_cpus, cause_fault = excluded.cause_fault, role = excluded.role,
		kind = coalesce(excluded.kind, old.kind), long_running = coalesce(excluded.long_running, old.long_running),
		user_name = CASE WHEN excluded.task_id IS NULL THEN old.user_name ELSE excluded.user_name END,
		root_code = CASE WHEN excluded.task_id IS NULL THEN old.root_code ELSE excluded.root_code END,
		root_fault = CASE WHEN excluded.task_id IS NULL THEN old.root_fault ELSE excluded.root_fault END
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
	var taskID, user, kind *string
	var attempt *int
	var longRunning *bool
	for _, e := range h {
		if task := e.task(); task != nil {
			taskID, attempt = e.taskID(), &task.Attempt
			user, kind, longRunning = optionalKey(task.User), optionalKey(task.Kind), &task.LongRunning
		}
	}
	e := h.latest()
	p := e.event.Data.Pod
	return row{
		storable.Key(p.UID), taskID, attempt, e.cluster(), e.namespace(), storable.Key(p.Name), p.Rank,
		optionalKey(p.Node), storable.Key(string(p.State)), p.ExitCode, e.causeCode(), p.Restarts,
		optionalTime(p.CreatedAt), optionalTime(p.ScheduledAt), optionalTime(p.StartedAt),
		optionalTime(p.FinishedAt), optionalTime(p.DeletedAt), optionalJSON(e.parts.Pod), optionalJSON(e.parts.Cause),
		e.Cursor.Stamp, user, kind, longRunning, thousandths(accelerators(p.Requests)), thousandths(p.Requests["cpu"]), e.causeFault(),
		optionalKey(p.Role),
	}
}

func accelerators(requests map[string]float64) (sum float64) {
	for resource, amount := range requests {
		if accelerator.Is(resource) {
			sum += amount
		}
	}
	return sum
}

// thousandths caps a request that no node could meet, so that sums cannot overflow.
func thousandths(amount float64) int64 {
	const most = 100_000
	if amount > 0 {
		return int64(math.Round(1000 * min(amount, most)))
	}
	return 0
}
