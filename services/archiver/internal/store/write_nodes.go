package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const upsertNodes = `
INSERT INTO taskwire.node_records AS old (cluster, name, uid, ready, cordoned, cause_code, created_at, deleted_at, node, cause, stamp, id)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::boolean[], $5::boolean[], $6::text[],
	$7::timestamptz[], $8::timestamptz[], $9::jsonb[], $10::jsonb[], $11::bigint[], $12::text[])
ON CONFLICT (cluster, name, uid) DO UPDATE SET
	ready = excluded.ready, cordoned = excluded.cordoned, cause_code = excluded.cause_code,
	created_at = excluded.created_at, deleted_at = excluded.deleted_at, node = excluded.node, cause = excluded.cause,
	stamp = excluded.stamp
WHERE ` + whenNewer

func nodeRows(entries []*Entry) []row {
	type key struct{ cluster, name, uid string }
	return fold(entries, func(e *Entry) key {
		if e.event.Type.Kind() != events.KindNode {
			return key{}
		}
		return key{e.event.Data.Cluster, e.event.Data.Node.Name, e.event.Data.Node.UID}
	}, func(h history) row {
		e := h.latest()
		n := e.event.Data.Node
		return row{
			e.cluster(), storable.Key(n.Name), storable.Key(n.UID), n.Ready, n.Cordoned, e.causeCode(),
			optionalTime(n.CreatedAt), optionalTime(n.DeletedAt), optionalJSON(e.parts.Node), optionalJSON(e.parts.Cause), e.Cursor.Stamp,
			storable.Key(e.event.Data.Cluster + "/" + n.Name + "/" + n.UID),
		}
	})
}
