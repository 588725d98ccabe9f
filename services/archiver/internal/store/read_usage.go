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

const usageWindow = 30 * day

// UsageGroups are the fields by which usage can be grouped.
var UsageGroups = []string{"cluster", "namespace", "user", "kind", "cause", "fault", "day"}

var usageColumns = map[string]string{
	"cluster": "cluster", "namespace": "namespace", "user": "user_name", "kind": "kind", "cause": "lost_code", "fault": "lost_fault",
}

var usageFilters = home.and(conditions{"user": "user_name = @user", "kind": "lower(kind) = lower(@kind)"})

// usageSQL ranks the parts. Each row has its group, its amounts and all groups' amounts.
func usageSQL(parts string, by []string) string {
	var names []string
	for _, group := range UsageGroups {
		switch {
		case !slices.Contains(by, group):
			names = append(names, "''")
		case group == "day":
			names = append(names, "to_char(date '1970-01-01' + (began / 86400)::integer, 'YYYY-MM-DD')")
		default:
			names = append(names, usageColumns[group])
		}
	}
	return `SELECT ` + strings.Join(names, ", ") + `, ` + eachAmount("%") + `, ` + eachAmount("sum(%) OVER ()") + `
		FROM (` + parts + `) parts WHERE (gpu, cpu, waiting) <> (0, 0, 0)
		ORDER BY gpu DESC, cpu DESC, 1, 2, 3, 4, 5, 6, 7 LIMIT @limit OFFSET @offset`
}

// Usage sums what pods requested, grouped by some of [UsageGroups]. It gives one
// row more than the limit if there is another page.
func (s *Store) Usage(ctx context.Context, q Query, by []string) (api.Usage, error) {
	end := slices.MinFunc([]time.Time{cmp.Or(q.Until, q.Now), q.Now}, time.Time.Compare)
	since, until := min(cmp.Or(q.Since, end.Add(-usageWindow)).Unix(), end.Unix()), end.Unix()
	args := pgx.NamedArgs{"limit": q.Limit + 1, "offset": q.Offset}
	chosen := q.where(usageFilters, args) + scoped(ctx, inScope, args)
	_, limited := scopeOf(ctx)
	byOwner := limited || cmp.Or(q.Filters["namespace"], q.Filters["user"], q.Filters["kind"]) != ""

	u := api.Usage{By: by}
	u.Items = []api.UsageRow{}
	err := s.view(ctx, &u.Position, func(tx pgx.Tx) (err error) {
		var exactFrom, keptFrom int64
		if err := tx.QueryRow(ctx, `SELECT exact_from, kept_from FROM taskwire.usage_horizon`).Scan(&exactFrom, &keptFrom); err != nil {
			return err
		}
		if since < exactFrom {
			since = floorTo(since, dayWide)
		}
		if until < exactFrom {
			until = ceilTo(until, dayWide)
		}
		u.Since, u.Until = time.Unix(since, 0).UTC(), time.Unix(until, 0).UTC()
		if since = max(since, keptFrom); since >= until {
			return nil
		}
		u.Items, err = collect(ctx, tx, func(row pgx.CollectableRow) (r api.UsageRow, err error) {
			var own, all amounts
			err = row.Scan(&r.Cluster, &r.Namespace, &r.User, &r.Kind, &r.Cause, &r.Fault, &r.Day,
				&own[0], &own[1], &own[2], &own[3], &own[4], &all[0], &all[1], &all[2], &all[3], &all[4])
			r.Hours, u.Total = own.hours(), all.hours()
			return r, err
		}, usageSQL(planUsage(since, until, by, chosen, byOwner).parts(), by), args)
		return err
	})
	return u, err
}

// amounts are in the order of [api.Hours]: seconds of thousandths of a GPU or a CPU, and of waiting.
type amounts [5]float64

func (a amounts) hours() api.Hours {
	const hour, milliHour = 3600, 3600 * 1000
	return api.Hours{
		GPUHours: a[0] / milliHour, CPUHours: a[1] / milliHour,
		LostGPUHours: a[2] / milliHour, LostCPUHours: a[3] / milliHour, WaitingHours: a[4] / hour,
	}
}
