package duration

import (
	"testing"
	"time"
)

func TestParseReadsDaysAndGoDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":      0,
		"90s":    90 * time.Second,
		"2h30m":  150 * time.Minute,
		"7d":     7 * 24 * time.Hour,
		"1d12h":  36 * time.Hour,
		"1.5d":   36 * time.Hour,
		".5d":    12 * time.Hour,
		"36500d": longest,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefusesWhatIsNoLengthOfTime(t *testing.T) {
	for _, text := range []string{"", "7", "d", "soon", "-1h", "+1h", "1d-1h", "1h2d", "36500d1s", "9999999999d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v; want an error", text, got)
		}
	}
}
