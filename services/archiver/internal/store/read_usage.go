package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/prices"
)

// This file puts a report on usage together. Of the files beside it:
//
//   - read_usage_groups.go says what a group is, and in which order groups come.
//   - read_usage_steps.go sums each group's hours, from the rows that read_usage_plan.go chooses.
//   - read_usage_tasks.go finds the largest tasks, without summing all.
//   - read_usage_waits.go and read_usage_capacity.go read what is shown beside the hours.
//   - read_usage_figures.go works out costs and ratios.
//
// All times in these files are Unix seconds.

const defaultUsageWindow = 30 * day

// ownerFilters are those of usage, but for the namespace.
var ownerFilters = filterSQL{
	"cluster": "cluster = @cluster",
	"user":    "user_name = @user",
	"kind":    "lower(kind) = lower(@kind)",
}

var usageFilters = commonFilters.with(ownerFilters)

// Usage sums what pods requested over a window of time. groupBy must have passed
// [api.CheckUsageGroups]. If priceList is nil, the report has no costs.
//
// It returns one row more than the limit if there is another page. A limit of 0 asks for all rows.
func (s *Store) Usage(ctx context.Context, q Query, groupBy []string, priceList *prices.List) (api.Usage, error) {
	report := api.Usage{By: groupBy}
	report.Items = []api.UsageRow{}
	err := s.read(ctx, &report.Position, func(tx pgx.Tx) error {
		limits, err := readUsageLimits(ctx, tx)
		if err != nil {
			return err
		}
		window := limits.widenToStoredRows(requestedWindow(q))
		report.Since = time.Unix(window.from, 0).UTC()
		report.Until = time.Unix(window.until, 0).UTC()

		startsBeforeKept := window.from < limits.keptFrom
		window.from = max(window.from, limits.keptFrom)
		reader := newUsageReader(ctx, tx, q, window)
		var found usageFindings
		if window.from < window.until {
			found, err = reader.read(ctx, newGrouping(groupBy, window), limits)
		}
		found.fillIn(&report, priceList)
		if startsBeforeKept {
			firstDay := time.Unix(limits.keptFrom, 0).UTC().Format(time.DateOnly)
			note := "The archiver's --keep-tasks keeps no usage from before " + firstDay + "."
			report.Notes = append(report.Notes, note)
		}
		return err
	})
	return report, err
}

// usageReader runs the queries of one report.
type usageReader struct {
	tx     pgx.Tx
	window span
	// condition applies the filters and the scope. args has its arguments.
	condition string
	args      pgx.NamedArgs
	// ownerCondition is the part of the condition that applies ownerFilters.
	ownerCondition string
	// filtersByOwner says whether the condition refers to the namespace, the user or the kind.
	filtersByOwner bool
	// offset and limit choose the page. A limit of 0 is none.
	offset, limit int
}

func newUsageReader(ctx context.Context, tx pgx.Tx, q Query, window span) usageReader {
	args := pgx.NamedArgs{"from": window.from, "until": window.until}
	_, hasScope := scopeOf(ctx)
	return usageReader{
		tx:             tx,
		window:         window,
		condition:      q.where(usageFilters, args) + andInScope(ctx, namespaceInScope, args),
		args:           args,
		ownerCondition: q.where(ownerFilters, args),
		filtersByOwner: hasScope || q.Filters["namespace"] != "" || q.Filters["user"] != "" || q.Filters["kind"] != "",
		offset:         q.Offset,
		limit:          q.Limit,
	}
}

// usageFindings is all that was read for a report.
type usageFindings struct {
	grouping grouping
	// page is the groups to show, and total the sum of all groups.
	page  []*usageGroup
	total usageGroup
	// unusedLabels are the keys to group by that no usage in the window has.
	unusedLabels []string
	// waitsAreSampled is set if the waits are those of only some tasks.
	waitsAreSampled bool
}

func (r usageReader) read(ctx context.Context, g grouping, limits usageLimits) (usageFindings, error) {
	// Tasks are too many to sum them all, so their total comes from coarser groups.
	summed := g
	if g.has("task") {
		summed = g.onlyLabels()
	}
	groups, err := r.sumSteps(ctx, summed, planUsage(r, summed))
	if err != nil {
		return usageFindings{}, err
	}
	found := usageFindings{grouping: g, total: groups.total(r.window), unusedLabels: groups.unusedLabels(summed)}

	// The nodes are shared by all owners, so they are no measure for some.
	if !r.filtersByOwner && r.window.from >= limits.capacityFrom {
		if err := r.addCapacity(ctx, g, groups, &found.total); err != nil {
			return found, err
		}
	}
	if found.waitsAreSampled, err = r.addWaits(ctx, summed, groups, &found.total); err != nil {
		return found, err
	}

	if g.has("task") {
		found.page, err = r.readTaskPage(ctx, g)
	} else {
		found.page = r.pageOf(groups.ranked())
	}
	if err != nil {
		return found, err
	}
	return found, r.trimToFirstUsage(ctx, &found)
}

// pageOf returns the page's part of all the groups, and one more if there is one.
func (r usageReader) pageOf(ranked []*usageGroup) []*usageGroup {
	page := ranked[min(r.offset, len(ranked)):]
	if r.limit == 0 {
		return page
	}
	return page[:min(r.limit+1, len(page))]
}

// trimToFirstUsage leaves the time before the first usage on record out of each group's
// period. A new archive would otherwise seem to have gone weeks with no interruption.
func (r usageReader) trimToFirstUsage(ctx context.Context, found *usageFindings) error {
	if found.total.sum().interruptions == 0 {
		return nil
	}
	// If the seconds of the first day have been pruned, its midnight serves.
	sql := `
SELECT coalesce(first_second, first_day, 0)
FROM (SELECT min(start) AS first_day FROM taskwire.usage_days WHERE grain = 'owner' AND ` + r.condition + `) days
CROSS JOIN LATERAL (
	SELECT min(start) AS first_second
	FROM taskwire.usage_seconds
	WHERE grain = 'all' AND start >= first_day AND start < first_day + 86400 AND ` + r.condition + `
) seconds`
	var first int64
	if err := r.tx.QueryRow(ctx, sql, r.args).Scan(&first); err != nil {
		return err
	}

	found.total.period.from = max(found.total.period.from, first)
	for _, group := range found.page {
		group.period.from = max(group.period.from, first)
	}
	return nil
}

// requestedWindow applies the defaults, and keeps the window out of the future.
func requestedWindow(q Query) span {
	until := cmp.Or(q.Until, q.Now)
	if until.After(q.Now) {
		until = q.Now
	}
	since := cmp.Or(q.Since, until.Add(-defaultUsageWindow))
	return span{from: min(since.Unix(), until.Unix()), until: until.Unix()}
}

// usageLimits says how far pruning has come.
type usageLimits struct {
	// Before exactFrom only whole days are left, and before keptFrom nothing.
	exactFrom int64
	keptFrom  int64
	// Before capacityFrom some nodes may be missing.
	capacityFrom int64
}

func readUsageLimits(ctx context.Context, tx pgx.Tx) (usageLimits, error) {
	const sql = `SELECT exact_from, kept_from, capacity_from FROM taskwire.usage_horizon`
	var limits usageLimits
	err := tx.QueryRow(ctx, sql).Scan(&limits.exactFrom, &limits.keptFrom, &limits.capacityFrom)
	return limits, err
}

// widenToStoredRows moves an end of the window out to midnight if only whole days are left there.
func (l usageLimits) widenToStoredRows(window span) span {
	if window.from < l.exactFrom {
		window.from = roundDown(window.from, secondsPerDay)
	}
	if window.until < l.exactFrom {
		window.until = roundUp(window.until, secondsPerDay)
	}
	return window
}
