// Package wildcard matches NATS subjects that contain the wildcard "*". Package
// events uses it to drop redundant filters, and package eventstest to apply
// filters without a server. Neither needs the other wildcard, ">".
package wildcard

import (
	"slices"
	"strings"
)

// Covers reports whether filter matches every message that subject matches.
// Either may contain "*": "a.*" covers "a.b" and "a.*", but "a.b" does not cover "a.*".
func Covers(filter, subject string) bool {
	return slices.EqualFunc(strings.Split(filter, "."), strings.Split(subject, "."), tokenCovers)
}

func tokenCovers(filterToken, subjectToken string) bool {
	return filterToken == "*" || filterToken == subjectToken
}
