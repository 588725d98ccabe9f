package target

import (
	"math"
	"testing"
)

func TestJudge(t *testing.T) {
	slowPage := AtMost(50).DocumentedAsMissed(90)
	lowRatio := AtLeast(0.33).DocumentedAsMissed(0.14)

	cases := []struct {
		target  Target
		figure  float64
		verdict string
		passes  bool
	}{
		{AtMost(12), 12, "met: at most 12", true},
		{AtMost(12), 12.1, "MISSED: at most 12", false},
		{AtLeast(0.8), 0.8, "met: at least 0.8", true},
		{AtLeast(0.8), 0.79, "MISSED: at least 0.8", false},
		{AtMost(12), math.NaN(), "MISSED: at most 12", false},
		{slowPage, 49, "met: at most 50", true},
		{slowPage, 71, "MISSED, as documented: at most 50", true},
		{slowPage, 91, "MISSED: at most 50, and beyond the documented 90", false},
		{lowRatio, 0.18, "MISSED, as documented: at least 0.33", true},
		{lowRatio, 0.13, "MISSED: at least 0.33, and beyond the documented 0.14", false},
	}
	for _, c := range cases {
		verdict, passes := c.target.Judge(c.figure)
		if verdict != c.verdict || passes != c.passes {
			t.Errorf("%g gave %q, %v; want %q, %v", c.figure, verdict, passes, c.verdict, c.passes)
		}
	}
}
