package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const upsertAlerts = `
INSERT INTO taskwire.alert_records AS old (
	id, cluster, namespace, task_id,
	state, pods, cause_code,
	opened_at, resolved_at,
	alert, cause, stamp,
	` + versionColumns + `
)
SELECT *
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[],
	$5::text[], $6::integer[], $7::text[],
	$8::timestamptz[], $9::timestamptz[],
	$10::jsonb[], $11::jsonb[], $12::bigint[],
	$13::bigint[], $14::bigint[], $15::bigint[]
)
ON CONFLICT (id) DO UPDATE SET
	cluster = excluded.cluster,
	namespace = excluded.namespace,
	task_id = excluded.task_id,
	state = excluded.state,
	pods = excluded.pods,
	cause_code = excluded.cause_code,
	opened_at = excluded.opened_at,
	resolved_at = excluded.resolved_at,
	alert = excluded.alert,
	cause = excluded.cause,
	stamp = excluded.stamp,
	` + setVersion + `
WHERE ` + mayOverwrite

// alertRows returns the latest state of each alert among the entries.
func alertRows(entries []*Entry) []row {
	alertID := func(e *Entry) string {
		if e.kind() != events.KindAlert {
			return ""
		}
		return e.event.Data.Alert.ID
	}
	return rowsByKey(entries, alertID, alertRow)
}

func alertRow(h history) row {
	e := h.latest()
	raw := e.rawParts()
	alert := e.event.Data.Alert
	state := "open"
	if e.event.Type == events.AlertResolved || alert.Resolution != "" {
		state = "resolved"
	}
	return row{
		storable.Key(alert.ID),         // id
		e.cluster(),                    // cluster
		e.namespace(),                  // namespace
		e.taskID(),                     // task_id
		state,                          // state
		alert.Pods,                     // pods
		e.causeCode(),                  // cause_code
		nullableTime(alert.OpenedAt),   // opened_at
		nullableTime(alert.ResolvedAt), // resolved_at
		nullableJSON(raw.Alert),        // alert
		nullableJSON(raw.Cause),        // cause
		e.Cursor.Stamp,                 // stamp
		e.version.revision,             // object_revision
		e.version.observed,             // observed_micros
		e.version.countedAfter,         // counted_after_micros
	}
}
