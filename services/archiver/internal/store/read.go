package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

// Place is where a record stands in its list.
type Place struct {
	At time.Time
	ID string
}

// Query chooses up to Limit records, from after a place if one is given.
type Query struct {
	// Filters are by their names in the API. An empty one matches everything.
	Filters map[string]string
	// Terms is the search and the selector.
	Terms terms.Query
	// Since, Until and At are the filters of those names, or zero.
	Since, Until, At time.Time
	// Now is when the question was first asked.
	Now   time.Time
	After *Place
	// Offset takes the place of After in a ranking.
	Offset int
	Limit  int
}

// Page is some records, each as the API's JSON.
type Page struct {
	Items []json.RawMessage
	// Last is the place to go on from, or nil if there are no more.
	Last     *Place
	Position api.Position
}

// conditions has the SQL of each filter, whose value is the argument of its name.
type conditions map[string]string

// home has the filters that every table takes.
var home = conditions{"cluster": "cluster = @cluster", "namespace": "namespace = @namespace"}

func (c conditions) and(more conditions) conditions {
	all := maps.Clone(c)
	maps.Copy(all, more)
	return all
}

// where joins the conditions of the filters that are given, and adds their values to args.
func (q Query) where(known conditions, args pgx.NamedArgs) string {
	times := map[string]time.Time{"since": q.Since, "until": q.Until, "at": q.At}
	sql := "true"
	for _, name := range slices.Sorted(maps.Keys(known)) {
		given := q.Filters[name] != ""
		args[name] = q.Filters[name]
		if at, ok := times[name]; ok {
			given, args[name] = !at.IsZero(), at
		}
		if given {
			sql += " AND " + known[name]
		}
	}
	return sql
}

// The time-out stops a query whose caller has gone. Compiling one never pays here,
// nor does starting workers for it.
const beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s';
	SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL work_mem = '32MB'; SET LOCAL random_page_cost = 1.5`

// view runs read on one state of the archive, and tells that state's position.
func (s *Store) view(ctx context.Context, position *api.Position, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.readers, pgx.TxOptions{BeginQuery: beginRead}, func(tx pgx.Tx) error {
		cursor, err := scanPosition(tx.QueryRow(ctx, selectPosition))
		if err != nil {
			return err
		}
		*position = api.Position{Stream: cursor.Stream, Sequence: cursor.Seq}
		return read(tx)
	})
}

// collect gives a query's rows. The slice is never nil, which would be null in JSON.
func collect[T any](ctx context.Context, tx pgx.Tx, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	return collectInto(ctx, tx, []T{}, scan, sql, args...)
}

func collectInto[T any](ctx context.Context, tx pgx.Tx, into []T, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := tx.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.AppendRows(into, rows, scan)
}
