package stall

import (
	"cmp"
	"slices"
	"time"
)

// maxLogs bounds the logs that are followed for one task. docs/alerts.md gives the number too.
const maxLogs = 16

// Candidate is a running pod, and the container that does its work.
type Candidate struct {
	PodUID, Pod, Container string
	Role                   string
	// Rank is 0 for a pod that has none.
	Rank int
	// StartedAt is when the container started, by its node's clock.
	StartedAt time.Time
}

// sample returns at most maxLogs of the candidates. Where one pod prints for all, it is the first or the last of
// its role: a launcher, rank 0, or the last stage of a pipeline. So those come first, and the rest are spread evenly.
func sample(candidates []Candidate) []Candidate {
	sorted := slices.SortedFunc(slices.Values(candidates), compareCandidates)

	var chosen, others []Candidate
	for i, candidate := range sorted {
		isFirstOfRole := i == 0 || sorted[i-1].Role != candidate.Role
		isLastOfRole := i == len(sorted)-1 || sorted[i+1].Role != candidate.Role
		if (isFirstOfRole || isLastOfRole) && len(chosen) < maxLogs {
			chosen = append(chosen, candidate)
		} else {
			others = append(others, candidate)
		}
	}

	count := min(maxLogs-len(chosen), len(others))
	for i := range count {
		chosen = append(chosen, others[i*len(others)/count])
	}
	return chosen
}

// compareCandidates orders pods with no rank by the numbers in their names, so that w-9 comes before w-10.
func compareCandidates(a, b Candidate) int {
	return cmp.Or(
		cmp.Compare(a.Role, b.Role),
		cmp.Compare(a.Rank, b.Rank),
		cmp.Compare(len(a.Pod), len(b.Pod)),
		cmp.Compare(a.Pod, b.Pod),
	)
}
