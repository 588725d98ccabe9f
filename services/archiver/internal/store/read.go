package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Three things recur in the queries of the read_*.go files:
//
// Postgres builds the API's JSON, starting from the stored document. An answer thus
// has the fields that a newer watcher adds, and Go never has to decode it.
//
// OFFSET 0 in a subquery skips nothing. It stops the planner from merging the
// subquery into the query around it, and so fixes what is done first.
//
// Long queries nest subqueries, which are named in Go, instead of using WITH. The
// plan is the same, but WITH measured up to a millisecond slower.

const beginRead = `
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
-- This stops a query whose caller has gone.
SET LOCAL statement_timeout = '10s';
-- These queries are too short to repay compiling them, or starting workers.
SET LOCAL jit = off;
SET LOCAL max_parallel_workers_per_gather = 0;
SET LOCAL work_mem = '32MB';
SET LOCAL random_page_cost = 1.5`

const selectAnswerPosition = `SELECT coalesce((SELECT stream FROM taskwire.read_position), ''), ` + presentColumns

// read runs queries that all see the same state of the archive. Before it calls
// them, it sets position to that state's position.
func (s *Store) read(ctx context.Context, position *api.Position, queries func(pgx.Tx) error) error {
	return transact(ctx, s.pool, beginRead, func(tx pgx.Tx) error {
		var stream string
		var end LogCursor
		err := tx.QueryRow(ctx, selectAnswerPosition).Scan(&stream, &end.Segment, &end.Seq, &end.StoredMicros)
		if err != nil {
			return err
		}
		*position = api.Position{Stream: stream, Sequence: end.Seq, Cursor: end.String()}
		return queries(tx)
	})
}

// queryRows returns all the rows of a query. With none it returns an empty slice,
// not nil, which would be null in JSON.
func queryRows[T any](
	ctx context.Context, tx pgx.Tx, sql string, args pgx.NamedArgs, scan pgx.RowToFunc[T],
) ([]T, error) {
	rows, err := tx.Query(ctx, sql, args)
	if err != nil {
		return nil, err
	}
	return pgx.AppendRows([]T{}, rows, scan)
}

// causeJSON is an object to merge into a record's JSON. It has the key "cause" if
// the record has a cause, and is otherwise empty.
const causeJSON = `CASE WHEN cause IS NULL THEN '{}' ELSE jsonb_build_object('cause', cause) END`
