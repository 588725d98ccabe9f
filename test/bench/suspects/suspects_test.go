//go:build bench

// Package suspects_test measures how well the repair list finds bad nodes, beside the ranking by
// failed pods. Package fleet has the simulation.
package suspects_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/taskwire/taskwire/test/fleet"
)

const (
	nodeCount = 400
	// The list was developed with seed 1, and never tuned on the others.
	defaultSeeds = "1 101 102 103"
)

// TestSuspects plays a month for each seed. TASKWIRE_BENCH_SEEDS gives others, with spaces between.
func TestSuspects(t *testing.T) {
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table,
		"\nseed\tjobs\tevents\tsuspects: bad of the first 8\tbystanders\tfailed pods: bad of the first 8\tbystanders")

	for word := range strings.FieldsSeq(cmp.Or(os.Getenv("TASKWIRE_BENCH_SEEDS"), defaultSeeds)) {
		seed, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			t.Fatalf("TASKWIRE_BENCH_SEEDS must be whole numbers with spaces between: %v", err)
		}
		t.Run(word, func(t *testing.T) {
			result := fleet.Measure(t, seed, nodeCount)
			result.Check(t)
			_, _ = fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\n",
				seed, result.Jobs, result.Events, columns(result.Suspects), columns(result.Failures))
		})
	}
	_ = table.Flush()
	t.Log(report.String())
}

func columns(ranking fleet.Ranking) string {
	return fmt.Sprintf("%d\t%d of %d listed", ranking.BadAtTop, len(ranking.Bystanders), ranking.Listed)
}
