package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const (
	// searchDepth is how many of the newest rows a search tries first, for each that it wants.
	searchDepth = 15
	// A term is common if more than commonHits of the newest commonSample rows have it.
	commonSample, commonHits = 200, 10
)

// search makes up for the planner, which cannot tell a common prefix from an absent
// one. A common one fills the page from the newest rows. Otherwise their matches
// tell how far back to look, and only a rare one is looked for everywhere.
func (l listing) search(ctx context.Context, tx pgx.Tx, from string, args pgx.NamedArgs, query terms.Query, want int) ([]listed, error) {
	// The function is what the operator @@ calls, but no index is used for it.
	const match = "ts_match_vq(terms, @terms::tsquery)"
	args["terms"], args["depth"] = query.String(), searchDepth*want
	rows, err := l.read(ctx, tx, " FROM (SELECT *"+from+l.order()+" LIMIT @depth) newest WHERE "+match, args)
	if err != nil || len(rows) == want {
		return rows, err
	}
	if query, err = l.rarest(ctx, tx, from, args, query); err != nil {
		return nil, err
	}
	// Bitmaps can be combined, and are once the planner knows how much more a row costs than an index entry.
	if _, err := tx.Exec(ctx, "SET LOCAL enable_indexscan = off; SET LOCAL cpu_tuple_cost = 0.2"); err != nil {
		return nil, err
	}
	args["rare"] = query.String()
	matching := " FROM (SELECT *" + from + " AND terms @@ @rare::tsquery AND " + match
	for range 2 {
		found := int64(len(rows))
		if found < 2 {
			break
		}
		newest, oldest := rows[0].place.At.Unix(), rows[found-1].place.At.Unix()
		args["back"] = time.Unix(max(newest-2*(newest-oldest+1)*int64(want)/(found-1), 0), 0)
		if rows, err = l.read(ctx, tx, matching+" AND "+l.at+" >= @back OFFSET 0) recent", args); err != nil || len(rows) == want {
			return rows, err
		}
	}
	return l.read(ctx, tx, matching+" OFFSET 0) matching", args)
}

// rarest leaves out the common terms, unless all are. For a prefix, the index
// collects every row that has it before it looks at any other term.
func (l listing) rarest(ctx context.Context, tx pgx.Tx, from string, args pgx.NamedArgs, query terms.Query) (terms.Query, error) {
	if len(query) == 1 {
		return query, nil
	}
	args["each"], args["sample"], args["hits"] = []string(query), commonSample, commonHits
	rare, err := collect(ctx, tx, pgx.RowTo[string], `
		WITH newest AS MATERIALIZED (SELECT terms`+from+l.order()+` LIMIT @sample)
		SELECT term FROM (SELECT term, term::tsquery AS query FROM unnest(@each::text[]) term OFFSET 0) parts
		WHERE (SELECT count(*) FROM newest WHERE terms @@ query) <= @hits`, args)
	if len(rare) == 0 {
		return query, err
	}
	return rare, err
}
