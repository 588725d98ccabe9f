//go:build bench

package pipeline

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// results collects the value of each figure in each round.
type results struct {
	// names is the order in which the figures were first added, and are printed.
	names  []string
	values map[string][]float64
	// targets has what the medians of some figures must be.
	targets map[string]target.Target
}

// runRounds runs measure n times, each as a subtest, and then logs the median and the range of each figure. It fails
// the test if a median misses its target.
func runRounds(t *testing.T, n int, measure func(t *testing.T, report *results)) {
	report := &results{values: map[string][]float64{}, targets: map[string]target.Target{}}
	for round := range n {
		t.Run(strconv.Itoa(round+1), func(t *testing.T) { measure(t, report) })
	}

	for _, name := range report.names {
		values := report.values[name]
		line := fmt.Sprintf("%-62s %9.5g  (%.5g to %.5g)", name, median(values), slices.Min(values), slices.Max(values))
		want, hasTarget := report.targets[name]
		if !hasTarget {
			t.Log(line)
			continue
		}
		verdict, passes := want.Judge(median(values))
		t.Logf("%s  %s", line, verdict)
		if !passes {
			t.Fail()
		}
	}
}

// add records a figure. It may have one target.
func (r *results) add(name string, value float64, want ...target.Target) {
	if r.values[name] == nil {
		r.names = append(r.names, name)
	}
	r.values[name] = append(r.values[name], value)
	if len(want) > 0 {
		r.targets[name] = want[0]
	}
}

// compare adds three figures: ours, the baseline's, and their ratio, which may have a target.
func (r *results) compare(name string, ours float64, baseline string, theirs float64, wantRatio ...target.Target) {
	r.add(name, ours)
	r.add(name+": "+baseline, theirs)
	r.add(name+": ratio", ours/theirs, wantRatio...)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// quantile returns the value nearest to the fraction q of the way through the sorted values. It does not interpolate.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	nearest := int(q*float64(len(sorted)-1) + 0.5)
	return sorted[nearest]
}
