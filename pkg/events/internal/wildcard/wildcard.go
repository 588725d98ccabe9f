// Package wildcard compares the subjects of filters and events.
package wildcard

import (
	"slices"
	"strings"
)

// Covers reports whether filter matches all that subject does. Either may have "*" for a token.
func Covers(filter, subject string) bool {
	return slices.EqualFunc(strings.Split(filter, "."), strings.Split(subject, "."), func(f, s string) bool {
		return f == "*" || f == s
	})
}
