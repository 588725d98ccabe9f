package yamlfile

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// maxCompared is how many bytes of a word are compared, which bounds the work
	// on a huge one.
	maxCompared = 100

	// A word of at least minPrefix bytes that starts a candidate, as "infra" starts
	// "infrastructure", counts as at most prefixEdits away from it.
	minPrefix   = 4
	prefixEdits = 2
)

// OneOf returns an error unless word is among the known words. The error suggests
// the nearest of them, and calls them by the noun, as in:
//
//	there is no severity "warn": did you mean "warning"?
func OneOf(noun, word string, known []string) error {
	if slices.Contains(known, word) {
		return nil
	}
	if len(known) == 0 {
		return fmt.Errorf("there is no %s %.80q: define it first", noun, word)
	}
	return fmt.Errorf("there is no %s %.80q: did you mean %q?", noun, word, Nearest(word, known))
}

// Nearest returns the candidate that a mistyped word most likely stands for: the
// first of those with the fewest edits from it, ignoring case. There must be at
// least one candidate.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word[:min(len(word), maxCompared)])
	editsTo := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		edits := editDistance(word, candidate)
		if len(word) >= minPrefix && strings.HasPrefix(candidate, word) {
			return min(edits, prefixEdits)
		}
		return edits
	}
	return slices.MinFunc(candidates, func(a, b string) int { return editsTo(a) - editsTo(b) })
}

// editDistance is the Levenshtein distance: the fewest bytes to insert, delete or
// replace to turn a into b.
func editDistance(a, b string) int {
	// After i rounds, row[j] is the distance from a[:i] to b[:j].
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			byReplacing := diagonal
			if a[i] != b[j] {
				byReplacing++
			}
			byInserting := row[j] + 1
			byDeleting := row[j+1] + 1

			diagonal = row[j+1]
			row[j+1] = min(byReplacing, byInserting, byDeleting)
		}
	}
	return row[len(b)]
}
