package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const (
	// scanFactor is how many of the newest rows a search scans first, for each item that it needs.
	scanFactor = 15
	// maxWindows is how many windows of time a search tries before it looks at all time.
	maxWindows = 2
	// A term is common if more than commonMatches of the newest commonSampleSize rows have it.
	commonSampleSize = 200
	commonMatches    = 10
)

// matchesUnindexed is true of a row that matches the whole search. ts_match_vq is
// the function behind the operator @@, but unlike the operator it never uses an index.
const matchesUnindexed = `ts_match_vq(terms, @terms::tsquery)`

// preferBitmapScans makes the planner combine the index of terms with the others,
// which only bitmap scans can do. It also needs to be told how much more a row
// costs than an index entry.
const preferBitmapScans = `SET LOCAL enable_indexscan = off; SET LOCAL cpu_tuple_cost = 0.2`

// search reads one page of a list that is filtered by search terms.
type search struct {
	listing listing
	tx      pgx.Tx
	// filtered is the FROM and WHERE clauses that apply all the other filters.
	filtered string
	args     pgx.NamedArgs
	// limit is the number of items needed.
	limit int
}

// run returns the newest rows whose terms match, or that the listing also finds.
func (s search) run(ctx context.Context, query terms.Query) ([]listItem, error) {
	if s.listing.alsoFound == "" {
		return s.matchTerms(ctx, query)
	}
	others, err := s.listing.newestItems(ctx, s.tx, s.filtered+" AND "+s.listing.alsoFound, s.args)
	if err != nil {
		return nil, err
	}
	matches, err := s.matchTerms(ctx, query)
	if err != nil || len(others) == 0 {
		return matches, err
	}

	// Postgres merges the two, because a cursor relies on its order of ids.
	var ids []string
	for _, item := range slices.Concat(matches, others) {
		ids = append(ids, item.key.ID)
	}
	s.args["found_ids"] = ids
	isFound := s.listing.sortID + " = ANY(@found_ids::text[])"
	return s.listing.newestItems(ctx, s.tx, s.filtered+" AND "+isFound, s.args)
}

// matchTerms chooses the plan itself, because the planner cannot tell a common prefix
// from one that no row has. It tries three, until one fills the page:
//
//  1. Scan the newest rows. That is enough for common terms.
//  2. Use the index within a window of time, judged from the matches so far.
//  3. Use the index over all time. That is quick only for rare terms.
func (s search) matchTerms(ctx context.Context, query terms.Query) ([]listItem, error) {
	s.args["terms"] = query.String()
	items, err := s.scanNewest(ctx)
	if err != nil || len(items) == s.limit {
		return items, err
	}

	indexed, err := s.withoutCommonTerms(ctx, query)
	if err != nil {
		return nil, err
	}
	s.args["indexed_terms"] = indexed.String()
	if _, err := s.tx.Exec(ctx, preferBitmapScans); err != nil {
		return nil, err
	}

	for range maxWindows {
		if len(items) < 2 {
			break // It takes two matches to judge how frequent they are.
		}
		s.args["window_start"] = windowStart(items, s.limit)
		items, err = s.useIndex(ctx, " AND "+s.listing.sortTime+" >= @window_start")
		if err != nil || len(items) == s.limit {
			return items, err
		}
	}
	return s.useIndex(ctx, "")
}

func (s search) scanNewest(ctx context.Context) ([]listItem, error) {
	s.args["scan_size"] = scanFactor * s.limit
	fromWhere := `
FROM (
	SELECT * ` + s.filtered + `
	ORDER BY ` + s.listing.newestFirst() + `
	LIMIT @scan_size
) newest
WHERE ` + matchesUnindexed
	return s.listing.newestItems(ctx, s.tx, fromWhere, s.args)
}

// useIndex finds all the matches, within a window if one is given, and then takes the newest.
func (s search) useIndex(ctx context.Context, andInWindow string) ([]listItem, error) {
	from := `
FROM (
	SELECT * ` + s.filtered + `
		AND terms @@ @indexed_terms::tsquery
		AND ` + matchesUnindexed + andInWindow + `
	OFFSET 0
) matches`
	return s.listing.newestItems(ctx, s.tx, from, s.args)
}

// windowStart estimates how far back a search must look to find the number of items
// needed, from the two or more that it has found. It goes twice as far, to be safe.
func windowStart(found []listItem, needed int) time.Time {
	newest := found[0].key.Time.Unix()
	oldest := found[len(found)-1].key.Time.Unix()
	secondsCovered := newest - oldest + 1
	intervals := int64(len(found) - 1)
	secondsNeeded := 2 * secondsCovered * int64(needed) / intervals
	return time.Unix(max(newest-secondsNeeded, 0), 0)
}

// withoutCommonTerms returns the terms that are worth looking up in the index: the
// rare ones, or all if none is rare. For a prefix, the index collects every row that
// has it before it considers any other term, so one common prefix slows the whole search.
func (s search) withoutCommonTerms(ctx context.Context, query terms.Query) (terms.Query, error) {
	if len(query) == 1 {
		return query, nil
	}
	s.args["term_list"] = []string(query)
	s.args["sample_size"] = commonSampleSize
	s.args["common_matches"] = commonMatches
	sql := `
WITH sample AS MATERIALIZED (
	SELECT terms ` + s.filtered + `
	ORDER BY ` + s.listing.newestFirst() + `
	LIMIT @sample_size
)
SELECT term
FROM (
	SELECT term, term::tsquery AS query
	FROM unnest(@term_list::text[]) term
	OFFSET 0
) parsed
WHERE (SELECT count(*) FROM sample WHERE terms @@ query) <= @common_matches`

	rare, err := queryRows(ctx, s.tx, sql, s.args, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	if len(rare) == 0 {
		return query, nil
	}
	return rare, nil
}
