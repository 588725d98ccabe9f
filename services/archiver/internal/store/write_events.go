package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const addEventDays = `SELECT taskwire.add_event_days($1::timestamptz[])`

// eventDays has one time from each day on which there is a routine event.
func eventDays(entries []*Entry) []row {
	return fold(entries, func(e *Entry) time.Time {
		if tierOf(e.event.Type) != routine {
			return time.Time{}
		}
		return e.event.Time.UTC().Truncate(day)
	}, func(h history) row { return row{storable.Time(h.latest().event.Time)} })
}

// The tiers in which an event can begin.
const (
	routine = "routine"
	trouble = "trouble"
)

// tierOf keeps the few events of nodes and watchers with the trouble that they explain.
func tierOf(t events.Type) string {
	switch t.Kind() {
	case events.KindNode, events.KindAlert, events.KindLog, events.KindWatcher:
		return trouble
	default:
	}
	switch t.Verb() {
	case "failed", "restarted", "stuck", "unschedulable", "warning", "unavailable":
		return trouble
	}
	return routine
}

func eventTerms(e *Entry) *string {
	k := e.event.Data.Event
	if k == nil {
		return nil
	}
	return new(terms.Vector(nil, k.Reason, k.Object.Kind, k.Object.Name, k.Node, k.Message))
}

const upsertFeeds = `
INSERT INTO taskwire.feeds (cluster, heard_at) SELECT * FROM unnest($1::text[], $2::timestamptz[])
ON CONFLICT (cluster) DO UPDATE SET heard_at = excluded.heard_at`

func feedRows(entries []*Entry) []row {
	return fold(entries, func(e *Entry) string { return e.heard }, func(h history) row {
		return row{storable.Key(h.latest().heard), h.latest().Stored()}
	})
}

const claimIDs = `
INSERT INTO taskwire.event_ids (id, stored_at, routine) SELECT * FROM unnest($1::text[], $2::timestamptz[], $3::boolean[])
ON CONFLICT (id) DO NOTHING RETURNING id`

const selectOwners = `
SELECT uid, task_id FROM taskwire.pod_records WHERE uid = ANY($1::text[]) AND task_id IS NOT NULL
UNION ALL SELECT id, id FROM taskwire.task_records t WHERE id = ANY($1::text[])
	AND NOT EXISTS (SELECT FROM taskwire.pod_records WHERE uid = t.id AND task_id IS NOT NULL)`

const copyEvents = `COPY taskwire.event_log
(id, tier, stream, stream_seq, stored_at, type, subject, cluster, namespace, name, task_id, object_uid, time, terms, data) FROM STDIN`

// insertEvents stores the first event of each id, and returns how many were new.
// One that names no task gets the task of its object, if that is known.
func insertEvents(ctx context.Context, tx pgx.Tx, entries []*Entry) (int, error) {
	ids := fold(entries, func(e *Entry) string { return e.event.ID }, func(h history) row {
		return row{storable.Key(h[0].event.ID), h[0].Stored(), tierOf(h[0].event.Type) == routine}
	})
	strays := fold(entries, func(e *Entry) string {
		if e.task() != nil {
			return ""
		}
		return objectUID(&e.event.Data)
	}, func(h history) row { return row{storable.Key(objectUID(&h[0].event.Data))} })
	answers, err := run(ctx, tx, step{claimIDs, ids}, step{selectOwners, strays})
	if err != nil {
		return 0, err
	}
	fresh, owners := make(map[string]bool, len(ids)), map[string]*string{}
	for _, id := range answers[0] {
		fresh[string(id[0])] = true
	}
	for _, pair := range answers[1] {
		owners[string(pair[0])] = new(string(pair[1]))
	}

	rows := make([]row, 0, len(fresh))
	for _, e := range entries {
		id, object := storable.Key(e.event.ID), objectUID(&e.event.Data)
		if !fresh[id] {
			continue
		}
		delete(fresh, id)
		// Only the subject names an object of a kind that this version does not know.
		name := cmp.Or(e.event.Name(), strings.TrimPrefix(e.event.Subject, e.event.Data.Namespace+"/"))
		rows = append(rows, row{
			id, tierOf(e.event.Type), e.Cursor.Stream, e.Cursor.Seq, e.Stored(), storable.Key(string(e.event.Type)),
			storable.Text(e.event.Subject), e.cluster(), e.namespace(), optionalKey(name), cmp.Or(e.taskID(), owners[storable.Key(object)]),
			optionalKey(object), storable.Time(e.event.Time), eventTerms(e), string(e.data),
		})
	}
	return len(rows), copyRows(ctx, tx, copyEvents, rows)
}

// objectUID is the Kubernetes object that an event concerns, below its task.
func objectUID(data *events.Data) string {
	switch {
	case data.Event != nil:
		return data.Event.Object.UID
	case data.Log != nil:
		return data.Log.PodUID
	case data.Service != nil:
		return data.Service.UID
	case data.Resource != nil:
		return data.Resource.UID
	case data.Pod != nil:
		return data.Pod.UID
	case data.Node != nil:
		return data.Node.UID
	}
	return ""
}

// adoptEvents gives a task to the events that came before their object. It runs
// before the records are written, to search only for objects that are new.
const adoptEvents = `
UPDATE taskwire.event_log e SET task_id = known.task_id
FROM (
	SELECT * FROM unnest($1::text[], $2::text[]) AS named (uid, task_id)
	WHERE NOT EXISTS (SELECT FROM taskwire.pod_records p WHERE p.uid = named.uid AND p.task_id IS NOT NULL)
		AND NOT EXISTS (SELECT FROM taskwire.task_records t WHERE t.id = named.uid)
	OFFSET 0
) known
WHERE e.object_uid = known.uid AND e.task_id IS NULL`

// ownerRows pairs each pod, and each task's own object, with its task.
func ownerRows(entries []*Entry) []row {
	var rows []row
	seen := map[string]bool{}
	add := func(uid, task string) {
		if !seen[uid] {
			seen[uid], rows = true, append(rows, row{storable.Key(uid), storable.Key(task)})
		}
	}
	for _, e := range entries {
		if task := e.task(); task != nil {
			add(task.ID, task.ID)
			if e.event.Type.Kind() == events.KindPod {
				add(e.event.Data.Pod.UID, task.ID)
			}
		}
	}
	return rows
}

// maxSetAside is how much of a refused message is kept.
const maxSetAside = 64 << 10

const insertSetAside = `
INSERT INTO taskwire.set_aside (stream, stream_seq, stored_at, subject, reason, size, body)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::text[], $5::text[], $6::integer[], $7::bytea[])
ON CONFLICT DO NOTHING`

func setAsideRows(entries []*Entry) []row {
	rows := make([]row, len(entries))
	for i, e := range entries {
		body := append([]byte{}, e.Data[:min(len(e.Data), maxSetAside)]...) // Not nil, which is NULL.
		rows[i] = row{
			e.Cursor.Stream, e.Cursor.Seq, e.Stored(), storable.Text(e.Subject), storable.Text(e.Refusal.Error()), len(e.Data), body,
		}
	}
	return rows
}
