package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const upsertAlerts = `
INSERT INTO taskwire.alert_records AS old (id, cluster, namespace, task_id, state, pods, cause_code, opened_at, resolved_at, alert, cause, stamp)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::integer[], $7::text[],
	$8::timestamptz[], $9::timestamptz[], $10::jsonb[], $11::jsonb[], $12::bigint[])
ON CONFLICT (id) DO UPDATE SET
	cluster = excluded.cluster, namespace = excluded.namespace, task_id = excluded.task_id, state = excluded.state,
	pods = excluded.pods, cause_code = excluded.cause_code, opened_at = excluded.opened_at,
	resolved_at = excluded.resolved_at, alert = excluded.alert, cause = excluded.cause, stamp = excluded.stamp
WHERE ` + whenNewer

func alertRows(entries []*Entry) []row {
	return fold(entries, func(e *Entry) string {
		if e.event.Type.Kind() != events.KindAlert {
			return ""
		}
		return e.event.Data.Alert.ID
	}, func(h history) row {
		e := h.latest()
		a, state := e.event.Data.Alert, "open"
		if e.event.Type == events.AlertResolved || a.Resolution != "" {
			state = "resolved"
		}
		return row{
			storable.Key(a.ID), e.cluster(), e.namespace(), e.taskID(), state, a.Pods, e.causeCode(),
			optionalTime(a.OpenedAt), optionalTime(a.ResolvedAt), optionalJSON(e.parts.Alert), optionalJSON(e.parts.Cause), e.Cursor.Stamp,
		}
	})
}
