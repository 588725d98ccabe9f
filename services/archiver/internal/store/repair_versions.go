package store

// A record that was written after a snapshot was taken is usually newer than the snapshot. It is not if its event was
// one from the gap that had been published again. This file lets a repair correct such a record too.

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// setVersions gives each of a snapshot's entries the version that its record will have.
func (r Repair) setVersions(ctx context.Context, tx pgx.Tx, entries []*Entry) error {
	records := recordVersions{}
	if err := execBulk(ctx, tx, records.read(entries)); err != nil {
		return err
	}

	takenAt := stampMicros(r.stamp)
	for _, e := range entries {
		record, object := records[e.recordKey()], e.eventVersion()
		*r.lastObserved = max(*r.lastObserved, object.observed)

		// The role's next event about the object must count, whatever the record had.
		e.version = object
		e.version.observed = max(object.observed, min(record.observed, takenAt))
		e.version.countedAfter = min(record.countedAfter, max(object.observed-1, 0))

		recordIsNoNewer := record.isKnown() && record.revision <= object.revision && record.observed <= object.observed
		if record.stamp > r.stamp && recordIsNoNewer {
			e.Cursor.Stamp = record.stamp // This satisfies mayOverwrite.
			e.version.observed = takenAt  // This keeps the record out of recordNotInSnapshot.
		}
	}
	return nil
}

// settledMicros returns a time before which nothing can have been observed that is newer than the snapshot. It goes by
// the role's own clock as well as by that of NATS, so one of them can be wrong.
func (r Repair) settledMicros() int64 {
	return max(min(*r.lastObserved, stampMicros(r.stamp))-maxClockError.Microseconds(), 0)
}

const (
	// recordNotInSnapshot is true, once a snapshot is written, of the records whose objects it shows to be gone.
	recordNotInSnapshot = `(stamp < @stamp OR (stamp > @stamp AND object_revision > 0 AND observed_micros < @settled))`
	// setEndedBySnapshot also keeps the events that the gap had lost from bringing the object back.
	setEndedBySnapshot = `stamp = @stamp, counted_after_micros = @time_micros`
)
