package store

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

// Query is the parameters of a request to the API, parsed.
type Query struct {
	// Filters has the parameters by their names in the API. An empty one matches everything.
	Filters map[string]string
	// Terms is the search and the label selector together.
	Terms terms.Query
	// Selector is the part of Terms that comes from the label selector.
	Selector terms.Query
	// Since, Until and At are the parameters of those names, or zero if not given.
	Since time.Time
	Until time.Time
	At    time.Time
	// Now is the time from which defaults such as "the last 7 days" are counted. For a
	// later page of a ranking, it is when the first page was asked for.
	Now time.Time

	// Limit is the size of a page.
	Limit int
	// After is the last record of the previous page of a list, or nil for the first page.
	After *SortKey
	// Offset takes the place of After in a ranking, such as usage, whose rows have no stable key.
	Offset int
}

// SortKey is where a record stands in its list.
type SortKey struct {
	Time time.Time
	ID   string
}

// filterSQL has the SQL condition of each filter that a query supports, by the
// filter's name. The value of the filter "state" is the argument @state, and so on.
type filterSQL map[string]string

// commonFilters apply to every table that has a namespace.
var commonFilters = filterSQL{
	"cluster":   "cluster = @cluster",
	"namespace": "namespace = @namespace",
}

// with returns a copy with more filters added or replaced.
func (f filterSQL) with(more filterSQL) filterSQL {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// where returns a condition that applies those of the supported filters that the
// query gives. It adds the values of all of them to args, given or not, since other
// parts of a statement may refer to them.
func (q Query) where(supported filterSQL, args pgx.NamedArgs) string {
	condition := "true"
	for _, name := range slices.Sorted(maps.Keys(supported)) {
		value, given := q.filterValue(name)
		args[name] = value
		if given {
			condition += " AND " + supported[name]
		}
	}
	return condition
}

func (q Query) filterValue(name string) (value any, given bool) {
	switch name {
	case "since":
		return q.Since, !q.Since.IsZero()
	case "until":
		return q.Until, !q.Until.IsZero()
	case "at":
		return q.At, !q.At.IsZero()
	default:
		return q.Filters[name], q.Filters[name] != ""
	}
}
