// Package times compares moments where the zero time means "not set", as it does
// for timers and deadlines.
package times

import "time"

// Earliest returns the earlier of two times, ignoring one that is not set.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the later of two times. Any time that is set is later than one
// that is not.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
