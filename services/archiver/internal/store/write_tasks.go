package store

import (
	"cmp"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

// insertTasks is the start of both upsertTasks and insertPlaceholderTasks.
const insertTasks = `
INSERT INTO taskwire.task_records AS old (
	id, cluster, namespace, kind, name, user_name,
	attempt, state, cause_code,
	created_at, started_at, finished_at, deleted_at, listed_at,
	task, cause, stamp, placeholder, terms,
	` + versionColumns + `
)
SELECT *
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[],
	$7::integer[], $8::text[], $9::text[],
	$10::timestamptz[], $11::timestamptz[], $12::timestamptz[], $13::timestamptz[], $14::timestamptz[],
	$15::jsonb[], $16::jsonb[], $17::bigint[], $18::boolean[], $19::tsvector[],
	$20::bigint[], $21::bigint[], $22::bigint[]
)`

const upsertTasks = insertTasks + `
ON CONFLICT (id) DO UPDATE SET
	cluster = excluded.cluster,
	namespace = excluded.namespace,
	kind = excluded.kind,
	name = excluded.name,
	user_name = excluded.user_name,
	attempt = excluded.attempt,
	state = excluded.state,
	cause_code = excluded.cause_code,
	created_at = excluded.created_at,
	started_at = excluded.started_at,
	finished_at = excluded.finished_at,
	deleted_at = excluded.deleted_at,
	-- A task with no time of creation keeps its place in lists.
	listed_at = coalesce(excluded.created_at, old.listed_at),
	task = excluded.task,
	cause = excluded.cause,
	stamp = excluded.stamp,
	placeholder = false,
	terms = excluded.terms,
	` + setVersion + `
WHERE old.placeholder OR ` + mayOverwrite

// taskRows returns the latest state of each task that has a task event among the entries.
func taskRows(entries []*Entry) []row {
	taskID := func(e *Entry) string {
		if e.kind() != events.KindTask {
			return ""
		}
		return e.task().ID
	}
	return rowsByKey(entries, taskID, func(h history) row { return taskRow(h.latest()) })
}

// A placeholder is the record of a task that so far has only been referred to by
// other events, such as its pods'. The first task event replaces it.
const insertPlaceholderTasks = insertTasks + `
ON CONFLICT (id) DO NOTHING`

// placeholderTaskRows returns a placeholder for each task that the entries refer to.
func placeholderTaskRows(entries []*Entry) []row {
	// A task event in the same batch makes a placeholder needless, unless it lacks the
	// time of creation. The task is then listed at the time of its first mention.
	described := map[string]bool{}
	for _, e := range entries {
		if e.kind() == events.KindTask && !e.task().CreatedAt.IsZero() {
			described[e.task().ID] = true
		}
	}

	referredTaskID := func(e *Entry) string {
		// An alert makes no placeholder. It can outlive its task, and nothing would
		// ever end a record that was made then.
		if kind := e.kind(); kind == events.KindTask || kind == events.KindAlert {
			return ""
		}
		task := e.task()
		if task == nil || described[task.ID] {
			return ""
		}
		return task.ID
	}
	return rowsByKey(entries, referredTaskID, func(h history) row { return taskRow(h.first()) })
}

// taskRow makes a task's row from a task event, or a placeholder from any other.
func taskRow(e *Entry) row {
	raw := e.rawParts()
	task := e.task()
	isPlaceholder := e.kind() != events.KindTask

	// The cause and the version of another object's event are that object's, not the task's.
	var causeCode, causeDoc *string
	var taskVersion version
	if !isPlaceholder {
		taskVersion = e.version
		causeCode = e.causeCode()
		causeDoc = nullableJSON(raw.Cause)
	}
	state := cmp.Or(task.State, events.StateUnknown)
	listedAt := cmp.Or(nullableTime(task.CreatedAt), nullableTime(e.event.Time))

	return row{
		e.taskID(),                    // id
		e.cluster(),                   // cluster
		e.namespace(),                 // namespace
		storable.Key(task.Kind),       // kind
		storable.Key(task.Name),       // name
		nullableKey(task.User),        // user_name
		task.Attempt,                  // attempt
		storable.Key(string(state)),   // state
		causeCode,                     // cause_code
		nullableTime(task.CreatedAt),  // created_at
		nullableTime(task.StartedAt),  // started_at
		nullableTime(task.FinishedAt), // finished_at
		nullableTime(task.DeletedAt),  // deleted_at
		listedAt,                      // listed_at
		nullableJSON(raw.Task),        // task
		causeDoc,                      // cause
		e.Cursor.Stamp,                // stamp
		isPlaceholder,                 // placeholder
		taskTerms(e, causeDoc != nil), // terms
		taskVersion.revision,          // object_revision
		taskVersion.observed,          // observed_micros
		taskVersion.countedAfter,      // counted_after_micros
	}
}

// taskTerms returns the words and labels by which a task can be found.
func taskTerms(e *Entry, includeCause bool) string {
	task := e.task()
	texts := []string{task.Name, e.event.Data.Namespace, task.Kind, task.User, task.ID, task.ExternalID}
	if task.Parent != nil {
		texts = append(texts, task.Parent.Name)
	}
	if cause := e.event.Data.Cause; includeCause && cause != nil {
		code := string(cause.Code)
		codeAsOneWord := strings.ReplaceAll(code, "_", "") // People type OOMKilled, as Kubernetes does.
		texts = append(texts, code, codeAsOneWord, cause.Reason, cause.Signature, cause.Summary)
	}
	return terms.Vector(task.Labels, texts...)
}

// upsertFailedAttempts records the root cause of each failed attempt, and returns the
// attempt's pods for [staleLosses]. It does so only for a cause that is new or has
// changed. Otherwise each later event of a large task would read all of its pods.
const upsertFailedAttempts = `
WITH changed AS (
	INSERT INTO taskwire.failed_attempts AS old (task_id, attempt, code, fault, failed_at, checkpoint_seconds, stamp)
	SELECT *
	FROM unnest($1::text[], $2::integer[], $3::text[], $4::text[], $5::timestamptz[], $6::bigint[], $7::bigint[])
	ON CONFLICT (task_id, attempt) DO UPDATE SET
		code = excluded.code,
		fault = excluded.fault,
		failed_at = excluded.failed_at,
		stamp = excluded.stamp
	WHERE (old.code, old.fault, old.failed_at) IS DISTINCT FROM (excluded.code, excluded.fault, excluded.failed_at)
		AND ` + mayOverwrite + `
	RETURNING task_id, attempt
)
SELECT uid, CASE WHEN restarts > 0 THEN 0 END
FROM changed
CROSS JOIN LATERAL (
	SELECT uid, restarts
	FROM taskwire.pod_records
	WHERE task_id = changed.task_id AND attempt = changed.attempt AND (state <> 'succeeded' OR restarts > 0)
	OFFSET 0
) pods`

type attemptKey struct {
	taskID  string
	attempt int
}

// failedAttemptRows returns the latest root cause of each failed attempt among the entries.
func failedAttemptRows(entries []*Entry) []row {
	keyOf := func(e *Entry) attemptKey {
		if e.kind() != events.KindTask || e.task().State != events.StateFailed {
			return attemptKey{}
		}
		return attemptKey{taskID: e.task().ID, attempt: e.task().Attempt}
	}
	return rowsByKey(entries, keyOf, failedAttemptRow)
}

func failedAttemptRow(h history) row {
	e := h.latest()
	code := ptr.Deref(e.causeCode(), string(events.CauseUnknown))
	fault := ptr.Deref(e.causeFault(), string(events.FaultUnknown))
	failedAt := e.task().FinishedAt
	if cause := e.event.Data.Cause; cause != nil {
		failedAt = cmp.Or(cause.At, failedAt)
	}
	checkpoint := checkpointSeconds(h.first().task().Annotations)
	return row{e.taskID(), e.task().Attempt, code, fault, nullableTime(failedAt), checkpoint, e.Cursor.Stamp}
}
