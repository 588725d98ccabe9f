package show

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// Task is a task's row.
func Task(t *api.Task, now time.Time) Row {
	var ran string
	if end := cmp.Or(t.FinishedAt, t.DeletedAt); !end.IsZero() {
		ran = age(t.StartedAt, end)
	} else if t.State == events.StateRunning {
		ran = age(t.StartedAt, now)
	}
	return append(Row{
		{"cluster", always, t.Cluster},
		{"namespace", always, t.Namespace},
		{"kind", always, t.Kind},
		{"name", always, t.Name},
		{"state", always, t.State},
		{"pods", always, t.Pods},
		{"restarts", always, t.Restarts},
		{"age", tables, age(t.CreatedAt, now)},
		{"duration", wide, ran},
		{"attempt", detail, t.Attempt},
		{"user", detail, t.User},
		{"id", detail, t.ID},
		{"created_at", sheet, t.CreatedAt},
		{"started_at", sheet, t.StartedAt},
		{"finished_at", sheet, t.FinishedAt},
		{"labels", detail, labels.Set(t.Labels).String()},
	}, causeCells(t.Cause, tables)...)
}

// Candidate is the row of a task that is to be chosen by its id.
func Candidate(t *api.Task) Row {
	return Row{
		{"cluster", always, t.Cluster},
		{"id", always, t.ID},
		{"namespace", always, t.Namespace},
		{"kind", always, t.Kind},
		{"name", always, t.Name},
		{"state", always, t.State},
		{"created", always, t.CreatedAt},
	}
}

// causeCells are one cell in the given tables, and three in CSV.
func causeCells(cause *events.Cause, in form) Row {
	parts := cmp.Or(cause, &events.Cause{})
	return Row{
		{"cause", in, Cause(cause)},
		{"cause_code", sheet, parts.Code},
		{"cause_fault", sheet, parts.Fault},
		{"cause_summary", sheet, parts.Summary},
	}
}
