package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
)

const usageWindow = 30 * day

// UsageGroups are the fields by which usage can be grouped.
var UsageGroups = []string{"cluster", "namespace", "user", "kind", "cause", "fault", "day"}

var usageColumns = map[string]string{
	"cluster": "cluster", "namespace": "namespace", "user": "user_name", "kind": "kind", "cause": "lost_code", "fault": "lost_fault", "day": "day",
}

var usageFilters = home.and(conditions{"user": "user_name = @user", "kind": "lower(kind) = lower(@kind)"})

// span is a stretch of time whose pods are added to the roll-ups or, if it runs
// backwards, taken from them.
type span struct{ from, until time.Time }

// usagePlan is how a window's ended pods are summed: whole days from the roll-ups,
// corrected at the edges from the pods' own rows.
type usagePlan struct {
	window, days span
	edges        []span
}

// planUsage widens an edge to midnight if retention has taken pods from its day.
func planUsage(window span, now, horizon time.Time) usagePlan {
	floor := func(t time.Time) time.Time { return t.Truncate(day) }
	ceil := func(t time.Time) time.Time { return floor(t.Add(day - time.Second)) }
	if floor(window.from).Before(horizon) {
		window.from = floor(window.from)
	}
	if floor(window.until).Before(horizon) {
		window.until = ceil(window.until)
	}
	// The nearest midnight leaves the fewest pods to read, and none end after now.
	days := span{window.from.Round(day), window.until.Round(day)}
	if now.Sub(window.until) < time.Minute {
		days.until = ceil(window.until)
	}
	if window.until.Sub(window.from) < day/2 && !window.from.Before(horizon) {
		return usagePlan{window: window, days: span{days.from, days.from}, edges: []span{window}}
	}
	return usagePlan{window, days, []span{{window.from, days.from}, {days.until, window.until}}}
}

// podUsage sums the part of some pods' lives that lies in a span. Pods that fill
// the span are summed before it is cut into days, because they can be very many.
func podUsage(s span, pods string, byDay bool) string {
	sign := 1
	if s.until.Before(s.from) {
		sign, s = -1, span{s.until, s.from}
	}
	clip := func(column string) string {
		return fmt.Sprintf("least(greatest(taskwire.seconds(%s), %d), %d)", column, s.from.Unix(), s.until.Unix())
	}
	const traits = "cluster, namespace, user_name, kind, lost_code, lost_fault"
	lives := fmt.Sprintf("%s AS came, %s AS placed, %s AS went",
		clip("least(created_at, scheduled_at, ended_at)"), clip("least(scheduled_at, ended_at)"), clip("ended_at"))
	if !byDay {
		return fmt.Sprintf(`SELECT 0, %s, %d * (went - placed) * milli_gpus, %[2]d * (went - placed) * milli_cpus, %[2]d * (placed - came)
			FROM (SELECT %[1]s, milli_gpus, milli_cpus, %[3]s FROM taskwire.pod_records WHERE %s OFFSET 0) lives`, traits, sign, lives, pods)
	}
	return fmt.Sprintf(`SELECT day, %s, %d * held * gpus, %[2]d * held * cpus, %[2]d * waited * pods FROM (
			SELECT %[1]s, %[3]s, sum(milli_gpus)::bigint AS gpus, sum(milli_cpus)::bigint AS cpus, count(*) AS pods
			FROM taskwire.pod_records WHERE %s GROUP BY %[1]s, came, placed, went
		) lives, taskwire.days(came, placed, went)`, traits, sign, lives, pods)
}

// parts is the SQL of rows like those of usage_days, which add up to the window's usage.
func (p usagePlan) parts(chosen string, now time.Time, byDay bool) string {
	live := p.window
	if live.until.After(now) {
		live.until = now
	}
	parts := []string{fmt.Sprintf("SELECT * FROM taskwire.usage_days WHERE day >= %d AND day < %d AND %s", p.days.from.Unix(), p.days.until.Unix(), chosen)}
	if live.from.Before(live.until) {
		parts = append(parts, podUsage(live, "ended_at = 'infinity' AND "+chosen, byDay))
	}
	for _, edge := range p.edges {
		if from, until := edge.from.Unix(), edge.until.Unix(); from != until {
			parts = append(parts, podUsage(edge, fmt.Sprintf(`ended_at < 'infinity' AND %s AND
				%s && tstzrange(to_timestamp(%d), to_timestamp(%d))`, chosen, podLife, min(from, until), max(from, until)), byDay))
		}
	}
	return strings.Join(parts, "\nUNION ALL ")
}

// podLife is what the index pod_records_by_life has.
const podLife = `tstzrange(least(created_at, scheduled_at, ended_at), ended_at, '[]')`

// usageSQL groups the parts. Each row has its group, its hours and all groups' hours.
func usageSQL(parts string, by []string) string {
	var names, keys []string
	for _, group := range UsageGroups {
		column := usageColumns[group]
		switch {
		case !slices.Contains(by, group):
			names = append(names, "''")
			continue
		case group == "day":
			names = append(names, "to_char(date '1970-01-01' + (day / 86400)::integer, 'YYYY-MM-DD')")
		default:
			column = "coalesce(" + column + ", '')"
			names = append(names, column)
		}
		keys = append(keys, column)
	}
	return `
		SELECT *, sum(gpu) OVER (), sum(cpu) OVER (), sum(lost_gpu) OVER (), sum(lost_cpu) OVER (), sum(waited) OVER () FROM (
			SELECT ` + strings.Join(names, ", ") + `, sum(gpu)::float8 AS gpu, sum(cpu)::float8 AS cpu,
				coalesce(sum(gpu) FILTER (WHERE lost_code <> ''), 0)::float8 AS lost_gpu,
				coalesce(sum(cpu) FILTER (WHERE lost_code <> ''), 0)::float8 AS lost_cpu, sum(waited)::float8 AS waited
			FROM (` + parts + `) parts GROUP BY ` + strings.Join(keys, ", ") + `
		) groups WHERE (gpu, cpu, waited) <> (0, 0, 0)
		ORDER BY gpu DESC, cpu DESC, 1, 2, 3, 4, 5, 6, 7 LIMIT @limit OFFSET @offset`
}

// Usage sums what pods requested, grouped by some of [UsageGroups]. It gives one
// row more than the limit if there is another page.
func (s *Store) Usage(ctx context.Context, q Query, by []string) (api.Usage, error) {
	now := q.Now.Truncate(time.Second)
	until := slices.MinFunc([]time.Time{cmp.Or(q.Until, now).Truncate(time.Second), now}, time.Time.Compare)
	since := slices.MinFunc([]time.Time{cmp.Or(q.Since, until.Add(-usageWindow)).Truncate(time.Second), until}, time.Time.Compare)
	args := pgx.NamedArgs{"limit": q.Limit + 1, "offset": q.Offset}
	chosen := q.where(usageFilters, args) + scoped(ctx, inScope, args)

	u := api.Usage{By: by}
	err := s.view(ctx, &u.Position, func(tx pgx.Tx) (err error) {
		var horizon time.Time
		if err := tx.QueryRow(ctx, `SELECT horizon FROM taskwire.usage_horizon`).Scan(&horizon); err != nil {
			return err
		}
		plan := planUsage(span{since, until}, now, horizon)
		u.Since, u.Until = plan.window.from, plan.window.until
		u.Items, err = collect(ctx, tx, func(row pgx.CollectableRow) (r api.UsageRow, err error) {
			var own, all amounts
			err = row.Scan(&r.Cluster, &r.Namespace, &r.User, &r.Kind, &r.Cause, &r.Fault, &r.Day,
				&own[0], &own[1], &own[2], &own[3], &own[4], &all[0], &all[1], &all[2], &all[3], &all[4])
			r.Hours, u.Total = own.hours(), all.hours()
			return r, err
		}, usageSQL(plan.parts(chosen, now, slices.Contains(by, "day")), by), args)
		return err
	})
	return u, err
}

// amounts are in the order of [api.Hours], and in the units of usage_days.
type amounts [5]float64

func (a amounts) hours() api.Hours {
	const hour, milliHour = 3600, 3600 * 1000
	return api.Hours{
		GPUHours: a[0] / milliHour, CPUHours: a[1] / milliHour,
		LostGPUHours: a[2] / milliHour, LostCPUHours: a[3] / milliHour, WaitingHours: a[4] / hour,
	}
}
