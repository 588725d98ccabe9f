package show

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taskwire/taskwire/internal/api"
)

// Tasks writes a table. It has a column for the cluster only if there are several.
func (s Style) Tasks(w io.Writer, tasks []api.Task, now time.Time) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	several := slices.ContainsFunc(tasks, func(t api.Task) bool { return t.Cluster != tasks[0].Cluster })
	row := func(cluster, format string, cells ...any) {
		if several {
			fmt.Fprint(table, cluster, "\t")
		}
		fmt.Fprintf(table, format, cells...)
	}
	// Every cell of the state column is painted, so that the codes take equal room.
	row("CLUSTER", "NAMESPACE\tKIND\tNAME\t%s\tPODS\tRESTARTS\tAGE\tCAUSE\n", s.paint(plain, "STATE"))
	for _, t := range tasks {
		age := ""
		if !t.CreatedAt.IsZero() {
			age = duration.HumanDuration(max(now.Sub(t.CreatedAt), 0))
		}
		row(safe(t.Cluster), "%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\n", safe(t.Namespace), safe(t.Kind), safe(t.Name),
			s.paint(colourOf(string(t.State)), safe(string(t.State))), t.Pods, t.Restarts, age, Cause(t.Cause))
	}
	return table.Flush()
}
