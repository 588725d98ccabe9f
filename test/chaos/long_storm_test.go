//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/deployment"
)

var (
	faults  = flag.Int("faults", 300, "TestStorm: inject more faults than this")
	changes = flag.Int("changes", 100_000, "TestStorm: make more changes than this")
	rate    = flag.Int("rate", 180, "TestStorm: changes a second, at most")
)

// TestStorm injects rounds of every fault under a heavy workload, until there have been enough faults and changes.
// Some faults destroy the API server's history, so events may be lost inside the gaps that the watcher reports.
func TestStorm(t *testing.T) {
	const everyFault = ""
	d := startDeployment(t)
	s := newStorm(t, d, everyFault)

	began := time.Now()
	finishWorkload := startWorkload(t, d, *rate)
	for s.FaultCount() <= *faults || d.Driver.Writes() <= *changes {
		writesBefore := d.Driver.Writes()
		s.RunRound()
		if d.Driver.Writes() == writesBefore {
			finishWorkload() // This reports the workload's own error, if it has one.
			t.Fatal("the workload has stalled")
		}
		elapsed := time.Since(began).Round(time.Second)
		fmt.Printf("after %s: %d faults, %d changes\n", elapsed, s.FaultCount(), d.Driver.Writes())
	}
	finishWorkload()

	printStormSummary(s, began)
	d.Verify(deployment.AllowLossInGaps)
}
