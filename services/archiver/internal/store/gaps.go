package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

// Gap is a span of events that was lost.
type Gap struct {
	// Resource is where they were lost: "stream" or "database".
	Resource string
	Reason   string
	// FromStamp is zero if the database lost all that it had.
	FromStamp int64
	ToStamp   int64
}

// insertStreamGap records a gap from stamp $1 to stamp $2, with reason $3. Moving
// whole_since to its end makes every role need a new snapshot.
//
// It also lists in the table repairs each role with a record that may now be stale.
// Such a role then counts as needing a snapshot even while it has stored none.
const insertStreamGap = `
WITH gap AS (
	INSERT INTO taskwire.gaps (resource, from_stamp, to_stamp, reason)
	VALUES ('stream', $1, $2, $3)
	ON CONFLICT DO NOTHING
), restarted AS (
	UPDATE taskwire.read_position SET whole_since = $2
)
INSERT INTO taskwire.repairs (role)
SELECT '` + journal.WatcherRolePrefix + `' || cluster
FROM (
	SELECT cluster FROM taskwire.task_records WHERE deleted_at IS NULL
	UNION
	SELECT cluster FROM taskwire.pod_records WHERE deleted_at IS NULL
	UNION
	SELECT cluster FROM taskwire.node_records WHERE deleted_at IS NULL
) clusters
UNION
SELECT '` + journal.NotifierRole + `'
FROM taskwire.alert_records
WHERE state = 'open'
ON CONFLICT DO NOTHING`

// recordStreamGaps records a gap before each entry that does not directly follow
// the message before it. The batch itself follows position from.
func recordStreamGaps(ctx context.Context, tx pgx.Tx, from journal.Cursor, entries []Entry) error {
	previous := from
	for _, e := range entries {
		if e.Discontinuity != "" {
			_, err := tx.Exec(ctx, insertStreamGap, previous.Stamp, e.Cursor.Stamp, string(e.Discontinuity))
			if err != nil {
				return err
			}
		}
		previous = e.Cursor
	}
	return nil
}

// insertDatabaseGap records a gap from stamp $1 to stamp $2, with reason $3, unless
// it starts inside a gap that is recorded already.
const insertDatabaseGap = `
INSERT INTO taskwire.gaps (resource, from_stamp, to_stamp, reason)
SELECT 'database', $1::bigint, $2::bigint, $3::text
WHERE NOT EXISTS (
	SELECT FROM taskwire.gaps
	WHERE resource = 'database' AND from_stamp <= $1::bigint AND $1::bigint < to_stamp
)
ON CONFLICT DO NOTHING`

// RecordRollback records that the database has lost the events between two stamps.
// It returns false if that was known already: a second replica notices the same
// rollback, perhaps when the refill is under way and the loss looks smaller.
func (s *Store) RecordRollback(ctx context.Context, reason string, fromStamp, toStamp int64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	isNew := false
	err := transact(ctx, s.writer, beginWrite, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockPosition); err != nil {
			return err
		}
		result, err := tx.Exec(ctx, insertDatabaseGap, fromStamp, toStamp, reason)
		isNew = result.RowsAffected() > 0
		if err != nil || !isNew {
			return err
		}
		return notifyFollowers(ctx, tx, gapNotice, reason)
	})
	return isNew && err == nil, err
}

// claimUnreportedGap marks the oldest unreported gap as reported, and returns it.
// It skips a gap that another archiver is reporting.
const claimUnreportedGap = `
UPDATE taskwire.gaps
SET reported = true
WHERE (resource, from_stamp) = (
	SELECT resource, from_stamp
	FROM taskwire.gaps
	WHERE NOT reported
	ORDER BY to_stamp
	LIMIT 1
	FOR UPDATE SKIP LOCKED
)
RETURNING resource, reason, from_stamp, to_stamp`

// ReportGaps calls report for each gap that no archiver has reported yet. The mark
// is committed only after report succeeds, so a crash can repeat a call but cannot
// skip one.
func (s *Store) ReportGaps(ctx context.Context, report func(Gap) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	reportNext := func(tx pgx.Tx) error {
		var gap Gap
		err := tx.QueryRow(ctx, claimUnreportedGap).Scan(&gap.Resource, &gap.Reason, &gap.FromStamp, &gap.ToStamp)
		if err != nil {
			return err
		}
		return report(gap)
	}
	for {
		err := transact(ctx, s.pool, beginWrite, reportNext)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
