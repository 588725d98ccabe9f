package show

import (
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Alert is an alert's row.
func Alert(a *api.Alert, now time.Time) Row {
	return append(Row{
		{"cluster", always, a.Cluster},
		{"namespace", always, a.Namespace},
		{"name", always, a.Name},
		{"severity", always, a.Severity},
		{"state", always, a.State},
		{"pods", always, a.Pods},
		{"age", tables, age(a.OpenedAt, now)},
		{"rule", detail, a.Rule},
		{"resolution", detail, a.Resolution},
		{"id", sheet, a.ID},
		{"task_id", detail, a.TaskID},
		{"opened_at", sheet, a.OpenedAt},
		{"resolved_at", sheet, a.ResolvedAt},
		{"title", always, a.Title},
	}, causeCells(a.Cause, 0)...)
}
