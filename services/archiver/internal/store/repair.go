package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// Repair applies one snapshot: call Write for each batch of its objects, and then
// Finish. Each call is one transaction. It returns [ErrPositionMoved] if the
// database was restored meanwhile, or another archiver has begun a later snapshot.
type Repair struct {
	store *Store
	// role and stamp identify the snapshot.
	role  string
	stamp int64
	// lastObserved is the latest time at which any of its objects so far was observed, as in a [version].
	lastObserved *int64
}

// claimRepair notes that the snapshot of role $1 with stamp $2 is being applied. It
// affects no row if the position is before stamp $3, or if a snapshot at least as
// new has been applied.
const claimRepair = `
INSERT INTO taskwire.repairs AS old (role, applying)
SELECT $1::text, $2::bigint
WHERE coalesce((SELECT stamp FROM taskwire.read_position), 0) >= $3
ON CONFLICT (role) DO UPDATE SET applying = excluded.applying
WHERE old.applied < excluded.applying`

// BeginRepair starts to apply a snapshot. The caller must have seen the archive at
// position reached, after which the stream has nothing older than the snapshot.
func (s *Store) BeginRepair(ctx context.Context, snapshot journal.Snapshot, reached journal.Cursor) (Repair, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	result, err := s.pool.Exec(ctx, claimRepair, snapshot.Role, snapshot.Cursor.Stamp, reached.Stamp)
	if err != nil {
		return Repair{}, err
	}
	if result.RowsAffected() == 0 {
		return Repair{}, ErrPositionMoved
	}
	return Repair{store: s, role: snapshot.Role, stamp: snapshot.Cursor.Stamp, lastObserved: new(int64)}, nil
}

// Write updates the records of some of the snapshot's objects, and skips any that
// is malformed. Each object comes as an event with its state. Those events never
// happened, so they are not added to the event log.
func (r Repair) Write(ctx context.Context, objects []*events.Event) error {
	entries := make([]*Entry, 0, len(objects))
	for _, object := range objects {
		body, err := json.Marshal(object)
		if err != nil {
			continue
		}
		entry := Parse(journal.Message{Data: body, Cursor: journal.Cursor{Stamp: r.stamp}})
		if entry.SetAsideReason == nil && entry.event != nil {
			entries = append(entries, &entry)
		}
	}
	return r.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := r.setVersions(ctx, tx, entries); err != nil {
			return err
		}
		return r.writeAndNoteChanges(ctx, tx, entries)
	})
}

// Once a snapshot is written, each of its objects has the snapshot's stamp or a
// later one. So the object of an older record is gone, and these statements end
// that record, both in its columns and in its stored document.
const (
	// finalState keeps an outcome that is on record. Otherwise nobody saw how it ended.
	finalState    = `CASE WHEN state IN ` + endedStates + ` THEN state ELSE 'unknown' END`
	notInSnapshot = `cluster = @cluster AND deleted_at IS NULL AND ` + recordNotInSnapshot

	endMissingTasks = `
UPDATE taskwire.task_records
SET state = ` + finalState + `,
	deleted_at = @time,
	task = task || jsonb_build_object('state', ` + finalState + `, 'deletedAt', @time_text::text),
	` + setEndedBySnapshot + `
WHERE ` + notInSnapshot

	endMissingPods = `
UPDATE taskwire.pod_records
SET state = ` + finalState + `,
	deleted_at = @time,
	pod = (pod::jsonb || jsonb_build_object('state', ` + finalState + `, 'deletedAt', @time_text::text))::json,
	` + setEndedBySnapshot + `
WHERE ` + notInSnapshot

	endMissingNodes = `
UPDATE taskwire.node_records
SET deleted_at = @time,
	node = node || jsonb_build_object('deletedAt', @time_text::text),
	` + setEndedBySnapshot + `
WHERE ` + notInSnapshot

	endMissingAlerts = `
UPDATE taskwire.alert_records
SET state = 'resolved',
	resolved_at = @time,
	alert = alert || jsonb_build_object('resolution', 'expired', 'resolvedAt', @time_text::text),
	` + setEndedBySnapshot + `
WHERE state = 'open' AND ` + recordNotInSnapshot
)

// endedStates is the SQL list of the states for which [events.State.Ended] is true.
const endedStates = `('succeeded', 'failed', 'stopped', 'unknown')`

const markRepairApplied = `
UPDATE taskwire.repairs
SET applied = applying, applying = 0, settled_micros = $2
WHERE role = $1`

// Finish ends the records of the objects that the snapshot lacks, and returns how
// many there were.
func (r Repair) Finish(ctx context.Context) (int64, error) {
	statements := []string{endMissingAlerts}
	cluster, isWatcher := strings.CutPrefix(r.role, journal.WatcherRolePrefix)
	if isWatcher {
		statements = []string{endMissingTasks, endMissingPods, endMissingNodes}
	}
	// Postgres keeps microseconds, and the column and the document must agree.
	takenAt := time.Unix(0, r.stamp).UTC().Truncate(time.Microsecond)
	args := pgx.NamedArgs{
		"cluster":     cluster,
		"stamp":       r.stamp,
		"time":        takenAt,
		"time_text":   takenAt.Format(time.RFC3339Nano),
		"time_micros": takenAt.UnixMicro(),
		"settled":     r.settledMicros(),
	}

	var ended int64
	err := r.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		for _, sql := range statements {
			result, err := tx.Exec(ctx, sql, args)
			if err != nil {
				return err
			}
			ended += result.RowsAffected()
		}
		if _, err := tx.Exec(ctx, endTroubleOfMissingNodes, args); err != nil {
			return err
		}
		if isWatcher {
			if _, err := tx.Exec(ctx, endMissingCapacities, args); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(ctx, markRepairApplied, r.role, r.settledMicros()); err != nil {
			return err
		}
		return r.announce(ctx, tx, ended > 0)
	})
	return ended, err
}

// beginRepair is beginWrite with the setting that makes mayOverwrite compare stamps.
const beginRepair = beginWrite + `; SET LOCAL taskwire.snapshot = 'on'`

const lockRepairClaim = `SELECT FROM taskwire.repairs WHERE role = $1 AND applying = $2 FOR UPDATE`

// transact runs write while all other writers are locked out, provided that this
// is still the snapshot that is being applied.
func (r Repair) transact(ctx context.Context, write func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return transact(ctx, r.store.pool, beginRepair, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockPosition); err != nil {
			return err
		}
		claim, err := tx.Exec(ctx, lockRepairClaim, r.role, r.stamp)
		if err != nil {
			return err
		}
		if claim.RowsAffected() == 0 {
			return ErrPositionMoved
		}
		if _, err := tx.Exec(ctx, bumpRevision); err != nil {
			return err
		}
		return write(ctx, tx)
	})
}
