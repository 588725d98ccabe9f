// Package duration reads lengths of time as people write them in flags, rules
// and query parameters. It adds days to Go's own syntax.
package duration

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

const (
	hoursPerDay = 24
	longest     = 100 * 365 * hoursPerDay * time.Hour
)

var errInvalid = errors.New("must be a length of time up to 100 years, like 90m, 12h or 7d")

// leadingDays splits "1d12h" into the number of days and what follows them.
var leadingDays = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)d(.*)$`)

// Parse is [time.ParseDuration] with days, as in 7d or 1d12h. The days must come
// first, and a sign is refused.
func Parse(value string) (time.Duration, error) {
	if strings.HasPrefix(value, "-") || strings.HasPrefix(value, "+") {
		return 0, errInvalid
	}
	days, rest := "0", value
	if parts := leadingDays.FindStringSubmatch(value); parts != nil {
		// The "0s" makes an empty rest valid, and a rest with a sign invalid.
		days, rest = parts[1], "0s"+parts[2]
	}

	// Go has no unit for days, so they are read as hours and then multiplied.
	daysAsHours, err := time.ParseDuration(days + "h")
	if err != nil || daysAsHours > longest/hoursPerDay {
		return 0, errInvalid
	}
	inDays := daysAsHours * hoursPerDay

	remainder, err := time.ParseDuration(rest)
	if err != nil || remainder > longest-inDays {
		return 0, errInvalid
	}
	return inDays + remainder, nil
}

// ParseSigned takes all that [Parse] or [time.ParseDuration] takes. It is for settings whose
// range is checked later, by code that can say why a negative value is wrong.
func ParseSigned(value string) (time.Duration, error) {
	if length, err := time.ParseDuration(value); err == nil {
		return length, nil
	}
	return Parse(value)
}

// ParseAnnotation is [Parse] for an annotation's value. Nothing refuses a bad one when it
// is written, so this also takes what people type, such as "30M" and "1h 30m".
func ParseAnnotation(value string) (time.Duration, error) {
	return Parse(strings.Join(strings.Fields(strings.ToLower(value)), ""))
}
