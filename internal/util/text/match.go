package text

import (
	"slices"
	"strings"
)

// HasAny reports whether s contains at least one of the phrases.
func HasAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s, phrase) })
}
