package store

// Anyone who may publish can put an old event on the stream again, as a tool that copies messages does. This file
// keeps such an event from every table. One that the archive has stored before is passed over. One that only looks old
// is set aside, where an operator sees it, since a wrong clock could be the reason too.

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

var (
	errRepeated = errors.New("the event has been stored before")

	errOlderThanRecord    = oldEventError("its object's record")
	errOlderThanSnapshot  = oldEventError("a snapshot that lacks its object")
	errOlderThanRetention = oldEventError("events that retention has removed")
)

func oldEventError(newer string) error {
	return errors.New("the event is older than " + newer + ": it was published again, or its publisher's clock is slow")
}

// keepNews returns the entries that say something new, and sets their isRepeat and version. It gives a SetAsideReason
// to each of the others that has not been stored before.
func keepNews(ctx context.Context, tx pgx.Tx, entries []*Entry) ([]*Entry, error) {
	known, err := readMemory(ctx, tx, entries)
	if err != nil {
		return nil, err
	}

	news := make([]*Entry, 0, len(entries))
	for _, e := range entries {
		id := storable.Key(e.event.ID)
		e.isRepeat = !known.newIDs[id]
		delete(known.newIDs, id) // The batch may have the same event again.

		reason := known.whyOld(e)
		if reason == nil {
			known.advanceRecord(e)
			news = append(news, e)
		} else if !e.isRepeat {
			e.SetAsideReason = reason
		}
	}
	return news, nil
}

// memory is what the archive knows about the events of a batch.
type memory struct {
	newIDs  map[string]bool
	records recordVersions
	// snapshots has the last snapshot applied of each role.
	snapshots map[string]appliedSnapshot
	// idsPrunedThrough has the rows of pruned_ids, by whether they are for routine events.
	idsPrunedThrough map[bool]int64
}

// appliedSnapshot has a snapshot's stamp, and the column settled_micros.
type appliedSnapshot struct{ stamp, settled int64 }

// insertEventIDs records the events' ids, and returns those that it had not seen before.
const insertEventIDs = `
INSERT INTO taskwire.event_ids (id, stored_at, routine)
SELECT *
FROM unnest($1::text[], $2::timestamptz[], $3::boolean[])
ON CONFLICT (id) DO NOTHING
RETURNING id`

func eventIDRows(entries []*Entry) []row {
	eventID := func(e *Entry) string { return e.event.ID }
	return rowsByKey(entries, eventID, func(h history) row {
		e := h.first()
		return row{storable.Key(e.event.ID), e.Stored(), e.isRoutine()}
	})
}

const selectAppliedSnapshots = `SELECT role, applied, settled_micros FROM taskwire.repairs WHERE role = ANY($1::text[])`

const selectPrunedIDs = `SELECT routine, through_micros FROM taskwire.pruned_ids WHERE routine = ANY($1::boolean[])`

// readMemory also records the entries' ids, all in one round trip.
func readMemory(ctx context.Context, tx pgx.Tx, entries []*Entry) (memory, error) {
	m := memory{
		newIDs:           make(map[string]bool, len(entries)),
		records:          recordVersions{},
		snapshots:        map[string]appliedSnapshot{},
		idsPrunedThrough: map[bool]int64{},
	}
	if len(entries) == 0 {
		return m, nil
	}

	noteNewID := func(columns [][]byte) { m.newIDs[string(columns[0])] = true }
	noteSnapshot := func(columns [][]byte) {
		snapshot := appliedSnapshot{stamp: parseBigint(columns[1]), settled: parseBigint(columns[2])}
		m.snapshots[string(columns[0])] = snapshot
	}
	notePrunedIDs := func(columns [][]byte) { m.idsPrunedThrough[string(columns[0]) == "t"] = parseBigint(columns[1]) }
	roles := rowsByKey(entries, (*Entry).role, func(h history) row { return row{h.first().role()} })

	return m, execBulk(ctx, tx,
		bulkStatement{sql: insertEventIDs, rows: eventIDRows(entries), onResult: noteNewID},
		m.records.read(entries),
		bulkStatement{sql: selectAppliedSnapshots, rows: roles, onResult: noteSnapshot},
		bulkStatement{sql: selectPrunedIDs, rows: []row{{true}, {false}}, onResult: notePrunedIDs},
	)
}

// whyOld returns nil for an event that says something new.
//
// Its id alone does not settle that. A watcher that has lost its state announces each pod again under the same id,
// with the pod's present state.
func (m memory) whyOld(e *Entry) error {
	event := e.eventVersion()
	record, isOnRecord := m.records[e.recordKey()]
	canBeOrdered := event.isKnown() && isOnRecord && !e.isFromTheFuture() && !record.isSameAs(event)

	switch {
	case canBeOrdered && record.isKnown():
		if record.isOlderThan(event) {
			return nil
		}
		return errOlderThanRecord
	case canBeOrdered && event.observed > stampMicros(record.stamp):
		return nil // An earlier release wrote the record, before this event was observed.
	case e.isRepeat:
		return errRepeated
	case !event.isKnown():
		return nil
	case m.predatesRetention(e):
		return errOlderThanRetention
	case !isOnRecord && m.predatesSnapshot(e):
		return errOlderThanSnapshot
	}
	return nil
}

// predatesRetention reports whether an event is from a time whose ids have been removed, and was stored after it.
func (m memory) predatesRetention(e *Entry) bool {
	prunedThrough, hasPruned := m.idsPrunedThrough[e.isRoutine()]
	return hasPruned && e.eventVersion().observed <= prunedThrough && prunedThrough < stampMicros(e.Cursor.Stamp)
}

// predatesSnapshot is for an event whose object has no record. It reports whether the object had come and gone by the
// time of a snapshot that was taken before the event was stored.
func (m memory) predatesSnapshot(e *Entry) bool {
	snapshot := m.snapshots[e.role()]
	if e.recordKey() == (recordKey{}) || snapshot.stamp == 0 || e.Cursor.Stamp <= snapshot.stamp {
		return false
	}

	event := e.eventVersion()
	if event.revision > 1 {
		// The object's first event would have made a record, had it come after the snapshot.
		return event.observed < stampMicros(snapshot.stamp)
	}
	return event.observed < snapshot.settled
}

// advanceRecord gives the entry the version that its record has after it, and remembers that for later entries.
func (m memory) advanceRecord(e *Entry) {
	if key := e.recordKey(); key != (recordKey{}) {
		e.version = m.records[key].then(e.eventVersion())
		m.records[key] = recordVersion{version: e.version, stamp: e.Cursor.Stamp}
	}
}

// role returns the role whose snapshots have the event's object.
func (e *Entry) role() string {
	if e.kind() == events.KindAlert {
		return journal.NotifierRole
	}
	return journal.WatcherRolePrefix + e.cluster()
}

func (e *Entry) isRoutine() bool { return tierOf(e.event.Type) == tierRoutine }
