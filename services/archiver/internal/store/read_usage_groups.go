package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// grouping is how a report divides usage.
type grouping struct {
	// fields are those of [api.UsageGroups] to group by, and labels the keys of the labels.
	fields []string
	labels []string
	// periods cut the window into UTC days or months. With neither, the whole window is one.
	periods []span
}

func newGrouping(groupBy []string, window span) grouping {
	var g grouping
	for _, field := range groupBy {
		if key, isLabel := strings.CutPrefix(field, api.LabelPrefix); isLabel {
			g.labels = append(g.labels, key)
		} else {
			g.fields = append(g.fields, field)
		}
	}

	for from := window.from; from < window.until; {
		period := span{from: from, until: window.until}
		year, month, dayOfMonth := time.Unix(from, 0).UTC().Date()
		switch {
		case g.has("day"):
			period.until = min(period.until, time.Date(year, month, dayOfMonth+1, 0, 0, 0, 0, time.UTC).Unix())
		case g.has("month"):
			period.until = min(period.until, time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).Unix())
		}
		g.periods = append(g.periods, period)
		from = period.until
	}
	return g
}

// has reports whether it groups by any of these fields.
func (g grouping) has(fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(g.fields, field) })
}

// onlyLabels returns the grouping by the same labels and nothing else.
func (g grouping) onlyLabels() grouping {
	return grouping{labels: g.labels, periods: []span{g.window()}}
}

func (g grouping) window() span {
	return span{from: g.periods[0].from, until: g.periods[len(g.periods)-1].until}
}

// periodOf returns SQL for the index in periods of a time that is not before the window.
// A time after the window is in the last period.
func (g grouping) periodOf(column string) string {
	if len(g.periods) == 1 {
		return "0::integer"
	}
	return fmt.Sprintf("(width_bucket(%s, %s) - 1)", column, g.periodStarts())
}

// periodStarts returns the start of each period as an SQL array, whose indexes count from 1.
func (g grouping) periodStarts() string {
	var starts []string
	for _, period := range g.periods {
		starts = append(starts, strconv.FormatInt(period.from, 10))
	}
	return "('{" + strings.Join(starts, ",") + "}'::bigint[])"
}

// groupKey tells the groups of a report apart. What the report is not grouped by is empty.
type groupKey struct {
	cluster, namespace, user, kind, cause, fault, taskID, model string
	// labels has the value of each of the grouping's labels.
	labels [api.MaxLabelGroups]string
	// period is an index in the grouping's periods.
	period int
}

// columns returns SQL for the parts of a key other than its period, and where in key to
// scan each. It adds the arguments that they need. The SQL suits usage_steps and, but for the
// cause and the fault, task_usage. Each column is followed by a comma.
func (g grouping) columns(key *groupKey, args pgx.NamedArgs) (sql string, targets []any) {
	addIf := func(wanted bool, column string, target *string) {
		if wanted {
			sql += column + ", "
			targets = append(targets, target)
		}
	}
	addIf(g.has("cluster"), "cluster", &key.cluster)
	addIf(g.has("namespace", "task"), "namespace", &key.namespace) // A task's name means little without it.
	addIf(g.has("user"), "user_name", &key.user)
	addIf(g.has("kind"), "kind", &key.kind)
	addIf(g.has("cause"), "lost_code", &key.cause)
	addIf(g.has("fault"), "lost_fault", &key.fault)
	addIf(g.has("task"), "task_id", &key.taskID)
	addIf(g.has("model"), "model", &key.model)
	for i, label := range g.labels {
		name := fmt.Sprint("label_", i)
		args[name] = label
		addIf(true, "coalesce(labels->>@"+name+"::text, '')", &key.labels[i])
	}
	return sql, targets
}

// usageGroup is what has been read about one group.
type usageGroup struct {
	key      groupKey
	taskName string
	// period is the time over which its interruptions are spread.
	period span
	// amounts are kept apart by model, because each has its own price.
	amounts map[string]usageAmounts
	// waits are those of the tasks that started, in seconds.
	waits []int64
	// capacity is nil if it is unknown, or means nothing for this group.
	capacity *usageAmounts
}

func (group *usageGroup) add(model string, amounts usageAmounts) {
	group.amounts[model] = group.amounts[model].plus(amounts, 1)
}

// sum adds up the amounts of all models.
func (group *usageGroup) sum() usageAmounts {
	var sum usageAmounts
	for _, amounts := range group.amounts {
		sum = sum.plus(amounts, 1)
	}
	return sum
}

type usageGroups map[groupKey]*usageGroup

// get returns the group with a key, which it adds if it is new.
func (groups usageGroups) get(key groupKey, g grouping) *usageGroup {
	if groups[key] == nil {
		groups[key] = &usageGroup{key: key, period: g.periods[key.period], amounts: map[string]usageAmounts{}}
	}
	return groups[key]
}

func (groups usageGroups) total(window span) usageGroup {
	total := usageGroup{period: window, amounts: map[string]usageAmounts{}}
	for _, group := range groups {
		for model, amounts := range group.amounts {
			total.add(model, amounts)
		}
	}
	return total
}

// unusedLabels returns the keys of those of the grouping's labels that no group has a value for.
func (groups usageGroups) unusedLabels(g grouping) []string {
	keys := slices.Collect(maps.Keys(groups))
	var unused []string
	for i, label := range g.labels {
		if !slices.ContainsFunc(keys, func(key groupKey) bool { return key.labels[i] != "" }) {
			unused = append(unused, label)
		}
	}
	return unused
}

// ranked returns the groups with the most GPU-hours first, and then the most CPU-hours.
func (groups usageGroups) ranked() []*usageGroup {
	sums := make(map[*usageGroup]usageAmounts, len(groups))
	for _, group := range groups {
		sums[group] = group.sum()
	}
	return slices.SortedFunc(maps.Keys(sums), func(a, b *usageGroup) int {
		if order := sums[b].compareSize(sums[a]); order != 0 {
			return order
		}
		return a.key.compare(b.key)
	})
}

// compare puts keys in a fixed order, so that groups of equal size stay on their pages.
func (k groupKey) compare(other groupKey) int {
	return cmp.Or(
		cmp.Compare(k.cluster, other.cluster),
		cmp.Compare(k.namespace, other.namespace),
		cmp.Compare(k.user, other.user),
		cmp.Compare(k.kind, other.kind),
		cmp.Compare(k.cause, other.cause),
		cmp.Compare(k.fault, other.fault),
		cmp.Compare(k.taskID, other.taskID),
		cmp.Compare(k.model, other.model),
		slices.Compare(k.labels[:], other.labels[:]),
		cmp.Compare(k.period, other.period),
	)
}
