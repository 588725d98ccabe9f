package store

// This file orders the states of one task, pod, node or alert.
//
// Neither of an event's two signs of age is enough alone. Revisions start again when a watcher has lost its state or
// the stream was restored, and times go backwards when a leader with a slower clock takes over. So an event is old
// only if it is newer by neither.

import (
	"math"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// maxClockError is how far apart the clocks of two healthy servers are taken to be.
const maxClockError = time.Minute

// version is how far an object has come. Its times are in Unix microseconds. The zero version is an unknown one.
type version struct {
	revision int64
	// observed is the latest time at which any of its states was observed.
	observed int64
	// countedAfter is a time up to which a higher revision proves nothing. Either the revisions started again after
	// it, or a snapshot showed that the object was gone by then.
	countedAfter int64
}

func (v version) isKnown() bool { return v.revision > 0 }

// isOlderThan reports whether an event's version is news to a record that has v.
func (v version) isOlderThan(next version) bool {
	if next.revision > v.revision {
		return next.observed > v.countedAfter
	}
	return next.observed > v.observed
}

// isSameAs reports whether an event's version is that of a record that has v, so that only the event's id can say
// whether it is new.
func (v version) isSameAs(next version) bool {
	return next.revision == v.revision && next.observed == v.observed && next.observed >= v.countedAfter
}

// then returns the version of a record that had v, and has taken an event with version next.
func (v version) then(next version) version {
	if !next.isKnown() {
		return v
	}
	if next.revision <= v.revision {
		v.countedAfter = v.observed
	}
	v.revision = next.revision
	v.observed = max(v.observed, next.observed)
	return v
}

// eventVersion returns the version that the entry's event gives its object. It is unknown if the event lacks a
// revision or a time of observation, as another program's may.
func (e *Entry) eventVersion() version {
	data := &e.event.Data
	if data.Revision == 0 || data.ObservedAt.IsZero() {
		return version{}
	}
	observedAt := data.ObservedAt
	if e.isFromTheFuture() {
		// Such a time would make every later event look old.
		observedAt = e.Stored()
	}
	return version{revision: int64(min(data.Revision, math.MaxInt64)), observed: observedAt.UnixMicro()}
}

// isFromTheFuture reports whether the event claims to have been observed after the stream had stored it.
func (e *Entry) isFromTheFuture() bool {
	return e.event.Data.ObservedAt.After(e.Stored().Add(maxClockError))
}

// recordKey identifies the record of a task, a pod, a node or an alert.
type recordKey struct {
	kind events.Kind
	id   string
	// Only a node needs these two.
	cluster, name string
}

// recordKey returns the zero key for an event of a kind that has no records.
func (e *Entry) recordKey() recordKey {
	data := &e.event.Data
	key := recordKey{kind: e.kind()}
	switch key.kind {
	case events.KindTask:
		key.id = storable.Key(data.Task.ID)
	case events.KindPod:
		key.id = storable.Key(data.Pod.UID)
	case events.KindAlert:
		key.id = storable.Key(data.Alert.ID)
	case events.KindNode:
		key.id = storable.Key(data.Node.UID)
		key.cluster = e.cluster()
		key.name = storable.Key(data.Node.Name)
	default:
		return recordKey{}
	}
	return key
}

// recordVersion is the version and the stamp of a record.
type recordVersion struct {
	version
	stamp int64
}

// recordVersions has the objects that are on record. A task's placeholder does not count.
type recordVersions map[recordKey]recordVersion

// selectRecordVersions takes the fields of some recordKeys, and gives each one that has a record.
const selectRecordVersions = `
SELECT wanted.*, found.*
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS wanted (kind, id, cluster, name)
CROSS JOIN LATERAL (
	SELECT ` + versionColumns + `, stamp FROM taskwire.pod_records WHERE wanted.kind = 'pod' AND uid = wanted.id
	UNION ALL
	SELECT ` + versionColumns + `, stamp FROM taskwire.task_records
	WHERE wanted.kind = 'task' AND id = wanted.id AND NOT placeholder
	UNION ALL
	SELECT ` + versionColumns + `, stamp FROM taskwire.alert_records WHERE wanted.kind = 'alert' AND id = wanted.id
	UNION ALL
	SELECT ` + versionColumns + `, stamp FROM taskwire.node_records
	WHERE wanted.kind = 'node' AND (name, cluster, uid) = (wanted.name, wanted.cluster, wanted.id)
	OFFSET 0 -- Makes this one index lookup for each object.
) found`

// versionColumns hold a [version], in the order of its fields. setVersion is for an upsert.
const (
	versionColumns = `object_revision, observed_micros, counted_after_micros`
	setVersion     = `object_revision = excluded.object_revision,
	observed_micros = excluded.observed_micros,
	counted_after_micros = excluded.counted_after_micros`
)

// read returns the statement that fills in the versions of the entries' objects.
func (versions recordVersions) read(entries []*Entry) bulkStatement {
	rows := rowsByKey(entries, (*Entry).recordKey, func(h history) row {
		key := h.first().recordKey()
		return row{string(key.kind), key.id, key.cluster, key.name}
	})
	return bulkStatement{sql: selectRecordVersions, rows: rows, onResult: func(columns [][]byte) {
		key := recordKey{
			kind:    events.Kind(columns[0]),
			id:      string(columns[1]),
			cluster: string(columns[2]),
			name:    string(columns[3]),
		}
		versions[key] = recordVersion{
			version: version{
				revision:     parseBigint(columns[4]),
				observed:     parseBigint(columns[5]),
				countedAfter: parseBigint(columns[6]),
			},
			stamp: parseBigint(columns[7]),
		}
	}}
}

func parseBigint(column []byte) int64 {
	number, _ := strconv.ParseInt(string(column), 10, 64) // Postgres wrote it.
	return number
}

// stampMicros converts a stamp to the unit of a version's times.
func stampMicros(stamp int64) int64 { return time.Unix(0, stamp).UnixMicro() }
