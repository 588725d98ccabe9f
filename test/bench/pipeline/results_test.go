//go:build bench

package pipeline

import (
	"slices"
	"strconv"
	"testing"
)

// results collects the value of each figure in each round.
type results struct {
	// names is the order in which the figures were first added, and are printed.
	names  []string
	values map[string][]float64
}

// runRounds runs measure n times, each as a subtest, and then logs the median and the range of each figure.
func runRounds(t *testing.T, n int, measure func(t *testing.T, report *results)) {
	report := &results{values: map[string][]float64{}}
	for round := range n {
		t.Run(strconv.Itoa(round+1), func(t *testing.T) { measure(t, report) })
	}

	for _, name := range report.names {
		values := report.values[name]
		t.Logf("%-62s %9.5g  (%.5g to %.5g)", name, median(values), slices.Min(values), slices.Max(values))
	}
}

func (r *results) add(name string, value float64) {
	if r.values[name] == nil {
		r.names = append(r.names, name)
	}
	r.values[name] = append(r.values[name], value)
}

// compare adds three figures: ours, the baseline's, and their ratio.
func (r *results) compare(name string, ours float64, baseline string, theirs float64) {
	r.add(name, ours)
	r.add(name+": "+baseline, theirs)
	r.add(name+": ratio", ours/theirs)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// quantile returns the value nearest to the fraction q of the way through the sorted values. It does not interpolate.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	nearest := int(q*float64(len(sorted)-1) + 0.5)
	return sorted[nearest]
}
