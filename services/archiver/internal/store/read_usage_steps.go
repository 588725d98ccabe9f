package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Usage is computed from the table usage_steps, which migrations/0002_usage.sql
// describes. A step is a moment at which a pod takes something, which counts as a
// negative amount, or gives it up, which counts as a positive one. What is held at
// any moment is then the sum of all later steps. So the usage in a period is:
//
//   - for each step within it, the amount times the seconds from the period's start
//     to the step, plus
//   - for each step after it, the amount times the length of the period.
//
// For example, a pod holds 2 GPUs from 10:00 to 13:00, which makes the steps -2 and
// +2. From 09:00 to 12:00 it used -2 * 1 hour + 2 * 3 hours, or 4 GPU-hours.

// usageAmounts count thousandths of a GPU or a CPU, and pods that wait. As usage, they
// are multiplied by seconds. All are whole numbers, so their sums are exact.
type usageAmounts struct {
	gpu, cpu, lostGPU, lostCPU, waiting float64
	// interruptions is a plain count. Nothing holds it, so it is 0 in a sum of steps.
	interruptions float64
}

// plus returns a with a multiple of b added.
func (a usageAmounts) plus(b usageAmounts, times float64) usageAmounts {
	return usageAmounts{
		gpu:           a.gpu + b.gpu*times,
		cpu:           a.cpu + b.cpu*times,
		lostGPU:       a.lostGPU + b.lostGPU*times,
		lostCPU:       a.lostCPU + b.lostCPU*times,
		waiting:       a.waiting + b.waiting*times,
		interruptions: a.interruptions + b.interruptions*times,
	}
}

// compareSize goes by the GPUs, and then by the CPUs.
func (a usageAmounts) compareSize(b usageAmounts) int {
	return cmp.Or(cmp.Compare(a.gpu, b.gpu), cmp.Compare(a.cpu, b.cpu))
}

// amountColumns are the amounts in usage_steps that pods hold.
var amountColumns = []string{"gpu", "cpu", "lost_gpu", "lost_cpu", "waiting"}

// targets returns where to scan each of amountColumns.
func (a *usageAmounts) targets() []any {
	return []any{&a.gpu, &a.cpu, &a.lostGPU, &a.lostCPU, &a.waiting}
}

// forEachAmount repeats some SQL for each amount, with commas between:
// "sum({amount})" gives "sum(gpu), sum(cpu), ...".
func forEachAmount(template string) string {
	var expressions []string
	for _, column := range amountColumns {
		expressions = append(expressions, strings.ReplaceAll(template, "{amount}", column))
	}
	return strings.Join(expressions, ", ")
}

// periodSteps is the steps of one period: their sum, and what they add to that period's own usage.
type periodSteps struct{ sum, used usageAmounts }

// stepSeries is a group's steps with one model, over all periods.
type stepSeries struct {
	key   groupKey
	model string
}

// sumSteps returns each group that used anything. selectSteps is SQL as [planUsage] returns it.
func (r usageReader) sumSteps(ctx context.Context, g grouping, selectSteps string) (usageGroups, error) {
	stepsBySeries, err := r.readSteps(ctx, g, selectSteps)
	if err != nil {
		return nil, err
	}

	groups := usageGroups{}
	afterWindow := len(g.periods)
	for series, steps := range stepsBySeries {
		held := steps[afterWindow].sum
		for i, period := range slices.Backward(g.periods) {
			used := steps[i].used.plus(held, float64(period.length()))
			held = held.plus(steps[i].sum, 1)
			if used != (usageAmounts{}) {
				series.key.period = i
				groups.get(series.key, g).add(series.model, used)
			}
		}
	}
	return groups, nil
}

// readSteps returns the steps of each series by the index of their period.
func (r usageReader) readSteps(
	ctx context.Context, g grouping, selectSteps string,
) (map[stepSeries]map[int]periodSteps, error) {
	var series stepSeries
	var period int
	var steps periodSteps
	columns, keyTargets := g.columns(&series.key, r.args)

	// The steps after the window have no start of a period. Their seconds are not used, and could overflow.
	secondsIntoPeriod := fmt.Sprintf("coalesce(start - %s[period + 1], 0)", g.periodStarts())
	rows, err := r.tx.Query(ctx, `
SELECT
	`+columns+`model, period,
	`+forEachAmount("sum(sign * {amount})::float8")+`,
	`+forEachAmount("sum(sign * ({amount}_time + {amount} * seconds_into_period))::float8")+`,
	sum(sign * interruptions)::float8
FROM (SELECT *, `+secondsIntoPeriod+` AS seconds_into_period FROM (`+selectSteps+`) steps) timed_steps
GROUP BY `+columns+`model, period`, r.args)
	if err != nil {
		return nil, err
	}

	targets := slices.Concat(
		keyTargets, []any{&series.model, &period},
		steps.sum.targets(), steps.used.targets(), []any{&steps.used.interruptions},
	)
	found := map[stepSeries]map[int]periodSteps{}
	_, err = pgx.ForEachRow(rows, targets, func() error {
		if found[series] == nil {
			found[series] = map[int]periodSteps{}
		}
		found[series][period] = steps
		return nil
	})
	return found, err
}
