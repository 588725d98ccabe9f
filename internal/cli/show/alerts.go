package show

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Alert returns an alert's row.
func Alert(alert *api.Alert, now time.Time) Row {
	row := Row{
		{column: "cluster", in: allFormats, value: alert.Cluster},
		{column: "namespace", in: allFormats, value: alert.Namespace},
		{column: "name", in: bothTables, value: alertSubject(alert)},
		{column: "name", in: csvFile, value: alert.Name},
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
		{column: "nodes", in: csvFile, value: strings.Join(alert.Nodes, " ")},
	}
	return append(row, causeCells(alert.Cause, noFormat)...)
}

// alertSubject says what an alert is about. An outage bears its cluster's name, which says less than its size.
func alertSubject(alert *api.Alert) string {
	switch {
	case alert.NodeCount == 0:
		return alert.Name
	case alert.NodesDown > 0 && alert.NodesDown < alert.NodeCount:
		return fmt.Sprintf("%d nodes, %d still down", alert.NodeCount, alert.NodesDown)
	}
	return fmt.Sprintf("%d nodes", alert.NodeCount)
}
