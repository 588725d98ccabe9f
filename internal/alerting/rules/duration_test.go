package rules

import (
	"fmt"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	tests := []struct {
		text string
		want time.Duration
	}{
		{text: "0", want: 0},
		{text: "90s", want: 90 * time.Second},
		{text: "1d12h", want: 36 * time.Hour},
		{text: "+2m", want: 2 * time.Minute},
		{text: "+7d", want: 7 * day},
		{text: "3650d", want: 3650 * day},
		{text: "3650d1h", want: 3650*day + time.Hour},
	}
	for _, test := range tests {
		if got, err := ParseDuration(test.text); err != nil || got != test.want {
			t.Errorf("%q: got %v, %v; want %v", test.text, got, err, test.want)
		}
	}
}

func TestParseDurationRefuses(t *testing.T) {
	for _, text := range []string{"", "5", "d", "-1h", "++1h", "1h2d", "3651d"} {
		want := fmt.Sprintf("%q is not a duration: write it like 90s, 2m or 7d", text)
		if got, err := ParseDuration(text); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, %v; want the error %s", text, got, err, want)
		}
	}
}
