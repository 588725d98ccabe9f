package store

import (
	"cmp"
	"math"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// upsertPods writes pods, and keeps each task's counts of pods and restarts equal
// to those of its pod records. It adds the difference between the records before
// and after, because counting again for each change would cost the square of a
// task's size.
//
// It returns rows for [staleLosses]: the pods that are down, or whose attempt has failed.
const upsertPods = `
WITH before AS (
	SELECT uid, task_id, restarts
	FROM taskwire.pod_records
	WHERE uid = ANY($1::text[])
), after AS (
	INSERT INTO taskwire.pod_records AS old (
		uid, task_id, attempt,
		user_name, kind, long_running,
		cluster, namespace, name, rank, role, node,
		state, exit_code, restarts, cause_code, cause_fault,
		created_at, scheduled_at, started_at, finished_at, deleted_at,
		milli_gpus, milli_cpus,
		pod, cause, stamp,
		down_at, checkpoint_seconds,
		model, labels,
		` + versionColumns + `
	)
	SELECT *
	FROM unnest(
		$1::text[], $2::text[], $3::integer[],
		$4::text[], $5::text[], $6::boolean[],
		$7::text[], $8::text[], $9::text[], $10::integer[], $11::text[], $12::text[],
		$13::text[], $14::integer[], $15::integer[], $16::text[], $17::text[],
		$18::timestamptz[], $19::timestamptz[], $20::timestamptz[], $21::timestamptz[], $22::timestamptz[],
		$23::bigint[], $24::bigint[],
		$25::json[], $26::jsonb[], $27::bigint[],
		$28::timestamptz[], $29::bigint[],
		$30::text[], $31::jsonb[],
		$32::bigint[], $33::bigint[], $34::bigint[]
	)
	ON CONFLICT (uid) DO UPDATE SET
		-- If the event names no task, the pod keeps what it has from its task.
		task_id = coalesce(excluded.task_id, old.task_id),
		attempt = coalesce(excluded.attempt, old.attempt),
		kind = coalesce(excluded.kind, old.kind),
		long_running = coalesce(excluded.long_running, old.long_running),
		user_name = CASE WHEN excluded.task_id IS NULL THEN old.user_name ELSE excluded.user_name END,
		labels = CASE WHEN excluded.task_id IS NULL THEN coalesce(old.labels, excluded.labels) ELSE excluded.labels END,

		-- The model may have come from the node's record.
		model = coalesce(excluded.model, old.model),

		-- A change of the task's annotation does not reach back to an earlier failure.
		checkpoint_seconds = CASE
			WHEN old.state = 'failed' THEN old.checkpoint_seconds
			ELSE excluded.checkpoint_seconds
		END,

		-- A pod that ended under an older watcher keeps its figure, though the table now counts otherwise.
		milli_gpus = CASE
			WHEN old.finished_at IS NULL THEN excluded.milli_gpus
			WHEN excluded.pod->'accelerators' IS NULL THEN old.milli_gpus
			ELSE excluded.milli_gpus
		END,

		cluster = excluded.cluster,
		namespace = excluded.namespace,
		name = excluded.name,
		rank = excluded.rank,
		role = excluded.role,
		node = excluded.node,
		state = excluded.state,
		exit_code = excluded.exit_code,
		restarts = excluded.restarts,
		cause_code = excluded.cause_code,
		cause_fault = excluded.cause_fault,
		created_at = excluded.created_at,
		scheduled_at = excluded.scheduled_at,
		started_at = excluded.started_at,
		finished_at = excluded.finished_at,
		deleted_at = excluded.deleted_at,
		down_at = excluded.down_at,
		milli_cpus = excluded.milli_cpus,
		pod = excluded.pod,
		cause = excluded.cause,
		stamp = excluded.stamp,
		` + setVersion + `
	WHERE ` + mayOverwrite + `
	RETURNING uid, task_id, restarts, attempt, state, long_running, down_at, root_code
), difference AS (
	SELECT task_id, sum(sign) AS pods, sum(sign * restarts::bigint) AS restarts
	FROM (
		SELECT -1 AS sign, * FROM before WHERE uid IN (SELECT uid FROM after)
		UNION ALL
		SELECT 1, uid, task_id, restarts FROM after
	) signed
	GROUP BY task_id
), counted AS (
	UPDATE taskwire.task_records t
	SET pods = t.pods + difference.pods, restarts = t.restarts + difference.restarts
	FROM difference
	WHERE t.id = difference.task_id
		AND (difference.pods <> 0 OR difference.restarts <> 0)
)
SELECT uid, NULL
FROM after
WHERE state <> 'succeeded' AND long_running IS NOT TRUE AND (
	state = 'failed'
	OR down_at IS NOT NULL
	OR root_code IS NOT NULL
	-- The OFFSET makes this one index lookup for each pod, not a join with the whole table.
	OR EXISTS (SELECT FROM taskwire.failed_attempts WHERE task_id = after.task_id AND attempt = after.attempt OFFSET 0)
)`

// podRows returns the latest state of each pod among the entries.
func podRows(entries []*Entry, checkpoints podCheckpoints) []row {
	podUID := func(e *Entry) string {
		if e.kind() != events.KindPod {
			return ""
		}
		return e.event.Data.Pod.UID
	}
	return rowsByKey(entries, podUID, func(h history) row { return podRow(h, checkpoints) })
}

func podRow(h history, checkpoints podCheckpoints) row {
	e := h.latest()
	raw := e.rawParts()
	pod := e.event.Data.Pod
	task := latestPodTask(h)
	wentDownAt := downAt(pod, e.event.Data.Cause)
	milliGPUs, model := acceleratorsOf(pod)
	return row{
		storable.Key(pod.UID),            // uid
		task.id,                          // task_id
		task.attempt,                     // attempt
		task.user,                        // user_name
		task.kind,                        // kind
		task.longRunning,                 // long_running
		e.cluster(),                      // cluster
		e.namespace(),                    // namespace
		storable.Key(pod.Name),           // name
		pod.Rank,                         // rank
		nullableKey(pod.Role),            // role
		nullableKey(pod.Node),            // node
		storable.Key(string(pod.State)),  // state
		pod.ExitCode,                     // exit_code
		pod.Restarts,                     // restarts
		e.causeCode(),                    // cause_code
		e.causeFault(),                   // cause_fault
		nullableTime(pod.CreatedAt),      // created_at
		nullableTime(pod.ScheduledAt),    // scheduled_at
		nullableTime(pod.StartedAt),      // started_at
		nullableTime(pod.FinishedAt),     // finished_at
		nullableTime(pod.DeletedAt),      // deleted_at
		milliGPUs,                        // milli_gpus
		thousandths(pod.Requests["cpu"]), // milli_cpus
		nullableJSON(raw.Pod),            // pod
		nullableJSON(raw.Cause),          // cause
		e.Cursor.Stamp,                   // stamp
		nullableTime(wentDownAt),         // down_at
		checkpoints[pod.UID],             // checkpoint_seconds
		nullableKey(model),               // model
		podLabels(pod, task.labels),      // labels
		e.version.revision,               // object_revision
		e.version.observed,               // observed_micros
		e.version.countedAfter,           // counted_after_micros
	}
}

// downAt returns when a pod failed or was told to stop. It is zero for a pod that has
// succeeded, and for one that may yet run on, even if that has a cause. cause may be nil.
func downAt(pod *events.Pod, cause *events.Cause) time.Time {
	isOver := pod.State == events.StateTerminating || pod.State.Ended()
	if !isOver || pod.State == events.StateSucceeded {
		return time.Time{}
	}
	endedAt := cmp.Or(pod.FinishedAt, pod.DeletedAt)
	if cause != nil {
		// Interruptions are dated by their causes, and an eviction's can be later than the pod's end.
		endedAt = cmp.Or(cause.At, endedAt)
	}
	return times.Earliest(pod.TerminatingAt, endedAt)
}

// podTask is the columns that a pod's record copies from its task. Nil is NULL.
type podTask struct {
	id          *string
	attempt     *int
	user        *string
	kind        *string
	longRunning *bool
	labels      map[string]string
}

// latestPodTask takes the task from the last of a pod's events that names one. An
// event that names no task does not remove the pod from the one that it has.
func latestPodTask(h history) podTask {
	for i := len(h) - 1; i >= 0; i-- {
		if task := h[i].task(); task != nil {
			return podTask{
				id:          nullableKey(task.ID),
				attempt:     &task.Attempt,
				user:        nullableKey(task.User),
				kind:        nullableKey(task.Kind),
				longRunning: &task.LongRunning,
				labels:      task.Labels,
			}
		}
	}
	return podTask{}
}

// maxRequest is more CPUs or GPUs than any node has. Larger requests are cut to it,
// so that the sums of usage cannot overflow.
const maxRequest = 100_000

// thousandths converts a request to a whole number: 0.5 CPUs is 500.
func thousandths(amount float64) int64 {
	if amount > 0 {
		return int64(math.Round(1000 * min(amount, maxRequest)))
	}
	return 0
}
