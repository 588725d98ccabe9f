package api_test

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

var now = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func TestParseTimeReadsTimesDatesAndAges(t *testing.T) {
	for value, wantUTC := range map[string]string{
		"2026-12-24T03:00:00+01:00": "2026-12-24 02:00:00",
		"2026-11-01":                "2026-11-01 00:00:00",
		"90m":                       "2026-12-25 10:30:00",
		"7d":                        "2026-12-18 12:00:00",
		"1d12h":                     "2026-12-24 00:00:00",
		"0.5d":                      "2026-12-25 00:00:00",
		"0":                         "2026-12-25 12:00:00",
	} {
		parsed, err := api.ParseTime(value, now)
		got := parsed.UTC().Format(time.DateTime)
		if err != nil || got != wantUTC {
			t.Errorf("%q gave %s, %v; want %s", value, got, err, wantUTC)
		}
	}
}

func TestParseTimeRefusesAnythingElse(t *testing.T) {
	for _, value := range []string{
		"",
		"-1h", "+1h", "1d-1h", // signs
		"d", "7", "1w", // no number, no unit, an unknown unit
		"2026-02-30", "2026-12-24T03:00", // no such day, no seconds or zone
		"40000d", "99999999999d", // too long ago
	} {
		if parsed, err := api.ParseTime(value, now); err == nil {
			t.Errorf("%q gave %s, want an error", value, parsed)
		}
	}
}
