package show

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// table writes rows whose first cell is the cluster, and leaves that column out
// unless there are several. It paints the column headed STATE.
func (s Style) table(w io.Writer, header string, rows [][]string) error {
	titles := strings.Fields("CLUSTER " + header)
	state := slices.Index(titles, "STATE")
	first := 1
	if slices.ContainsFunc(rows, func(row []string) bool { return row[0] != rows[0][0] }) {
		first = 0
	}
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{titles}, rows...) {
		for i := range row {
			row[i] = safe(row[i])
		}
		// The title is painted too, so that the codes take equal room.
		row[state] = s.paint(colourOf(row[state]), row[state])
		fmt.Fprintln(out, strings.Join(row[first:], "\t"))
	}
	return out.Flush()
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}
