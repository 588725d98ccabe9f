package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

// listing is the SQL of a list that has the newest first.
type listing struct {
	from, item string
	// at and id give the order.
	at, id  string
	filters conditions
	// visible is the condition that a scope sets.
	visible string
}

func (l listing) order() string { return " ORDER BY " + l.at + " DESC, " + l.id + " DESC" }

type listed struct {
	place Place
	item  json.RawMessage
}

// read gives the first rows of a FROM clause. Only those are made into JSON.
func (l listing) read(ctx context.Context, tx pgx.Tx, from string, args pgx.NamedArgs) ([]listed, error) {
	return collect(ctx, tx, func(row pgx.CollectableRow) (r listed, err error) {
		err = row.Scan(&r.place.At, &r.place.ID, (*[]byte)(&r.item))
		return r, err
	}, "SELECT "+l.at+", "+l.id+", ("+l.item+")::text FROM (SELECT *"+from+l.order()+" LIMIT @limit) n"+l.order(), args)
}

func (s *Store) list(ctx context.Context, l listing, q Query, args pgx.NamedArgs) (Page, error) {
	from := " FROM " + l.from + " WHERE " + q.where(l.filters, args) + scoped(ctx, l.visible, args)
	if q.After != nil {
		from += " AND (" + l.at + ", " + l.id + ") < (@after_at::timestamptz, @after_id::text)"
		args["after_at"], args["after_id"] = q.After.At, q.After.ID
	}
	want := q.Limit + 1 // One more shows whether there is another page.
	args["limit"] = want

	var page Page
	var rows []listed
	err := s.view(ctx, &page.Position, func(tx pgx.Tx) (err error) {
		if len(q.Terms) == 0 {
			rows, err = l.read(ctx, tx, from, args)
		} else {
			rows, err = l.search(ctx, tx, from, args, q.Terms, want)
		}
		return err
	})
	if len(rows) == want {
		rows, page.Last = rows[:q.Limit], &rows[q.Limit-1].place
	}
	page.Items = make([]json.RawMessage, len(rows))
	for i, r := range rows {
		page.Items[i] = r.item
	}
	return page, err
}
