package store

import (
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const upsertNodes = `
INSERT INTO taskwire.node_records AS old (
	id, cluster, name, uid,
	ready, cordoned, cause_code,
	created_at, deleted_at,
	node, cause, stamp,
	` + versionColumns + `
)
SELECT *
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[],
	$5::boolean[], $6::boolean[], $7::text[],
	$8::timestamptz[], $9::timestamptz[],
	$10::jsonb[], $11::jsonb[], $12::bigint[],
	$13::bigint[], $14::bigint[], $15::bigint[]
)
ON CONFLICT (cluster, name, uid) DO UPDATE SET
	ready = excluded.ready,
	cordoned = excluded.cordoned,
	cause_code = excluded.cause_code,
	created_at = excluded.created_at,
	deleted_at = excluded.deleted_at,
	node = excluded.node,
	cause = excluded.cause,
	stamp = excluded.stamp,
	` + setVersion + `
WHERE ` + mayOverwrite

// nodeKey includes the UID, because a node that comes back under its old name is
// another machine and gets another record.
type nodeKey struct{ cluster, name, uid string }

// nodeRows returns the latest state of each node among the entries.
func nodeRows(entries []*Entry) []row {
	keyOf := func(e *Entry) nodeKey {
		if e.kind() != events.KindNode {
			return nodeKey{}
		}
		data := &e.event.Data
		return nodeKey{cluster: data.Cluster, name: data.Node.Name, uid: data.Node.UID}
	}
	return rowsByKey(entries, keyOf, nodeRow)
}

func nodeRow(h history) row {
	e := h.latest()
	raw := e.rawParts()
	node := e.event.Data.Node
	id := e.event.Data.Cluster + "/" + node.Name + "/" + node.UID
	return row{
		storable.Key(id),             // id
		e.cluster(),                  // cluster
		storable.Key(node.Name),      // name
		storable.Key(node.UID),       // uid
		node.Ready,                   // ready
		node.Cordoned,                // cordoned
		e.causeCode(),                // cause_code
		nullableTime(node.CreatedAt), // created_at
		nullableTime(node.DeletedAt), // deleted_at
		nullableJSON(raw.Node),       // node
		nullableJSON(raw.Cause),      // cause
		e.Cursor.Stamp,               // stamp
		e.version.revision,           // object_revision
		e.version.observed,           // observed_micros
		e.version.countedAfter,       // counted_after_micros
	}
}
