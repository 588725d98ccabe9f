//go:build bench

package pipeline

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

// results collects the value of each figure in each round.
type results struct {
	// names is the order in which the figures were first added, and are printed.
	names   []string
	values  map[string][]float64
	targets map[string]target
}

// target is what the median of a figure must be.
type target struct {
	text  string
	isMet func(median float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprint("at most ", limit), func(median float64) bool { return median <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint("at least ", limit), func(median float64) bool { return median >= limit }}
}

// runRounds runs measure n times, each as a subtest, and then logs the median and the range of each figure. It fails
// the test if a median misses its target.
func runRounds(t *testing.T, n int, measure func(t *testing.T, report *results)) {
	report := &results{values: map[string][]float64{}, targets: map[string]target{}}
	for round := range n {
		t.Run(strconv.Itoa(round+1), func(t *testing.T) { measure(t, report) })
	}

	for _, name := range report.names {
		values := report.values[name]
		line := fmt.Sprintf("%-62s %9.5g  (%.5g to %.5g)", name, median(values), slices.Min(values), slices.Max(values))
		target, hasTarget := report.targets[name]
		switch {
		case !hasTarget:
			t.Log(line)
		case target.isMet(median(values)):
			t.Logf("%s  met: %s", line, target.text)
		default:
			t.Errorf("%s  MISSED: %s", line, target.text)
		}
	}
}

// add records a figure. It may have one target.
func (r *results) add(name string, value float64, want ...target) {
	if r.values[name] == nil {
		r.names = append(r.names, name)
	}
	r.values[name] = append(r.values[name], value)
	if len(want) > 0 {
		r.targets[name] = want[0]
	}
}

// compare adds three figures: ours, the baseline's, and their ratio, which may have a target.
func (r *results) compare(name string, ours float64, baseline string, theirs float64, wantRatio ...target) {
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
