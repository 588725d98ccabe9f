package store

import "fmt"

// pruneStep is a statement that [Store.Prune] repeats until it affects no row. Its
// arguments are those of [Cutoffs.args].
type pruneStep struct {
	// sql must affect, or return, one row for each that it removes.
	sql string
	// countAs is the kind under which Prune reports the rows. If it is empty they are not reported.
	countAs string
	// locksWriters is for rows that a writer may be changing, or relying on.
	locksWriters bool
}

// pruneSteps run in this order.
var pruneSteps = []pruneStep{
	// Events. The table event_log_other has the routine ones whose day has no partition.
	{countAs: "events", sql: deleteEvents("event_log_other", "stored_at < @events_cutoff")},
	{sql: moveLastLinesToLasting},
	{countAs: "events", sql: deleteOldTroubleEvents},
	{sql: deleteEventIDs("routine AND stored_at < @routine_ids_cutoff")},
	{sql: deleteEventIDs("NOT routine AND stored_at < @pods_cutoff")},

	// Records. Pods go before tasks, because a task stays while it has any.
	{countAs: "pods", locksWriters: true, sql: deleteOldPods},
	{countAs: "alerts", locksWriters: true, sql: deleteOldAlerts},
	{countAs: "nodes", locksWriters: true, sql: deleteOldNodes},
	{countAs: "tasks", locksWriters: true, sql: deleteOldTasks},
	// This follows the tasks, because an interruption's last lines stay while its task does.
	{countAs: "events", sql: deleteOldLastLines},

	// Usage. The limits move first, so that no query relies on rows that are going.
	{sql: advanceUsageLimits},
	{locksWriters: true, sql: moveOldSecondsToDays},
	{locksWriters: true, sql: deleteBatch("usage_hours", anyGrain+" AND start < @pods_midnight::bigint")},
	{locksWriters: true, sql: deleteBatch("usage_days", anyGrain+" AND start < @tasks_midnight::bigint")},
	{locksWriters: true, sql: deleteBatch("usage_seconds", isEmptyLiveUsage)},
	{locksWriters: true, sql: deleteBatch("usage_days", isEmptyLiveUsage)},
	{locksWriters: true, sql: deleteOldTaskUsage},
	{locksWriters: true, sql: deleteBatch("node_capacities", "deleted_at < to_timestamp(@tasks_midnight::bigint)")},

	{locksWriters: true, sql: deleteBatch("node_evidence", "ended_at < @tasks_cutoff")},
	{locksWriters: true, sql: deleteBatch("node_work", "day < @tasks_cutoff::timestamptz::date")},
	{sql: deleteBatch("set_aside", "stored_at < @pods_cutoff")},
	// These pile up while no archiver is scraped, and are too old to be counted.
	{sql: deleteBatch("uncounted", "noted_at < now() - interval '1 hour'")},
	{sql: deleteBatch("feeds", "heard_at < @tasks_cutoff")},
}

// pruneBatchSize keeps each transaction short, since some of them hold up the writer.
const pruneBatchSize = 1000

// deleteBatch returns SQL that deletes up to pruneBatchSize of the rows that meet a
// condition. The condition can refer to the row as "candidate". DELETE has no LIMIT,
// so the rows are chosen by their physical address, ctid.
func deleteBatch(table, condition string) string {
	return fmt.Sprintf(`
DELETE FROM taskwire.%[1]s
WHERE ctid = ANY(ARRAY(
	SELECT ctid
	FROM taskwire.%[1]s candidate
	WHERE %[2]s
	LIMIT %[3]d
))`, table, condition, pruneBatchSize)
}

// deleteEvents is deleteBatch for a partition of the event log. It also notes what has gone, so that a follower who
// had not read it yet can be told.
func deleteEvents(table, condition string) string {
	return `
WITH deleted AS (
	` + deleteBatch(table, condition) + `
	RETURNING segment, stream, cluster, namespace, type, stream_seq
), noted AS (
	INSERT INTO taskwire.pruned_events AS old
	SELECT segment, stream, cluster, namespace, type, max(stream_seq)
	FROM deleted
	GROUP BY segment, stream, cluster, namespace, type
	ORDER BY segment, stream, cluster, namespace, type -- Two archivers then cannot deadlock.
	ON CONFLICT ON CONSTRAINT pruned_events_key DO UPDATE SET last_seq = greatest(old.last_seq, excluded.last_seq)
)
SELECT FROM deleted`
}

// deleteEventIDs is deleteBatch for the ids of events. It also notes how far they have gone, so that those events are
// not taken for new ones if they are published again. That note stays a day in the past however short the retention
// is, because a new event can be stored some time after it was observed.
func deleteEventIDs(condition string) string {
	return `
WITH deleted AS (
	` + deleteBatch("event_ids", condition) + `
	RETURNING routine, stored_at
), noted AS (
	INSERT INTO taskwire.pruned_ids AS old
	SELECT routine, extract(epoch FROM least(max(stored_at), now() - interval '1 day')) * 1000000
	FROM deleted
	GROUP BY routine
	ON CONFLICT (routine) DO UPDATE SET through_micros = greatest(old.through_micros, excluded.through_micros)
)
SELECT FROM deleted`
}

// isShownOnTaskPage is true of the log lines that a task's page shows: those of
// the pods that it blames or, if it blames none, of the last pod to leave any.
const isShownOnTaskPage = `EXISTS (
	SELECT FROM taskwire.task_records t
	WHERE t.id = candidate.task_id AND (
		candidate.object_uid = t.task->'firstFailure'->>'uid'
		OR (candidate.name = t.cause->>'pod' AND NOT ` + causeNamesFirstFailure + `)
		OR (t.task->'firstFailure' IS NULL AND t.cause->'pod' IS NULL AND NOT EXISTS (
			SELECT FROM taskwire.event_log later
			WHERE later.tier <> 'routine'
				AND later.type = 'taskwire.log.captured'
				AND later.task_id = candidate.task_id
				AND later.time > candidate.time
		))
	)
)`

// explainsInterruption is true of the last log lines of an interruption's root cause.
const explainsInterruption = `EXISTS (SELECT FROM taskwire.interruption_records i WHERE ` + isLogOfInterruption + `)`

const isKeptWithTask = `type = 'taskwire.log.captured' AND (` + isShownOnTaskPage + ` OR ` + explainsInterruption + `)`

// moveLastLinesToLasting saves those lines before the rest of their tier is
// deleted, so that they are kept as long as their task.
var moveLastLinesToLasting = `
WITH moved AS (
	` + deleteBatch("event_log_trouble", "stored_at < @pods_cutoff AND "+isKeptWithTask) + `
	RETURNING *
)
INSERT INTO taskwire.event_log_lasting
SELECT
	id, 'lasting', stream, stream_seq, stored_at,
	type, subject, cluster, namespace, name,
	task_id, object_uid, time, terms, data, segment
FROM moved`

var deleteOldLastLines = deleteEvents("event_log_lasting", "stored_at < @tasks_cutoff AND NOT "+explainsInterruption)

// isNodeStateAtCutoff is true of a node's last event before the cutoff, while the
// node is on record. That event gives the node's state from the cutoff until its
// next event, so questions about that time still need it.
var isNodeStateAtCutoff = `
	type LIKE 'taskwire.node.%'
	AND type <> 'taskwire.node.deleted'
	AND NOT EXISTS (
		SELECT FROM taskwire.event_log_trouble later
		WHERE later.type LIKE 'taskwire.node.%'
			AND later.cluster = candidate.cluster
			AND later.name = candidate.name
			AND (later.time, later.stored_at, later.stream_seq)
				> (candidate.time, candidate.stored_at, candidate.stream_seq)
			AND later.stored_at < @pods_cutoff
			AND NOT ` + nodeEventIsOutdated("later") + `
	)
	AND EXISTS (
		SELECT FROM taskwire.node_records n
		WHERE n.cluster = candidate.cluster AND n.name = candidate.name
	)`

var deleteOldTroubleEvents = deleteEvents("event_log_trouble",
	"stored_at < @pods_cutoff AND NOT ("+isNodeStateAtCutoff+")")

const isOldPod = `deleted_at < @pods_cutoff AND ended_at < @pods_cutoff AND stamp < @pods_stamp`

// deleteOldPods also moves the usage horizon past the deleted pods. Their usage stays,
// and must not be counted again if their events are read again.
var deleteOldPods = `
WITH deleted AS (
	` + deleteBatch("pod_records", isOldPod) + `
	RETURNING uid, ended_at
), deleted_runs AS (
	DELETE FROM taskwire.container_runs
	WHERE pod_uid = ANY(ARRAY(SELECT uid FROM deleted))
), advanced AS (
	UPDATE taskwire.usage_horizon
	SET horizon = greatest(horizon, (SELECT max(ended_at) + interval '1 microsecond' FROM deleted))
)
SELECT FROM deleted`

var deleteOldAlerts = deleteBatch("alert_records",
	"coalesce(resolved_at, 'infinity') < @pods_cutoff AND stamp < @pods_stamp")

var deleteOldNodes = deleteBatch("node_records", "deleted_at < @pods_cutoff AND stamp < @pods_stamp")

const isOldTask = `
	(
		(ended_at < @tasks_cutoff AND deleted_at < @tasks_cutoff)
		OR (ended_at = 'infinity' AND placeholder) -- No task event ever came that could end it.
	)
	AND stamp < @tasks_stamp
	AND NOT EXISTS (SELECT FROM taskwire.pod_records p WHERE p.task_id = candidate.id)`

var deleteOldTasks = `
WITH deleted AS (
	` + deleteBatch("task_records", isOldTask) + `
	RETURNING id
), deleted_attempts AS (
	DELETE FROM taskwire.failed_attempts
	WHERE task_id = ANY(ARRAY(SELECT id FROM deleted))
), deleted_interruptions AS (
	DELETE FROM taskwire.interruption_records
	WHERE task_id = ANY(ARRAY(SELECT id FROM deleted))
)
SELECT FROM deleted`
