package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/taskwire/taskwire/internal/journal"
)

const selectPosition = `SELECT stream, stream_seq, stamp FROM taskwire.read_position`

// Position returns the last message that the archive reflects. It is zero in an
// empty archive.
func (s *Store) Position(ctx context.Context) (journal.Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return scanPosition(s.writer.QueryRow(ctx, selectPosition))
}

func scanPosition(row pgx.Row) (journal.Cursor, error) {
	var position journal.Cursor
	err := row.Scan(&position.Stream, &position.Seq, &position.Stamp)
	if errors.Is(err, pgx.ErrNoRows) {
		return journal.Cursor{}, nil
	}
	if err != nil {
		return journal.Cursor{}, err
	}
	return position, nil
}

const selectArchiveID = `SELECT coalesce((SELECT archive_id::text FROM taskwire.read_position), '')`

// ID tells this archive from others that read the same stream. It is empty until a
// message has been read.
func (s *Store) ID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var id string
	err := s.writer.QueryRow(ctx, selectArchiveID).Scan(&id)
	return id, err
}

// insertPosition is for the first write to an empty archive. It affects no row if
// another archiver was first.
const insertPosition = `
INSERT INTO taskwire.read_position (stream, stream_seq, stamp, whole_since)
VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING`

// updatePosition affects no row unless the position is the expected one, $4 to $6.
// The revision, which clients poll, rises only if there is something new to see.
const updatePosition = `
UPDATE taskwire.read_position
SET stream = $1, stream_seq = $2, stamp = $3, revision = revision + $7::boolean::integer
WHERE stream = $4 AND stream_seq = $5 AND stamp = $6`

// movePosition moves the position to the last of the entries, by compare-and-set.
// It must come first in a write, so that the row's lock keeps other archivers out
// until the commit.
func movePosition(ctx context.Context, tx pgx.Tx, from journal.Cursor, entries []Entry, hasEvents bool) error {
	first := entries[0].Cursor
	last := entries[len(entries)-1].Cursor

	var result pgconn.CommandTag
	var err error
	if from == (journal.Cursor{}) {
		result, err = tx.Exec(ctx, insertPosition, last.Stream, last.Seq, last.Stamp, first.Stamp)
	} else {
		result, err = tx.Exec(ctx, updatePosition,
			last.Stream, last.Seq, last.Stamp,
			from.Stream, from.Seq, from.Stamp,
			hasEvents,
		)
	}
	if err != nil {
		return err
	}
	if result.RowsAffected() == 0 {
		return ErrPositionMoved
	}
	return nil
}

// lockPosition keeps out all other writers, since every write begins by moving the
// position. It does not block readers.
const lockPosition = `LOCK TABLE taskwire.read_position IN EXCLUSIVE MODE`

// bumpRevision tells polling clients of a change that did not move the position.
const bumpRevision = `UPDATE taskwire.read_position SET revision = revision + 1`
