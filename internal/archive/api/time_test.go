package api_test

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]string{
		"2026-12-24T03:00:00+01:00": "2026-12-24 02:00:00", "2026-11-01": "2026-11-01 00:00:00", "90m": "2026-12-25 10:30:00",
		"7d": "2026-12-18 12:00:00", "1d12h": "2026-12-24 00:00:00", "0.5d": "2026-12-25 00:00:00", "0": "2026-12-25 12:00:00",
		"": "", "-1h": "", "+1h": "", "1d-1h": "", "d": "", "7": "", "1w": "", "2026-02-30": "", "2026-12-24T03:00": "", "40000d": "", "99999999999d": "",
	} {
		at, err := api.ParseTime(value, now)
		if got := at.UTC().Format(time.DateTime); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gave %s, %v; want %q", value, got, err, want)
		}
	}
}
