package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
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
	After   *Place
	Limit   int
}

// Page is some records, each as the API's JSON.
type Page struct {
	Items []json.RawMessage
	// Last is the place to go on from, or nil if there are no more.
	Last     *Place
	Position api.Position
}

// listing is the SQL of a list that has the newest first.
type listing struct {
	from, item string
	// at and id give the order.
	at, id string
	// filters has a condition for each filter, whose value is the argument of its name.
	filters map[string]string
}

// where joins the conditions of the filters that are given, and adds their values to args.
func where(conditions, given map[string]string, args pgx.NamedArgs) string {
	sql := "true"
	for _, name := range slices.Sorted(maps.Keys(conditions)) {
		if args[name] = given[name]; given[name] != "" {
			sql += " AND " + conditions[name]
		}
	}
	return sql
}

func (s *Store) list(ctx context.Context, l listing, q Query, args pgx.NamedArgs) (Page, error) {
	conditions := where(l.filters, q.Filters, args)
	if q.After != nil {
		conditions += " AND (" + l.at + ", " + l.id + ") < (@at::timestamptz, @id::text)"
		args["at"], args["id"] = q.After.At, q.After.ID
	}
	args["limit"] = q.Limit + 1 // One more shows whether there is another page.
	sql := "SELECT " + l.at + ", " + l.id + ", " + l.item + " FROM " + l.from + " WHERE " + conditions + " ORDER BY 1 DESC, 2 DESC LIMIT @limit"

	page := Page{Items: []json.RawMessage{}}
	err := s.view(ctx, &page.Position, func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, sql, args)
		if err != nil {
			return err
		}
		var place, last Place
		var item string
		_, err = pgx.ForEachRow(rows, []any{&place.At, &place.ID, &item}, func() error {
			if len(page.Items) == q.Limit {
				page.Last = &last
			} else {
				page.Items, last = append(page.Items, json.RawMessage(item)), place
			}
			return nil
		})
		return err
	})
	return page, err
}

// The time-out stops a query whose caller has gone. Compiling one never pays here.
const beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s'; SET LOCAL jit = off`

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
