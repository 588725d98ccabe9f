package api

import (
	"errors"
	"time"

	"github.com/taskwire/taskwire/internal/config/duration"
)

var errTime = errors.New("must be a time in RFC 3339, a date, or how long ago, like 2026-12-25T03:00:00Z, 2026-12-25, 90m or 7d")

// ParseTime reads a time in RFC 3339, a date (its start in UTC), or how long
// before now: 90m, 2h30m, 7d.
func ParseTime(value string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, nil
		}
	}
	ago, err := duration.Parse(value)
	if err != nil {
		return time.Time{}, errTime
	}
	return now.Add(-ago), nil
}
