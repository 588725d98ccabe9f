package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

// Gap is a span of events that was lost, from the stream or from the database.
type Gap struct {
	Resource, Reason string
	// From and To are stamps. From is zero if the database lost all it had.
	From, To int64
}

// oweRepairs names the roles that have something on record that may be stale,
// so that they count as owed even while they have no snapshot.
const oweRepairs = `
INSERT INTO taskwire.repairs (role)
SELECT '` + WatcherRole + `' || cluster FROM (
	SELECT cluster FROM taskwire.task_records WHERE deleted_at IS NULL
	UNION SELECT cluster FROM taskwire.pod_records WHERE deleted_at IS NULL
	UNION SELECT cluster FROM taskwire.node_records WHERE deleted_at IS NULL
) clusters
UNION SELECT '` + NotifierRole + `' FROM taskwire.alert_records WHERE state = 'open'
ON CONFLICT DO NOTHING`

// noteBreaks stores the report and the repair that each break calls for.
func noteBreaks(ctx context.Context, tx pgx.Tx, before journal.Cursor, entries []Entry) error {
	for _, e := range entries {
		if e.Discontinuity != "" {
			_, err := tx.Exec(ctx, `
				WITH noted AS (
					INSERT INTO taskwire.gaps (resource, from_stamp, to_stamp, reason) VALUES ('stream', $1, $2, $3) ON CONFLICT DO NOTHING
				), moved AS (
					UPDATE taskwire.read_position SET whole_since = $2
				)`+oweRepairs, before.Stamp, e.Cursor.Stamp, string(e.Discontinuity))
			if err != nil {
				return err
			}
		}
		before = e.Cursor
	}
	return nil
}

// NoteSetback stores that the position went back from one stamp to an earlier
// one. It returns false if that is known: a second replica sees the same setback,
// perhaps when the refill is already under way.
func (s *Store) NoteSetback(ctx context.Context, reason string, was, is int64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	noted, err := s.writer.Exec(ctx, `
		INSERT INTO taskwire.gaps (resource, from_stamp, to_stamp, reason) SELECT 'database', $1::bigint, $2::bigint, $3::text
		WHERE NOT EXISTS (SELECT FROM taskwire.gaps WHERE resource = 'database' AND from_stamp <= $1::bigint AND $1::bigint < to_stamp)
		ON CONFLICT DO NOTHING`, is, was, reason)
	return noted.RowsAffected() > 0, err
}

// ReportGaps calls report for each gap that no archiver has reported yet. A crash
// can repeat a call, and cannot skip one.
func (s *Store) ReportGaps(ctx context.Context, report func(Gap) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for {
		err := pgx.BeginTxFunc(ctx, s.readers, pgx.TxOptions{BeginQuery: beginWrite}, func(tx pgx.Tx) error {
			var gap Gap
			err := tx.QueryRow(ctx, `
				UPDATE taskwire.gaps SET reported = true WHERE (resource, from_stamp) = (
					SELECT resource, from_stamp FROM taskwire.gaps WHERE NOT reported ORDER BY to_stamp LIMIT 1 FOR UPDATE SKIP LOCKED
				) RETURNING resource, reason, from_stamp, to_stamp`).Scan(&gap.Resource, &gap.Reason, &gap.From, &gap.To)
			if err != nil {
				return err
			}
			return report(gap)
		})
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
