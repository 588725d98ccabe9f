package store

import (
	"cmp"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const insertTasks = `
INSERT INTO taskwire.task_records AS old (id, cluster, namespace, kind, name, user_name, attempt, state, cause_code,
	created_at, started_at, finished_at, deleted_at, listed_at, task, cause, stamp, placeholder)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::integer[], $8::text[], $9::text[],
	$10::timestamptz[], $11::timestamptz[], $12::timestamptz[], $13::timestamptz[], $14::timestamptz[], $15::jsonb[], $16::jsonb[],
	$17::bigint[], $18::boolean[])`

const upsertTasks = insertTasks + `
ON CONFLICT (id) DO UPDATE SET
	cluster = excluded.cluster, namespace = excluded.namespace, kind = excluded.kind, name = excluded.name,
	user_name = excluded.user_name, attempt = excluded.attempt, state = excluded.state, cause_code = excluded.cause_code,
	created_at = excluded.created_at, started_at = excluded.started_at, finished_at = excluded.finished_at,
	deleted_at = excluded.deleted_at, listed_at = coalesce(excluded.created_at, old.listed_at),
	task = excluded.task, cause = excluded.cause, stamp = excluded.stamp, placeholder = false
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
	return fold(entries, func(e *Entry) string {
		if kind := e.event.Type.Kind(); kind == events.KindTask || kind == events.KindAlert || e.task() == nil {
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
		e.Cursor.Stamp, e.event.Type.Kind() != events.KindTask,
	}
}
