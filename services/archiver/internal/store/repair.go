package store

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// The roles whose snapshots describe records.
const (
	// WatcherRole is followed by the cluster's name.
	WatcherRole  = "watcher_"
	NotifierRole = "notifier"
)

// Ledger says which snapshots the archive still needs.
type Ledger struct {
	Position journal.Cursor
	// WholeSince is the stamp from which the stream was read with no break.
	WholeSince int64
	// Applied has the stamp of each known role's last snapshot that was applied.
	Applied map[string]int64
}

// Owes reports whether the role has yet to have a snapshot from after the break applied.
func (l Ledger) Owes(role string) bool { return l.Applied[role] < l.WholeSince }

// Ledger reads the state of the repairs.
func (s *Store) Ledger(ctx context.Context) (Ledger, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var l Ledger
	err := s.readers.QueryRow(ctx, `
		SELECT coalesce(stream, ''), coalesce(stream_seq, 0), coalesce(stamp, 0), coalesce(whole_since, $1), roles
		FROM (SELECT coalesce(jsonb_object_agg(role, applied), '{}') AS roles FROM taskwire.repairs) r LEFT JOIN taskwire.read_position ON true`,
		int64(math.MaxInt64)).Scan(&l.Position.Stream, &l.Position.Seq, &l.Position.Stamp, &l.WholeSince, &l.Applied)
	return l, err
}

// Repair applies one snapshot, in as many transactions as its size needs. Each
// returns [ErrMoved] if the database was restored meanwhile, or another archiver
// has begun on a later snapshot.
type Repair struct {
	store *Store
	role  string
	stamp int64
}

// BeginRepair starts on a snapshot. The archive must be at a position, given
// here, after which the stream has nothing older than the snapshot.
func (s *Store) BeginRepair(ctx context.Context, snapshot journal.Snapshot, reached journal.Cursor) (Repair, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	r := Repair{s, snapshot.Role, snapshot.Cursor.Stamp}
	begun, err := s.readers.Exec(ctx, `
		INSERT INTO taskwire.repairs AS old (role, applying)
		SELECT $1::text, $2::bigint WHERE coalesce((SELECT stamp FROM taskwire.read_position), 0) >= $3
		ON CONFLICT (role) DO UPDATE SET applying = excluded.applying WHERE old.applied < excluded.applying`, r.role, r.stamp, reached.Stamp)
	if err == nil && begun.RowsAffected() == 0 {
		err = ErrMoved
	}
	return r, err
}

// Write brings the records of some of the snapshot's objects up to the snapshot.
// Their events are not history, and are not stored.
func (r Repair) Write(ctx context.Context, objects []*events.Event) error {
	entries := make([]*Entry, 0, len(objects))
	for _, object := range objects {
		body, err := json.Marshal(object)
		if entry := Parse(journal.Message{Data: body, Cursor: journal.Cursor{Stamp: r.stamp}}); err == nil && entry.Refusal == nil && entry.event != nil {
			entries = append(entries, &entry)
		}
	}
	return r.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := run(ctx, tx, recordSteps(entries)...)
		return err
	})
}

// Every object that the snapshot has now bears its stamp or a later one, so an
// older row's object is gone. An outcome that is on record stands.
const (
	unknownUnlessEnded = `CASE WHEN state IN ` + ended + ` THEN state ELSE 'unknown' END`
	lacking            = ` stamp = @stamp WHERE cluster = @cluster AND deleted_at IS NULL AND stamp < @stamp`

	closeTasks = `UPDATE taskwire.task_records SET state = ` + unknownUnlessEnded + `, deleted_at = @at,
		task = task || jsonb_build_object('state', ` + unknownUnlessEnded + `, 'deletedAt', @text::text),` + lacking
	closePods = `UPDATE taskwire.pod_records SET state = ` + unknownUnlessEnded + `, deleted_at = @at,
		pod = (pod::jsonb || jsonb_build_object('state', ` + unknownUnlessEnded + `, 'deletedAt', @text::text))::json,` + lacking
	closeNodes  = `UPDATE taskwire.node_records SET deleted_at = @at, node = node || jsonb_build_object('deletedAt', @text::text),` + lacking
	closeAlerts = `UPDATE taskwire.alert_records SET state = 'resolved', resolved_at = @at,
		alert = alert || jsonb_build_object('resolution', 'expired', 'resolvedAt', @text::text), stamp = @stamp
		WHERE state = 'open' AND stamp < @stamp`
)

// Finish ends the records that the snapshot lacks, and returns how many there were.
func (r Repair) Finish(ctx context.Context) (closed int64, err error) {
	statements := []string{closeAlerts}
	cluster, watcher := strings.CutPrefix(r.role, WatcherRole)
	if watcher {
		statements = []string{closeTasks, closePods, closeNodes}
	}
	at := time.Unix(0, r.stamp).UTC().Truncate(time.Microsecond)
	args := pgx.NamedArgs{"cluster": cluster, "stamp": r.stamp, "at": at, "text": at.Format(time.RFC3339Nano)}
	err = r.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		for _, sql := range statements {
			tag, err := tx.Exec(ctx, sql, args)
			if err != nil {
				return err
			}
			closed += tag.RowsAffected()
		}
		_, err := tx.Exec(ctx, `UPDATE taskwire.repairs SET applied = applying, applying = 0 WHERE role = $1`, r.role)
		return err
	})
	return closed, err
}

// beginRepair turns on the guard in whenNewer.
const beginRepair = beginWrite + `; SET LOCAL taskwire.snapshot = 'on'`

// lockPosition keeps out other writes, which all begin at the position, and no read.
const lockPosition = `LOCK TABLE taskwire.read_position IN EXCLUSIVE MODE`

const revise = `UPDATE taskwire.read_position SET revision = revision + 1`

func (r Repair) transact(ctx context.Context, write func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return pgx.BeginTxFunc(ctx, r.store.readers, pgx.TxOptions{BeginQuery: beginRepair}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockPosition); err != nil {
			return err
		}
		ours, err := tx.Exec(ctx, `SELECT FROM taskwire.repairs WHERE role = $1 AND applying = $2 FOR UPDATE`, r.role, r.stamp)
		if err != nil {
			return err
		}
		if ours.RowsAffected() == 0 {
			return ErrMoved
		}
		if _, err := tx.Exec(ctx, revise); err != nil {
			return err
		}
		return write(ctx, tx)
	})
}
