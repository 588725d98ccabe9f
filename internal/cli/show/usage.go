package show

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/text"
)

// UsageRows returns a function that makes the row of each group of a usage report, and the row of its total. They are
// only for tables, since the archiver writes the CSV. Each starts with the fields that the report is grouped by.
func UsageRows(report *api.Usage) (rowOf func(*api.UsageRow) Row, total Row) {
	hasCapacity := slices.ContainsFunc(report.Items, func(row api.UsageRow) bool { return row.CapacityGPUHours != nil })
	rowOf = func(group *api.UsageRow) Row {
		return append(groupCells(report, group), figureCells(report, group.Hours, hasCapacity)...)
	}

	total = groupCells(report, &api.UsageRow{})
	for i := range total {
		total[i].value = "*"
	}
	total[0].value = "TOTAL"
	return rowOf, append(total, figureCells(report, report.Total, hasCapacity)...)
}

func groupCells(report *api.Usage, group *api.UsageRow) Row {
	var row Row
	for _, field := range report.By {
		value := group.Group(field)
		if field == "task" && value != "" {
			value = namespacedName(group.Namespace, value)
		}
		row = append(row, cell{column: sanitize(field), in: bothTables, value: value})
		if field == "task" {
			row = append(row, cell{column: "id", in: wideTable, value: group.TaskID})
		}
	}
	return row
}

func figureCells(report *api.Usage, hours api.Hours, hasCapacity bool) Row {
	withCapacity, withPrices := noFormat, noFormat
	if hasCapacity {
		withCapacity = bothTables
	}
	if report.HasPrices() {
		withPrices = bothTables
	}
	return Row{
		{column: "gpu_hours", in: bothTables, value: hours.GPUHours},
		{column: "cpu_hours", in: bothTables, value: hours.CPUHours},
		{column: "lost_gpu_hours", in: bothTables, value: hours.LostGPUHours},
		{column: "lost_cpu_hours", in: bothTables, value: hours.LostCPUHours},
		{column: "waiting_hours", in: bothTables, value: hours.WaitingHours},
		{column: "gpu_share", in: wideTable, value: formatPercent(hours.GPUHours, report.Total.GPUHours)},
		{column: "gpu_lost", in: wideTable, value: formatPercent(hours.LostGPUHours, hours.GPUHours)},
		{column: "goodput", in: bothTables, value: formatPercent(hours.GPUHours-hours.LostGPUHours, hours.GPUHours)},
		{column: "interruptions", in: wideTable, value: hours.Interruptions},
		{column: "mean_between", in: wideTable, value: formatLength(hours.MeanHoursBetweenInterruptions, time.Hour)},
		{column: "median_wait", in: wideTable, value: formatLength(hours.MedianWaitSeconds, time.Second)},
		{column: "p95_wait", in: wideTable, value: formatLength(hours.P95WaitSeconds, time.Second)},
		{column: "gpu_capacity", in: withCapacity, value: numberOr(hours.CapacityGPUHours, "-")},
		{column: "cost", in: withPrices, value: numberOr(hours.Cost, "unpriced")},
		{column: "lost_cost", in: withPrices, value: numberOr(hours.LostCost, "unpriced")},
	}
}

// UsageRemarks returns the sentences that follow a report's table: what its total says beyond the table's columns.
func UsageRemarks(report *api.Usage) []string {
	total := report.Total
	var remarks []string
	if capacity := total.CapacityGPUHours; capacity != nil && *capacity > 0 {
		remarks = append(remarks, fmt.Sprintf("The nodes had %.2f GPU-hours, of which %s were requested.",
			*capacity, formatPercent(total.GPUHours, *capacity)))
	}
	if total.MeanHoursBetweenInterruptions != nil {
		remarks = append(remarks, fmt.Sprintf("Interruptions: %d, a mean of %s apart.",
			total.Interruptions, formatLength(total.MeanHoursBetweenInterruptions, time.Hour)))
	}
	if total.MedianWaitSeconds != nil {
		remarks = append(remarks, fmt.Sprintf("Tasks waited a median of %s to start, and 95%% at most %s.",
			formatLength(total.MedianWaitSeconds, time.Second), formatLength(total.P95WaitSeconds, time.Second)))
	}
	if report.Currency != "" {
		remarks = append(remarks, "Costs are in "+sanitize(report.Currency)+".")
	}
	if total.PartialCost > 0 {
		cost := strings.TrimSpace(fmt.Sprintf("%.2f %s", total.PartialCost, sanitize(report.Currency)))
		remarks = append(remarks, fmt.Sprintf("%.2f GPU-hours have no price. All the other hours cost %s.",
			total.UnpricedGPUHours, cost))
	}
	return remarks
}

// UsageNotes returns the archiver's own notes on a report, sanitized.
func UsageNotes(report *api.Usage) []string {
	var notes []string
	for _, note := range report.Notes {
		notes = append(notes, text.Line(note, maxNoteBytes))
	}
	return notes
}

// maxNoteBytes leaves room for a note that lists many models.
const maxNoteBytes = 4000

func formatPercent(part, total float64) string {
	if total == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*part/total)
}

// formatLength writes a number of some unit of time as kubectl writes an age, or "-" for nil.
func formatLength(count *float64, unit time.Duration) string {
	if count == nil {
		return "-"
	}
	return duration.HumanDuration(time.Duration(*count * float64(unit)))
}

func numberOr(number *float64, missing string) any {
	if number == nil {
		return missing
	}
	return *number
}
