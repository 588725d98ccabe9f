package api

import (
	"errors"
	"time"

	"github.com/taskwire/taskwire/internal/config/duration"
)

var errInvalidTime = errors.New("must be a time in RFC 3339, a date, or how long ago, " +
	"like 2026-12-25T03:00:00Z, 2026-12-25, 90m or 7d")

// ParseTime reads a time as the API's query parameters give it: in RFC 3339, as a date, which means the start of that
// day in UTC, or as a length of time before now, such as 90m, 2h30m or 7d.
func ParseTime(value string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, value); err == nil {
			return parsed, nil
		}
	}

	ago, err := duration.Parse(value)
	if err != nil {
		return time.Time{}, errInvalidTime
	}
	return now.Add(-ago), nil
}
