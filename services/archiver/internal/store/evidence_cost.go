package store

// This file keeps the GPU-hours that each failure in node_evidence has cost. They are those
// that losses.go has charged to it. They are stored, because evidence outlives the pods.

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/pkg/events"
)

// staleCosts collects the keys of the failures whose cost must be worked out again.
type staleCosts struct{ keys []row }

// note takes a row that selectStaleCosts returned.
func (s *staleCosts) note(columns [][]byte) { s.keys = append(s.keys, row{string(columns[0])}) }

// update must run after the losses are up to date.
func (s *staleCosts) update(ctx context.Context, tx pgx.Tx) error {
	return execBulk(ctx, tx, bulkStatement{sql: updateCosts, rows: s.keys})
}

// setbackRows returns the attempts in which the entries show anything to have gone wrong. Each
// has the number of the earliest interruption that they carry, or NULL.
func setbackRows(entries []*Entry) []row {
	attemptOf := func(e *Entry) attemptKey {
		if task := e.task(); task != nil && !task.LongRunning && showsSetback(e) {
			return attemptKey{taskID: task.ID, attempt: task.Attempt}
		}
		return attemptKey{}
	}
	return rowsByKey(entries, attemptOf, func(h history) row {
		var number *int
		for _, e := range h {
			if interruption := e.event.Data.Interruption; interruption != nil && number == nil {
				number = &interruption.Number
			}
		}
		return row{h.first().taskID(), h.first().task().Attempt, number}
	})
}

func showsSetback(e *Entry) bool {
	data := &e.event.Data
	switch e.kind() {
	case events.KindTask:
		return data.Task.State == events.StateFailed || data.Interruption != nil
	case events.KindPod:
		return data.Pod.Restarts > 0 || !downAt(data.Pod, data.Cause).IsZero()
	}
	return false
}

// selectStaleCosts returns each attempt's final failure, and its interruptions from the one
// before the given number on. A pod's event gives no number, and the pod can outlive several
// interruptions on a node that stays lost. So the latest three failures are returned too.
const selectStaleCosts = `
SELECT DISTINCT key
FROM unnest($1::text[], $2::integer[], $3::integer[]) AS setback (task_id, attempt, number)
CROSS JOIN LATERAL (
	` + selectFailuresOfAttempt + ` AND (number = 0 OR number >= setback.number - 1)
	UNION ALL
	(` + selectFailuresOfAttempt + ` ORDER BY number DESC LIMIT 3)
) failures`

const selectFailuresOfAttempt = `
	SELECT key
	FROM taskwire.node_evidence
	WHERE task_id = setback.task_id AND attempt = setback.attempt AND number IS NOT NULL AND kind <> ''`

// updateCosts leaves a cost as it is once some of its pods may have been pruned.
var updateCosts = `
UPDATE taskwire.node_evidence old
SET lost_gpu_hours = cost.gpu_hours, revision = ` + nextEvidenceRevision + `
FROM (
	SELECT failure.key, (` + selectCostOfFailure + `) AS gpu_hours
	FROM unnest($1::text[]) AS stale (key)
	CROSS JOIN LATERAL (SELECT * FROM taskwire.node_evidence WHERE key = stale.key OFFSET 0) failure
	CROSS JOIN LATERAL (` + selectSpanOfFailure + `) span
	WHERE failure.lost_gpu_hours = 0 OR failure.at >= (SELECT horizon FROM taskwire.usage_horizon)
	OFFSET 0
) cost
WHERE old.key = cost.key AND old.lost_gpu_hours <> cost.gpu_hours`

// selectSpanOfFailure bounds when a failure's pods can have gone down, so that a task's other
// runs are not read. Those of a final failure outlived the attempt's last interruption.
var selectSpanOfFailure = `
	SELECT
		coalesce(max(interrupted_at) - ` + clockSlack + `, '-infinity') AS earliest,
		max(greatest(coalesce(resumed_at, 'infinity'), interrupted_at + ` + victimWindow + `)) AS latest
	FROM taskwire.interruption_records
	WHERE task_id = failure.task_id AND attempt = failure.attempt AND failure.number IN (0, number)`

// selectCostOfFailure sums the lost pods and runs that joinFailures puts down to the failure.
var selectCostOfFailure = `
	SELECT coalesce(sum(
		milli_gpus * greatest(taskwire.seconds(least(lost_until, now())) - taskwire.seconds(lost_from), 0)
	), 0)::float8 / 1000 / 3600
	FROM (
		` + selectLostPods + ` AND failure.number > 0 AND down_at BETWEEN span.earliest AND span.latest
		UNION ALL
		` + selectLostPods + ` AND failure.number = 0 AND ended_at >= span.earliest
		UNION ALL
		` + selectLostRuns + `
	) subject` + joinFailures + `
	WHERE coalesce(interruption.number, 0) = failure.number`

// These two give the subjects of selectCostOfFailure.
const (
	selectLostPods = `
		SELECT
			task_id, attempt, created_at AS began_at, down_at,
			milli_gpus, greatest(scheduled_at, lost_from) AS lost_from, ended_at AS lost_until
		FROM taskwire.pod_records
		WHERE task_id = failure.task_id AND attempt = failure.attempt
			AND lost_code IS NOT NULL AND scheduled_at IS NOT NULL`

	selectLostRuns = `
		SELECT
			pod.task_id, pod.attempt, coalesce(run.started_at, pod.created_at), run.crashed_at,
			pod.milli_gpus, greatest(pod.scheduled_at, run.lost_from), least(run.restarted_at, pod.ended_at)
		FROM taskwire.pod_records pod
		CROSS JOIN LATERAL (
			SELECT *
			FROM taskwire.container_runs
			WHERE pod_uid = pod.uid AND restarted_at >= span.earliest
				AND lost_code IS NOT NULL AND crashed_at BETWEEN span.earliest AND span.latest
			OFFSET 0
		) run
		WHERE failure.number > 0 AND pod.task_id = failure.task_id AND pod.attempt = failure.attempt
			AND pod.ended_at >= span.earliest AND pod.restarts > 0 AND pod.scheduled_at IS NOT NULL`
)
