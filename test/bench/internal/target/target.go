// Package target judges a benchmark's figure against what docs/performance.md asks of it.
package target

import "fmt"

// Target is a limit that a figure must keep.
type Target struct {
	limit        float64
	isUpperLimit bool
	// documentedLimit is nil unless the target is known to be missed.
	documentedLimit *float64
}

// AtMost is met by a figure that is no more than limit.
func AtMost(limit float64) Target { return Target{limit: limit, isUpperLimit: true} }

// AtLeast is met by a figure that is no less than limit.
func AtLeast(limit float64) Target { return Target{limit: limit} }

// DocumentedAsMissed is for a target that docs/performance.md reports as missed. A figure that misses it is still
// printed as a miss, but fails the benchmark only if it is beyond limit too.
func (t Target) DocumentedAsMissed(limit float64) Target {
	t.documentedLimit = &limit
	return t
}

// Judge returns the words to print beside a figure, and whether the benchmark passes with it.
func (t Target) Judge(figure float64) (verdict string, passes bool) {
	switch {
	case t.isWithin(figure, t.limit):
		return "met: " + t.describe(), true
	case t.documentedLimit == nil:
		return "MISSED: " + t.describe(), false
	case t.isWithin(figure, *t.documentedLimit):
		return "MISSED, as documented: " + t.describe(), true
	default:
		return fmt.Sprintf("MISSED: %s, and beyond the documented %g", t.describe(), *t.documentedLimit), false
	}
}

func (t Target) isWithin(figure, limit float64) bool {
	if t.isUpperLimit {
		return figure <= limit
	}
	return figure >= limit
}

func (t Target) describe() string {
	if t.isUpperLimit {
		return fmt.Sprint("at most ", t.limit)
	}
	return fmt.Sprint("at least ", t.limit)
}
