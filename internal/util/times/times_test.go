package times

import (
	"testing"
	"time"
)

func TestATimeThatIsNotSetNeverWins(t *testing.T) {
	var unset time.Time
	first, second := time.Unix(100, 0), time.Unix(200, 0)
	for _, test := range []struct{ a, b, earliest, latest time.Time }{
		{first, second, first, second},
		{second, first, first, second},
		{unset, first, first, first},
		{first, unset, first, first},
		{unset, unset, unset, unset},
	} {
		if got := Earliest(test.a, test.b); !got.Equal(test.earliest) {
			t.Errorf("Earliest(%v, %v) = %v", test.a, test.b, got)
		}
		if got := Latest(test.a, test.b); !got.Equal(test.latest) {
			t.Errorf("Latest(%v, %v) = %v", test.a, test.b, got)
		}
	}
}
