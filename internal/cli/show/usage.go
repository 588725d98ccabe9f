package show

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Usage returns the row of one group of a usage report. It starts with a column for each field that the report is
// grouped by.
func Usage(report *api.Usage, group *api.UsageRow) Row {
	valueOf := map[string]any{
		"cluster":   group.Cluster,
		"namespace": group.Namespace,
		"user":      group.User,
		"kind":      group.Kind,
		"cause":     group.Cause,
		"fault":     group.Fault,
		"day":       group.Day,
	}
	var row Row
	for _, field := range report.By {
		row = append(row, cell{column: sanitize(field), in: allFormats, value: valueOf[field]})
	}
	return append(row, hoursCells(report, group.Hours)...)
}

// UsageTotal returns the row that ends a report's table. It has TOTAL in the first of the columns that the report is
// grouped by, and * in the others.
func UsageTotal(report *api.Usage) Row {
	var row Row
	for i, field := range report.By {
		label := "*"
		if i == 0 {
			label = "TOTAL"
		}
		row = append(row, cell{column: sanitize(field), in: allFormats, value: label})
	}
	return append(row, hoursCells(report, report.Total)...)
}

func hoursCells(report *api.Usage, hours api.Hours) Row {
	return Row{
		{column: "gpu_hours", in: allFormats, value: hours.GPUHours},
		{column: "cpu_hours", in: allFormats, value: hours.CPUHours},
		{column: "lost_gpu_hours", in: allFormats, value: hours.LostGPUHours},
		{column: "lost_cpu_hours", in: allFormats, value: hours.LostCPUHours},
		{column: "waiting_hours", in: allFormats, value: hours.WaitingHours},
		{column: "gpu_share", in: wideTable, value: formatPercent(hours.GPUHours, report.Total.GPUHours)},
		{column: "gpu_lost", in: wideTable, value: formatPercent(hours.LostGPUHours, hours.GPUHours)},
		{column: "since", in: csvFile, value: report.Since},
		{column: "until", in: csvFile, value: report.Until},
	}
}

func formatPercent(part, total float64) string {
	if total == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*part/total)
}
