package show

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Usage is the row of one group of the report.
func Usage(report *api.Usage, group *api.UsageRow) Row {
	keys := map[string]any{
		"cluster": group.Cluster, "namespace": group.Namespace, "user": group.User, "kind": group.Kind,
		"cause": group.Cause, "fault": group.Fault, "day": group.Day,
	}
	return usageRow(report, group.Hours, func(_ int, by string) any { return keys[by] })
}

// UsageTotal is the row that ends the report's table.
func UsageTotal(report *api.Usage) Row {
	return usageRow(report, report.Total, func(i int, _ string) any {
		if i == 0 {
			return "TOTAL"
		}
		return "*"
	})
}

func usageRow(report *api.Usage, hours api.Hours, key func(i int, by string) any) Row {
	var row Row
	for i, by := range report.By {
		row = append(row, cell{safe(by), always, key(i, by)})
	}
	return append(row, Row{
		{"gpu_hours", always, hours.GPUHours},
		{"cpu_hours", always, hours.CPUHours},
		{"lost_gpu_hours", always, hours.LostGPUHours},
		{"lost_cpu_hours", always, hours.LostCPUHours},
		{"waiting_hours", always, hours.WaitingHours},
		{"gpu_share", wide, percent(hours.GPUHours, report.Total.GPUHours)},
		{"gpu_lost", wide, percent(hours.LostGPUHours, hours.GPUHours)},
		{"since", sheet, report.Since},
		{"until", sheet, report.Until},
	}...)
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*part/whole)
}
