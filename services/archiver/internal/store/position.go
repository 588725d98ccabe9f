package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

// lookTimeout bounds a one-row read, so that a server that hangs counts as away.
const lookTimeout = 10 * time.Second

const selectPosition = `SELECT stream, stream_seq, stamp FROM taskwire.read_position`

// Position is the last message that the archive reflects. It is zero in an
// empty archive.
func (s *Store) Position(ctx context.Context) (journal.Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return scanPosition(s.writer.QueryRow(ctx, selectPosition))
}

// ID tells this archive from others that read the same stream. It is empty
// until a message has been read.
func (s *Store) ID(ctx context.Context) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	err = s.writer.QueryRow(ctx, `SELECT coalesce((SELECT archive_id::text FROM taskwire.read_position), '')`).Scan(&id)
	return id, err
}

func scanPosition(row pgx.Row) (journal.Cursor, error) {
	var c journal.Cursor
	if err := row.Scan(&c.Stream, &c.Seq, &c.Stamp); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return journal.Cursor{}, err
	}
	return c, nil
}

// movePosition is a compare-and-set. It comes first in a write, so that the
// row's lock keeps other archivers out until the commit.
func movePosition(ctx context.Context, tx pgx.Tx, from journal.Cursor, entries []Entry, news bool) error {
	to := entries[len(entries)-1].Cursor
	sql := `INSERT INTO taskwire.read_position (stream, stream_seq, stamp, whole_since) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	args := []any{to.Stream, to.Seq, to.Stamp, entries[0].Cursor.Stamp}
	if from != (journal.Cursor{}) {
		sql = `UPDATE taskwire.read_position SET stream = $1, stream_seq = $2, stamp = $3, revision = revision + $7::boolean::integer
			WHERE stream = $4 AND stream_seq = $5 AND stamp = $6`
		args = append(args[:3], from.Stream, from.Seq, from.Stamp, news)
	}
	moved, err := tx.Exec(ctx, sql, args...)
	if err == nil && moved.RowsAffected() == 0 {
		return ErrMoved
	}
	return err
}
