package api

import (
	"errors"
	"regexp"
	"time"
)

var (
	errTime  = errors.New("must be a time in RFC 3339, a date, or how long ago, like 2026-12-25T03:00:00Z, 2026-12-25, 90m or 7d")
	withDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// ParseTime reads a time in RFC 3339, a date (its start in UTC), or how long
// before now: 90m, 2h30m, 7d.
func ParseTime(value string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, nil
		}
	}
	ago, err := ParseDuration(value)
	if err != nil {
		return time.Time{}, errTime
	}
	return now.Add(-ago), nil
}

// ParseDuration is [time.ParseDuration] with days, as in 7d or 1d12h, and with no sign.
func ParseDuration(value string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	bad := errors.New("must be a length of time up to 100 years, like 90m, 12h or 7d")
	days, rest := "0", value
	if parts := withDays.FindStringSubmatch(value); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	// A day is read as an hour, and then multiplied.
	whole, daysErr := time.ParseDuration(days + "h")
	part, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || rest[0] == '-' || rest[0] == '+' || whole > century/24 || part > century-24*whole {
		return 0, bad
	}
	return 24*whole + part, nil
}
