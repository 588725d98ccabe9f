package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const defaultUsageWindow = 30 * day

// UsageGroups are the fields by which usage can be grouped, in the order of an [api.UsageRow].
var UsageGroups = []string{"cluster", "namespace", "user", "kind", "cause", "fault", "day"}

// usageColumns has the column of usage_steps for each of UsageGroups but "day".
var usageColumns = map[string]string{
	"cluster":   "cluster",
	"namespace": "namespace",
	"user":      "user_name",
	"kind":      "kind",
	"cause":     "lost_code",
	"fault":     "lost_fault",
}

var usageFilters = commonFilters.with(filterSQL{
	"user": "user_name = @user",
	"kind": "lower(kind) = lower(@kind)",
})

// Usage sums what pods requested over a window of time, grouped by some of
// [UsageGroups]. It returns one row more than the limit if there is another page.
func (s *Store) Usage(ctx context.Context, q Query, groupBy []string) (api.Usage, error) {
	args := pgx.NamedArgs{"limit": q.Limit + 1, "offset": q.Offset}
	condition := q.where(usageFilters, args) + andInScope(ctx, namespaceInScope, args)
	_, hasScope := scopeOf(ctx)
	filtersByOwner := hasScope || q.Filters["namespace"] != "" || q.Filters["user"] != "" || q.Filters["kind"] != ""

	usage := api.Usage{By: groupBy}
	usage.Items = []api.UsageRow{}
	err := s.read(ctx, &usage.Position, func(tx pgx.Tx) error {
		limits, err := readUsageLimits(ctx, tx)
		if err != nil {
			return err
		}
		window := limits.widenToStoredRows(requestedWindow(q))
		usage.Since = time.Unix(window.from, 0).UTC()
		usage.Until = time.Unix(window.until, 0).UTC()

		window.from = max(window.from, limits.keptFrom)
		if window.from >= window.until {
			return nil
		}
		plan := planUsage(window, groupBy, condition, filtersByOwner)
		usage.Items, usage.Total, err = queryUsage(ctx, tx, selectUsage(plan, groupBy), args)
		return err
	})
	return usage, err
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

// usageLimits says how far pruning has come, in Unix seconds.
type usageLimits struct {
	// Before exactFrom only whole days are left, and before keptFrom nothing.
	exactFrom int64
	keptFrom  int64
}

func readUsageLimits(ctx context.Context, tx pgx.Tx) (usageLimits, error) {
	const sql = `SELECT exact_from, kept_from FROM taskwire.usage_horizon`
	var limits usageLimits
	err := tx.QueryRow(ctx, sql).Scan(&limits.exactFrom, &limits.keptFrom)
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

// selectUsage returns SQL for a page of groups, the most GPU-hours first. Each row
// has a column for each of UsageGroups, the group's amounts, and the total amounts
// of all groups.
func selectUsage(plan usagePlan, groupBy []string) string {
	var groupColumns []string
	for _, group := range UsageGroups {
		column := usageColumns[group]
		if group == "day" {
			column = "to_char(date '1970-01-01' + (period_start / 86400)::integer, 'YYYY-MM-DD')"
		}
		if !slices.Contains(groupBy, group) {
			column = "''"
		}
		groupColumns = append(groupColumns, column)
	}

	return `
SELECT
	` + strings.Join(groupColumns, ", ") + `,
	` + forEachAmount("{amount}") + `,
	` + forEachAmount("sum({amount}) OVER ()") + `
FROM (` + plan.selectUsageByPeriod() + `) by_period
WHERE (gpu, cpu, waiting) <> (0, 0, 0)
ORDER BY gpu DESC, cpu DESC, 1, 2, 3, 4, 5, 6, 7 -- The groups' columns break ties.
LIMIT @limit
OFFSET @offset`
}

// queryUsage runs the SQL of selectUsage. It returns the page, and the total over all pages.
func queryUsage(ctx context.Context, tx pgx.Tx, sql string, args pgx.NamedArgs) ([]api.UsageRow, api.Hours, error) {
	var total usageAmounts // Every row has the same.
	items, err := queryRows(ctx, tx, sql, args, func(row pgx.CollectableRow) (api.UsageRow, error) {
		var item api.UsageRow
		var own usageAmounts
		err := row.Scan(
			&item.Cluster, &item.Namespace, &item.User, &item.Kind, &item.Cause, &item.Fault, &item.Day,
			&own.gpu, &own.cpu, &own.lostGPU, &own.lostCPU, &own.waiting,
			&total.gpu, &total.cpu, &total.lostGPU, &total.lostCPU, &total.waiting,
		)
		item.Hours = own.hours()
		return item, err
	})
	return items, total.hours(), err
}

// usageAmounts are multiplied by seconds. They count thousandths of a GPU or a CPU,
// except that waiting counts pods.
type usageAmounts struct {
	gpu, cpu, lostGPU, lostCPU, waiting float64
}

func (a usageAmounts) hours() api.Hours {
	const thousandthsPerHour = 1000 * secondsPerHour
	return api.Hours{
		GPUHours:     a.gpu / thousandthsPerHour,
		CPUHours:     a.cpu / thousandthsPerHour,
		LostGPUHours: a.lostGPU / thousandthsPerHour,
		LostCPUHours: a.lostCPU / thousandthsPerHour,
		WaitingHours: a.waiting / secondsPerHour,
	}
}
