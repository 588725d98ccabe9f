package show

import (
	"io"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/api"
)

// Tasks writes a table. It has a column for the cluster only if there are several.
func (s Style) Tasks(w io.Writer, tasks []api.Task, now time.Time) error {
	var rows [][]string
	for _, t := range tasks {
		rows = append(rows, []string{
			t.Cluster, t.Namespace, t.Kind, t.Name, string(t.State),
			strconv.Itoa(t.Pods), strconv.Itoa(t.Restarts), age(t.CreatedAt, now), Cause(t.Cause),
		})
	}
	return s.table(w, "NAMESPACE KIND NAME STATE PODS RESTARTS AGE CAUSE", rows)
}

// Candidates writes a table of tasks to choose from by id.
func (s Style) Candidates(w io.Writer, tasks []api.Task) error {
	var rows [][]string
	for _, t := range tasks {
		rows = append(rows, []string{t.Cluster, t.ID, t.Namespace, t.Kind, t.Name, string(t.State), clock(t.CreatedAt)})
	}
	return s.table(w, "ID NAMESPACE KIND NAME STATE CREATED", rows)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
