package explain

import (
	"fmt"
	"time"
)

const day = 24 * time.Hour

// FormatCount writes a number and a noun that has a regular plural: "1 pod", "3 pods".
func FormatCount(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// FormatDuration writes a duration in at most two units: "90 s", "5 min 5 s", "36 h", "3 days 4 h".
func FormatDuration(d time.Duration) string {
	d = max(d, 0).Round(time.Second)
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return inTwoUnits(d, time.Minute, time.Second)
	case d < 2*day:
		return inTwoUnits(d, time.Hour, time.Minute)
	}
	return inTwoUnits(d, day, time.Hour)
}

var unitNames = map[time.Duration]string{time.Second: "s", time.Minute: "min", time.Hour: "h", day: "days"}

// inTwoUnits writes d in the large unit, and then the remainder, unless it is zero, in the small one.
func inTwoUnits(d, large, small time.Duration) string {
	text := fmt.Sprintf("%d %s", d/large, unitNames[large])
	if remainder := (d % large) / small; remainder != 0 {
		text += fmt.Sprintf(" %d %s", remainder, unitNames[small])
	}
	return text
}
