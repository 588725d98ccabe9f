package store

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// upsertInterruptions writes only an interruption that is new or has changed, because
// every later event of its task carries it again. For [staleLosses] it returns the pods
// that have gone down or restarted since then, and not those of earlier runs.
const upsertInterruptions = `
WITH changed AS (
	INSERT INTO taskwire.interruption_records AS old (
		task_id, number, attempt, cluster, namespace,
		cause_code, cause_fault, pod_uid, container,
		cause_at, interrupted_at, resumed_at,
		interruption, checkpoint_seconds, task_stopped_at, stamp
	)
	SELECT *
	FROM unnest(
		$1::text[], $2::integer[], $3::integer[], $4::text[], $5::text[],
		$6::text[], $7::text[], $8::text[], $9::text[],
		$10::timestamptz[], $11::timestamptz[], $12::timestamptz[],
		$13::json[], $14::bigint[], $15::timestamptz[], $16::bigint[]
	)
	ON CONFLICT (task_id, number) DO UPDATE SET
		cause_code = excluded.cause_code,
		cause_fault = excluded.cause_fault,
		pod_uid = excluded.pod_uid,
		container = excluded.container,
		cause_at = excluded.cause_at,
		interrupted_at = excluded.interrupted_at,
		resumed_at = excluded.resumed_at,
		interruption = excluded.interruption,
		task_stopped_at = excluded.task_stopped_at,
		stamp = excluded.stamp
	WHERE (old.interruption::text, old.task_stopped_at)
			IS DISTINCT FROM (excluded.interruption::text, excluded.task_stopped_at)
		AND ` + mayOverwrite + `
	RETURNING task_id, number, interrupted_at
), earliest AS (
	-- The table still shows each interruption as it was before this statement.
	SELECT task_id, min(least(interrupted_at, (
		SELECT interrupted_at
		FROM taskwire.interruption_records
		WHERE task_id = changed.task_id AND number = changed.number
	))) - ` + clockSlack + ` AS since
	FROM changed
	GROUP BY task_id
)
SELECT uid, runs_since
FROM earliest
CROSS JOIN LATERAL (
	SELECT uid, NULL AS runs_since
	FROM taskwire.pod_records
	WHERE task_id = earliest.task_id AND down_at >= since
	UNION ALL
	SELECT uid, taskwire.seconds(since)
	FROM taskwire.pod_records
	WHERE task_id = earliest.task_id AND ended_at >= since AND restarts > 0
	OFFSET 0
) pods`

type interruptionKey struct {
	taskID string
	number int
}

// interruptionRows returns the latest state of each interruption that the entries carry.
func interruptionRows(entries []*Entry) []row {
	keyOf := func(e *Entry) interruptionKey {
		interruption := e.event.Data.Interruption
		if e.kind() != events.KindTask || interruption == nil || interruption.Number < 1 {
			return interruptionKey{}
		}
		return interruptionKey{taskID: e.task().ID, number: interruption.Number}
	}
	return rowsByKey(entries, keyOf, interruptionRow)
}

func interruptionRow(h history) row {
	e := h.latest()
	interruption := e.event.Data.Interruption
	cause := cmp.Or(interruption.Cause, &events.Cause{})
	code := cmp.Or(cause.Code, events.CauseUnknown)
	fault := cmp.Or(cause.Fault, events.FaultUnknown)
	at := cmp.Or(interruption.At, cause.At, e.event.Time)
	checkpoint := checkpointSeconds(h.first().task().Annotations)
	var stoppedAt time.Time
	if task := e.task(); task.State == events.StateStopped && interruption.ResumedAt.IsZero() {
		stoppedAt = task.FinishedAt
	}
	return row{
		e.taskID(),                              // task_id
		interruption.Number,                     // number
		h.first().task().Attempt,                // attempt
		e.cluster(),                             // cluster
		e.namespace(),                           // namespace
		storable.Key(string(code)),              // cause_code
		storable.Key(string(fault)),             // cause_fault
		nullableKey(interruption.PodUID),        // pod_uid
		nullableKey(cause.Container),            // container
		storable.Time(cmp.Or(cause.At, at)),     // cause_at
		storable.Time(at),                       // interrupted_at
		nullableTime(interruption.ResumedAt),    // resumed_at
		nullableJSON(e.rawParts().Interruption), // interruption
		checkpoint,                              // checkpoint_seconds
		nullableTime(stoppedAt),                 // task_stopped_at
		e.Cursor.Stamp,                          // stamp
	}
}
