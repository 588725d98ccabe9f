package show

import (
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Alert returns an alert's row.
func Alert(alert *api.Alert, now time.Time) Row {
	row := Row{
		{column: "cluster", in: allFormats, value: alert.Cluster},
		{column: "namespace", in: allFormats, value: alert.Namespace},
		{column: "name", in: allFormats, value: alert.Name},
		{column: "severity", in: allFormats, value: alert.Severity},
		{column: "state", in: allFormats, value: alert.State},
		{column: "pods", in: allFormats, value: alert.Pods},
		{column: "age", in: bothTables, value: formatAge(alert.OpenedAt, now)},
		{column: "rule", in: wideAndCSV, value: alert.Rule},
		{column: "resolution", in: wideAndCSV, value: alert.Resolution},
		{column: "id", in: csvFile, value: alert.ID},
		{column: "task_id", in: wideAndCSV, value: alert.TaskID},
		{column: "opened_at", in: csvFile, value: alert.OpenedAt},
		{column: "resolved_at", in: csvFile, value: alert.ResolvedAt},
		{column: "title", in: allFormats, value: alert.Title},
	}
	return append(row, causeCells(alert.Cause, noFormat)...)
}
