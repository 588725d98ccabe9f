package store

import (
	"cmp"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const insertTasks = `
INSERT INTO taskwire.task_records AS old (id, cluster, namespace, kind, name, user_name, attempt, state, cause_code,
	created_at, started_at, finished_at, deleted_at, listed_at, task, cause, stamp, placeholder, terms)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::integer[], $8::text[], $9::text[],
	$10::timestamptz[], $11::timestamptz[], $12::timestamptz[], $13::timestamptz[], $14::timestamptz[], $15::jsonb[], $16::jsonb[],
	$17::bigint[], $18::boolean[], $19::tsvector[])`

const upsertTasks = insertTasks + `
ON CONFLICT (id) DO UPDATE SET
	cluster = excluded.cluster, namespace = excluded.namespace, kind = excluded.kind, name = excluded.name,
	user_name = excluded.user_name, attempt = excluded.attempt, state = excluded.state, cause_code = excluded.cause_code,
	created_at = excluded.created_at, started_at = excluded.started_at, finished_at = excluded.finished_at,
	deleted_at = excluded.deleted_at, listed_at = coalesce(excluded.created_at, old.listed_at),
	task = excluded.task, cause = excluded.cause, stamp = excluded.stamp, placeholder = false, terms = excluded.terms
WHERE old.placeholder OR ` + whenNewer

const insertPlaceholders = insertTasks + ` ON CONFLICT (id) DO NOTHING`

// taskRows has the latest state of each task that a task event describes.
func taskRows(entries []*Entry) []row {
	return fold(entries, func(e *Entry) string {
		if e.event.Type.Kind() != events.KindTask {
			return ""
		}
		return e.task().ID
	}, func(h history) row {
		e := h.latest()
		return taskRow(e, e.causeCode(), optionalJSON(e.parts.Cause))
	})
}

// placeholderRows stand in for tasks that other events refer to, until a task
// event comes. The cause on such an event is not the task's. An alert makes none:
// it can outlive its task, which nothing would then ever end.
func placeholderRows(entries []*Entry) []row {
	described := map[string]bool{}
	for _, e := range entries {
		if e.event.Type.Kind() == events.KindTask && !e.task().CreatedAt.IsZero() {
			described[e.task().ID] = true
		}
	}
	return fold(entries, func(e *Entry) string {
		if kind := e.event.Type.Kind(); kind == events.KindTask || kind == events.KindAlert || e.task() == nil || described[e.task().ID] {
			return ""
		}
		return e.task().ID
	}, func(h history) row { return taskRow(h[0], nil, nil) })
}

func taskRow(e *Entry, causeCode, cause *string) row {
	t := e.task()
	return row{
		e.taskID(), e.cluster(), e.namespace(), storable.Key(t.Kind), storable.Key(t.Name), optionalKey(t.User),
		t.Attempt, storable.Key(string(cmp.Or(t.State, events.StateUnknown))), causeCode,
		optionalTime(t.CreatedAt), optionalTime(t.StartedAt), optionalTime(t.FinishedAt), optionalTime(t.DeletedAt),
		cmp.Or(optionalTime(t.CreatedAt), optionalTime(e.event.Time)), optionalJSON(e.parts.Task), cause,
		e.Cursor.Stamp, e.event.Type.Kind() != events.KindTask, taskTerms(e, cause != nil),
	}
}

func taskTerms(e *Entry, withCause bool) string {
	t := e.task()
	texts := []string{t.Name, e.event.Data.Namespace, t.Kind, t.User, t.ID, t.ExternalID}
	if t.Parent != nil {
		texts = append(texts, t.Parent.Name)
	}
	if cause := e.event.Data.Cause; withCause && cause != nil {
		texts = append(texts, string(cause.Code), cause.Summary)
	}
	return terms.Vector(t.Labels, texts...)
}

// upsertFailures passes an attempt's root cause on to its pods, but only when it
// is news: each later event of a large task would otherwise read them all.
const upsertFailures = `
WITH news AS (
	INSERT INTO taskwire.failed_attempts AS old (task_id, attempt, code, fault, stamp)
	SELECT * FROM unnest($1::text[], $2::integer[], $3::text[], $4::text[], $5::bigint[])
	ON CONFLICT (task_id, attempt) DO UPDATE SET code = excluded.code, fault = excluded.fault, stamp = excluded.stamp
	WHERE (old.code, old.fault) <> (excluded.code, excluded.fault) AND ` + whenNewer + `
	RETURNING task_id, attempt, code, fault
)
UPDATE taskwire.pod_records p SET root_code = news.code, root_fault = news.fault
FROM news WHERE p.task_id = news.task_id AND p.attempt = news.attempt AND p.task_id = ANY($1::text[])`

func failureRows(entries []*Entry) []row {
	type key struct {
		id      string
		attempt int
	}
	return fold(entries, func(e *Entry) key {
		if e.event.Type.Kind() != events.KindTask || e.task().State != events.StateFailed {
			return key{}
		}
		return key{e.task().ID, e.task().Attempt}
	}, func(h history) row {
		e, unknown := h.latest(), new(string(events.CauseUnknown))
		return row{e.taskID(), e.task().Attempt, cmp.Or(e.causeCode(), unknown), cmp.Or(e.causeFault(), unknown), e.Cursor.Stamp}
	})
}
