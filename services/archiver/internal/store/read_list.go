package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Page is one page of a list, with each record as the API's JSON.
type Page struct {
	Items []json.RawMessage
	// Last is where the next page starts after, or nil if this is the last page.
	Last     *SortKey
	Position api.Position
}

// listing is the pieces of SQL that define a list of records, newest first.
type listing struct {
	// table is a table or a subquery. The other pieces can refer to its row by alias.
	table string
	alias string
	// itemJSON is the expression for a row's JSON.
	itemJSON string
	// sortTime and sortID are the expressions of the [SortKey]. They must match an index.
	sortTime string
	sortID   string
	filters  filterSQL
	// inScope is the condition for a caller with a scope to see a row.
	inScope string
	// alsoFound, if set, is the condition for rows that a search finds besides those
	// whose terms match. It must be quick, and true of few rows.
	alsoFound string
}

type listItem struct {
	key SortKey
	// doc is nil if the page has no room for it.
	doc []byte
}

// list reads one page. args has any arguments that the listing needs besides its filters.
func (s *Store) list(ctx context.Context, l listing, q Query, args pgx.NamedArgs) (Page, error) {
	filtered := `
FROM ` + l.table + ` ` + l.alias + `
WHERE ` + q.where(l.filters, args) + andInScope(ctx, l.inScope, args)
	if q.After != nil {
		filtered += ` AND (` + l.sortTime + `, ` + l.sortID + `) < (@after_time::timestamptz, @after_id::text)`
		args["after_time"] = q.After.Time
		args["after_id"] = q.After.ID
	}
	limit := q.Limit + 1 // The extra item shows whether there is another page.
	args["limit"] = limit

	var page Page
	var items []listItem
	err := s.read(ctx, &page.Position, func(tx pgx.Tx) error {
		var err error
		if len(q.Terms) == 0 {
			items, err = l.newestItems(ctx, tx, filtered, args)
		} else {
			items, err = search{listing: l, tx: tx, filtered: filtered, args: args, limit: limit}.run(ctx, q.Terms)
		}
		return err
	})
	if err != nil {
		return Page{}, err
	}

	pageSize := min(len(items), q.Limit)
	for pageSize > 0 && items[pageSize-1].doc == nil {
		pageSize--
	}
	if pageSize < len(items) {
		items = items[:pageSize]
		page.Last = &items[pageSize-1].key
	}
	page.Items = make([]json.RawMessage, len(items))
	for i, item := range items {
		page.Items[i] = item.doc
	}
	return page, nil
}

// newestItems reads the newest @limit rows of fromWhere, which is a FROM clause and
// perhaps a WHERE clause. The limit is in a subquery, so that JSON is built for
// those rows only.
func (l listing) newestItems(ctx context.Context, tx pgx.Tx, fromWhere string, args pgx.NamedArgs) ([]listItem, error) {
	sql := `
SELECT ` + l.sortTime + `, ` + l.sortID + `, (` + l.itemJSON + `)::text
FROM (
	SELECT * ` + fromWhere + `
	ORDER BY ` + l.newestFirst() + `
	LIMIT @limit
) ` + l.alias + `
ORDER BY ` + l.newestFirst()

	room := byteLimit{max: maxPageBytes}
	return queryRows(ctx, tx, sql, args, func(row pgx.CollectableRow) (listItem, error) {
		var item listItem
		var doc any // Nil skips the column.
		if room.admits(row) {
			doc = &item.doc
		}
		err := row.Scan(&item.key.Time, &item.key.ID, doc)
		return item, err
	})
}

func (l listing) newestFirst() string { return l.sortTime + " DESC, " + l.sortID + " DESC" }
