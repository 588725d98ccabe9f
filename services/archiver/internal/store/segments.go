package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

// The stream's sequences alone cannot order the event log, since a stream that is created again or restored
// reuses them. So the log is a series of segments, and an event's place is its segment and its sequence. A segment
// also starts where something happens that no event in the log shows, so that every follower is told of it at the
// same place.

// These are the notices with which a segment can start.
const (
	noNotice = ""
	// gapNotice says that the archive may lack events here.
	gapNotice = "gap"
	// repairNotice says that records have changed with no event.
	repairNotice = "repair"
)

const selectLastSegment = `SELECT coalesce(max(number), 0) FROM taskwire.segments`

// insertSegment ends the last segment at sequence $1, and starts the next.
const insertSegment = `
WITH ended AS (
	UPDATE taskwire.segments SET last_seq = $1 WHERE last_seq IS NULL
)
INSERT INTO taskwire.segments (number, stream, after_seq, notice, reason)
SELECT coalesce(max(number) + 1, 0), $2::text, $3::bigint, $4::text, $5::text
FROM taskwire.segments
RETURNING number`

// assignSegments gives each entry its segment. It starts a new one at the archive's first entry, and at each that
// does not directly follow the message before it. The batch itself follows position from.
func assignSegments(ctx context.Context, tx pgx.Tx, from journal.Cursor, entries []Entry) error {
	var segment int32
	if err := tx.QueryRow(ctx, selectLastSegment).Scan(&segment); err != nil {
		return err
	}

	previous := from
	for i := range entries {
		e := &entries[i]
		notice := noNotice
		if e.Discontinuity != "" {
			notice = gapNotice
		}
		if notice != noNotice || previous == (journal.Cursor{}) {
			afterSeq := max(e.Cursor.Seq, 1) - 1
			row := tx.QueryRow(ctx, insertSegment,
				previous.Seq, e.Cursor.Stream, afterSeq, notice, string(e.Discontinuity))
			if err := row.Scan(&segment); err != nil {
				return err
			}
		}
		e.segment = segment
		previous = e.Cursor
	}
	return nil
}

// notifyFollowers starts a segment with a notice at the present position. The transaction must hold lockPosition.
func notifyFollowers(ctx context.Context, tx pgx.Tx, notice, reason string) error {
	position, err := scanPosition(tx.QueryRow(ctx, selectPosition))
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, insertSegment, position.Seq, position.Stream, position.Seq, notice, reason)
	return err
}
