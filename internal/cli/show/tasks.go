package show

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// Task returns a task's row.
func Task(task *api.Task, now time.Time) Row {
	row := Row{
		{column: "cluster", in: allFormats, value: task.Cluster},
		{column: "namespace", in: allFormats, value: task.Namespace},
		{column: "kind", in: allFormats, value: task.Kind},
		{column: "name", in: allFormats, value: task.Name},
		{column: "state", in: allFormats, value: task.State},
		{column: "pods", in: allFormats, value: task.Pods},
		{column: "restarts", in: allFormats, value: task.Restarts},
		{column: "age", in: bothTables, value: formatAge(task.CreatedAt, now)},
		{column: "duration", in: wideTable, value: formatRunTime(task, now)},
		{column: "attempt", in: wideAndCSV, value: task.Attempt},
		{column: "user", in: wideAndCSV, value: task.User},
		{column: "id", in: wideAndCSV, value: task.ID},
		{column: "created_at", in: csvFile, value: task.CreatedAt},
		{column: "started_at", in: csvFile, value: task.StartedAt},
		{column: "finished_at", in: csvFile, value: task.FinishedAt},
		{column: "labels", in: wideAndCSV, value: labels.Set(task.Labels).String()},
		{column: "interruptions", in: bothTables, value: task.InterruptionCount},
	}
	row = append(row, causeCells(task.Cause, bothTables)...)
	// Programs may read columns by position, so a new one goes at the end. In a table only the cause, which is free
	// text, comes after it.
	return append(row, cell{column: "interruptions", in: csvFile, value: task.InterruptionCount})
}

// formatRunTime returns how long a task ran, or has been running. It returns "" for one that is waiting.
func formatRunTime(task *api.Task, now time.Time) string {
	endedAt := cmp.Or(task.FinishedAt, task.DeletedAt)
	switch {
	case !endedAt.IsZero():
		return formatAge(task.StartedAt, endedAt)
	case task.State == events.StateRunning:
		return formatAge(task.StartedAt, now)
	}
	return ""
}

// Candidate returns the row of one of several tasks that match a name. It shows the id, by which the user can choose.
func Candidate(task *api.Task) Row {
	return Row{
		{column: "cluster", in: allFormats, value: task.Cluster},
		{column: "id", in: allFormats, value: task.ID},
		{column: "namespace", in: allFormats, value: task.Namespace},
		{column: "kind", in: allFormats, value: task.Kind},
		{column: "name", in: allFormats, value: task.Name},
		{column: "state", in: allFormats, value: task.State},
		{column: "created", in: allFormats, value: task.CreatedAt},
	}
}
