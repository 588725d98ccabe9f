package store

// This file decides which of a pod's hours are lost, and to which cause. The triggers in
// migrations/0004_losses.sql carry the result into usage.
//
// A pod can lose hours in two ways. Each run of a container that crashed and was restarted
// in place can be lost, to an interruption of its own. And if the pod itself goes down,
// the hours after those runs are lost, to an interruption or to its task's final failure.
//
// A loss follows from the records alone, so the order of the events does not matter.
// losses_stale.go runs these statements for the pods that a batch may have affected.

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/util/victim"
)

// clockSlack allows for the clocks of the nodes and of the API server to differ.
const clockSlack = `interval '5 seconds'`

// victimWindow is [victim.Window] in SQL.
var victimWindow = fmt.Sprintf("interval '%g seconds'", victim.Window.Seconds())

// joinFailures finds the failures that can explain "subject", which is a pod or a run
// with the columns task_id, attempt, began_at and down_at. It adds two rows, which may
// be NULL: "failed" is its attempt's failure, and "interruption" the one that took it down.
//
// That is the last interruption before it went down. If that one was over by then, it is
// the next, provided that only the clocks can have put it later.
var joinFailures = `
LEFT JOIN LATERAL (
	-- The LIMIT makes this one index lookup for each row, not a join with the whole table.
	SELECT *
	FROM taskwire.failed_attempts
	WHERE task_id = subject.task_id AND attempt = subject.attempt
	LIMIT 1
) failed ON true
LEFT JOIN LATERAL (
	SELECT *
	FROM (
		(
			` + selectInterruptionsOfAttempt + ` AND interrupted_at <= down_at
			ORDER BY interrupted_at DESC, number DESC
			LIMIT 1
		)
		UNION ALL
		(
			` + selectInterruptionsOfAttempt + `
				AND interrupted_at > down_at AND interrupted_at <= down_at + ` + clockSlack + `
			ORDER BY interrupted_at, number
			LIMIT 1
		)
	) nearest
	WHERE (` + wentDownBeforeResuming + ` OR ` + isLateVictim + `)
		AND ` + finalFailureCameBetween + ` IS NOT TRUE
		AND ` + ranOnUntilTaskWasStopped + ` IS NOT TRUE
	ORDER BY interrupted_at
	LIMIT 1
) interruption ON true`

// These are the parts of joinFailures.
var (
	selectInterruptionsOfAttempt = `
		SELECT number, cause_code, cause_fault, interrupted_at, resumed_at, task_stopped_at, checkpoint_seconds
		FROM taskwire.interruption_records
		WHERE task_id = subject.task_id AND attempt = subject.attempt`

	wentDownBeforeResuming = `(down_at <= coalesce(resumed_at, 'infinity'))`
	isLateVictim           = `(began_at < interrupted_at AND down_at <= interrupted_at + ` + victimWindow + `)`

	// A task can fail for good before it has resumed. What was started after the
	// interruption gets the slack, since it is more likely a victim of that later failure.
	finalFailureCameBetween = `(
		failed.failed_at > interrupted_at
		AND failed.failed_at <= down_at + CASE WHEN began_at < interrupted_at THEN '0' ELSE ` + clockSlack + ` END
	)`

	// A person can delete a task while one shard waits for its retry. The other shards had run on.
	ranOnUntilTaskWasStopped = `(
		began_at < interrupted_at
		AND down_at > interrupted_at + ` + victimWindow + `
		AND down_at >= task_stopped_at - ` + clockSlack + `
	)`
)

// These are the earliest times at which the last checkpoint before a failure can have
// been saved. Each is NULL if the task has no checkpoints. A pod that failed before its
// attempt did lost its work then.
const (
	checkpointBeforeInterruption = `interrupted_at - interruption.checkpoint_seconds * interval '1 second'`
	checkpointBeforeOwnFailure   = `down_at - subject.checkpoint_seconds * interval '1 second'`
	checkpointBeforeFinalFailure = `least(failed.failed_at, CASE WHEN state = 'failed' THEN down_at END)
		- failed.checkpoint_seconds * interval '1 second'`
)

// selectStaleRuns returns the runs that a [staleLosses] names, each with its pod's task.
const selectStaleRuns = `
SELECT run.*, pod.task_id, pod.attempt, pod.created_at
FROM unnest($1::text[], $2::bigint[]) AS stale (uid, since)
CROSS JOIN LATERAL (SELECT * FROM taskwire.pod_records WHERE uid = stale.uid OFFSET 0) pod
CROSS JOIN LATERAL (
	SELECT *
	FROM taskwire.container_runs
	WHERE pod_uid = stale.uid AND restarted_at >= to_timestamp(stale.since)
	OFFSET 0
) run`

// updateRestartTimes ends each run at the container's next known start.
const updateRestartTimes = `
UPDATE taskwire.container_runs r
SET restarted_at = next.started_at
FROM (` + selectStaleRuns + `) stale
CROSS JOIN LATERAL (
	SELECT started_at
	FROM taskwire.container_runs
	WHERE pod_uid = stale.pod_uid AND container = stale.container AND run > stale.run AND started_at IS NOT NULL
	ORDER BY run
	LIMIT 1
) next
WHERE (r.pod_uid, r.container, r.run) = (stale.pod_uid, stale.container, stale.run)
	AND r.restarted_at <> next.started_at`

// updateRunLosses charges each run that crashed and was restarted to its interruption, if
// it has one. The loss of a first run goes back to the pod's scheduling. None goes back
// beyond the pod's previous restart, so two containers cannot lose the same hours.
var updateRunLosses = `
UPDATE taskwire.container_runs r
SET lost_code = loss.code, lost_fault = loss.fault, lost_from = loss.lost_from
FROM (
	SELECT
		pod_uid, container, run,
		interruption.cause_code AS code,
		interruption.cause_fault AS fault,
		greatest(
			CASE WHEN run > 1 THEN started_at END,
			` + checkpointBeforeInterruption + `,
			(
				SELECT restarted_at
				FROM taskwire.container_runs
				WHERE pod_uid = subject.pod_uid
					AND (restarted_at, container, run) < (subject.restarted_at, subject.container, subject.run)
					AND crashed_at IS NOT NULL
				ORDER BY restarted_at DESC
				LIMIT 1
			)
		) AS lost_from
	FROM (
		SELECT *, coalesce(started_at, created_at) AS began_at, crashed_at AS down_at
		FROM (` + selectStaleRuns + `) stale
		WHERE crashed_at IS NOT NULL AND restarted_at < 'infinity'
	) subject` + joinFailures + `
	OFFSET 0
) loss
WHERE (r.pod_uid, r.container, r.run) = (loss.pod_uid, loss.container, loss.run)
	AND (r.lost_code, r.lost_fault, r.lost_from) IS DISTINCT FROM (loss.code, loss.fault, loss.lost_from)`

// updatePodLosses charges each pod to its interruption, or else to its attempt's failure.
// With neither, the column lost_code gives a failed pod its own cause. The loss begins
// after the last checkpoint, and after the last run that is lost already.
var updatePodLosses = `
UPDATE taskwire.pod_records p
SET root_code = loss.code, root_fault = loss.fault, lost_from = loss.lost_from
FROM (
	SELECT
		uid,
		coalesce(interruption.cause_code, failed.code) AS code,
		coalesce(interruption.cause_fault, failed.fault) AS fault,
		CASE
			WHEN interruption.number IS NOT NULL THEN greatest(lost_runs_until, ` + checkpointBeforeInterruption + `)
			WHEN failed.code IS NOT NULL THEN greatest(lost_runs_until, ` + checkpointBeforeFinalFailure + `)
			WHEN state = 'failed' THEN greatest(lost_runs_until, ` + checkpointBeforeOwnFailure + `)
		END AS lost_from
	FROM unnest($1::text[]) AS stale (stale_uid)
	CROSS JOIN LATERAL (
		SELECT
			uid, task_id, attempt, state, created_at AS began_at, down_at, checkpoint_seconds,
			(
				SELECT max(restarted_at)
				FROM taskwire.container_runs
				WHERE pod_uid = uid AND lost_code IS NOT NULL
			) AS lost_runs_until
		FROM taskwire.pod_records
		WHERE uid = stale_uid AND state <> 'succeeded'
		OFFSET 0
	) subject` + joinFailures + `
	OFFSET 0
) loss
WHERE p.uid = loss.uid
	AND (p.root_code, p.root_fault, p.lost_from) IS DISTINCT FROM (loss.code, loss.fault, loss.lost_from)`
