package show

import (
	"io"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/api"
)

// Alerts writes a table.
func (s Style) Alerts(w io.Writer, alerts []api.Alert, now time.Time) error {
	var rows [][]string
	for _, a := range alerts {
		rows = append(rows, []string{
			a.Cluster, a.Namespace, a.Name, string(a.Severity), a.State, strconv.Itoa(a.Pods), age(a.OpenedAt, now), a.Title,
		})
	}
	return s.table(w, "NAMESPACE NAME SEVERITY STATE PODS AGE TITLE", rows)
}
