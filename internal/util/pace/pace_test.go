package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

const pause = 40 * time.Millisecond

// takeItems takes items that arrive evenly for ten seconds. It returns how many rounds that took, and the longest
// that an item waited.
func takeItems(t *testing.T, pacer *Pacer, perSecond int) (rounds int, longestWait time.Duration) {
	next := time.Now()
	for end := next.Add(10 * time.Second); next.Before(end); rounds++ {
		pacer.PauseIfBusy(t.Context())
		time.Sleep(time.Until(next))
		for ; !next.After(time.Now()); next = next.Add(time.Second / time.Duration(perSecond)) {
			longestWait = max(longestWait, time.Since(next))
			pacer.Count()
		}
	}
	return rounds, longestWait
}

func TestOnlyABusyLoopWorksInRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := New(pause)
		if _, longestWait := takeItems(t, pacer, 80); longestWait > 0 {
			t.Errorf("an item of a quiet loop waited %s", longestWait)
		}

		rounds, longestWait := takeItems(t, pacer, 400)
		if rounds > 350 || longestWait > pause {
			t.Errorf("4,000 items took %d rounds, and waited up to %s", rounds, longestWait)
		}

		time.Sleep(time.Second)
		if _, longestWait := takeItems(t, pacer, 80); longestWait > pause {
			t.Errorf("the first item after the rush waited %s", longestWait)
		}
		if _, longestWait := takeItems(t, pacer, 80); longestWait > 0 {
			t.Errorf("the loop is quiet again, but an item waited %s", longestWait)
		}
	})
}
