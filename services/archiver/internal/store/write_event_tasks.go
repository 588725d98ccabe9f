package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// An event may name an object but no task, as when a Kubernetes Event reaches the
// watcher before its pod does. It still belongs in the task's timeline, so the
// archive fills in its task_id from the object. If the object is on record already,
// selectObjectTasks finds its task. If it comes later, linkEarlierEvents goes back
// to the event.

// selectObjectTasks returns the UID and the task of each object that is on record,
// either as a pod of a task or as a task itself.
const selectObjectTasks = `
SELECT uid, task_id
FROM taskwire.pod_records
WHERE uid = ANY($1::text[]) AND task_id IS NOT NULL
UNION ALL
SELECT id, id
FROM taskwire.task_records t
WHERE id = ANY($1::text[])
	AND NOT EXISTS (SELECT FROM taskwire.pod_records WHERE uid = t.id AND task_id IS NOT NULL)`

// tasklessObjectRows returns the objects of the events that name no task.
func tasklessObjectRows(entries []*Entry) []row {
	objectUID := func(e *Entry) string {
		if e.task() != nil {
			return ""
		}
		return e.objectUID()
	}
	return rowsByKey(entries, objectUID, func(h history) row {
		return row{storable.Key(h.first().objectUID())}
	})
}

// linkEarlierEvents gives a task to the events that came before their object. It
// runs before the batch's records are written, so that it searches the log only for
// objects that are new.
const linkEarlierEvents = `
UPDATE taskwire.event_log e
SET task_id = new_object.task_id
FROM (
	SELECT *
	FROM unnest($1::text[], $2::text[]) AS incoming (uid, task_id)
	WHERE NOT EXISTS (SELECT FROM taskwire.pod_records p WHERE p.uid = incoming.uid AND p.task_id IS NOT NULL)
		AND NOT EXISTS (SELECT FROM taskwire.task_records t WHERE t.id = incoming.uid)
	OFFSET 0 -- Makes the planner filter the objects before it searches the log.
) new_object
WHERE e.object_uid = new_object.uid AND e.task_id IS NULL`

// objectTaskRows pairs each pod, and each task's own object, with its task.
func objectTaskRows(entries []*Entry) []row {
	var rows []row
	seen := map[string]bool{}
	add := func(uid, taskID string) {
		if !seen[uid] {
			seen[uid] = true
			rows = append(rows, row{storable.Key(uid), storable.Key(taskID)})
		}
	}

	for _, e := range entries {
		task := e.task()
		if task == nil {
			continue
		}
		add(task.ID, task.ID)
		if e.kind() == events.KindPod {
			add(e.event.Data.Pod.UID, task.ID)
		}
	}
	return rows
}
