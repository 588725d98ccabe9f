package delivery

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

func TestABurstBecomesADigestAndTheCursorWaitsForIt(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.sink.failWith(nil, nil, nil, &sink.Throttled{Reason: "429", Wait: 10 * time.Second})
		f.openAlerts("a", "b", "c", "d", "e")
		last := f.publishMarker()
		f.start()
		f.wait(59 * time.Second)
		f.wantCalls("a", "b", "c")
		f.wantCursor(3)

		f.wait(2 * time.Second)
		f.wantCalls("a", "b", "c", "digest of 2")
		f.wantCursor(3) // The first try failed.

		f.wait(10 * time.Second)
		f.wantCalls("a", "b", "c", "digest of 2", "digest of 2")
		f.wantCursor(last)
	})
}

func TestAfterASmallDigestAlertsAreSentSinglyAgain(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.openAlerts("a", "b", "c", "d", "e", "f")
		f.start()
		f.wait(61 * time.Second)
		f.openAlerts("g")
		f.wait(time.Second)

		f.wantCalls("a", "b", "c", "digest of 3", "g")
	})
}

func TestAfterALargeDigestAlertsAreCollectedUntilAPeriodIsQuiet(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.openAlerts("a", "b", "c", "d", "e", "f", "g")
		f.start()
		f.wait(61 * time.Second)
		f.openAlerts("h")
		f.wait(69 * time.Second)
		f.openAlerts("i")
		f.wait(time.Second)

		// A digest of one alert is sent as that alert.
		f.wantCalls("a", "b", "c", "digest of 4", "h", "i")
		f.wantCallTimes(0, 0, 0, 60, 120, 130)
	})
}

func TestALongWaitForTheRateLimitStartsADigest(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.worker.Target.Settings.DigestAfter = 100
		f.worker.Target.Limits = []sink.Limit{{Calls: 1, Per: time.Second}, {Calls: 2, Per: 5 * time.Minute}}
		f.openAlerts("a", "b", "c", "d")
		f.start()
		f.wait(2 * time.Minute)
		f.openAlerts("e")
		f.wait(4 * time.Minute)

		f.wantCalls("a", "b", "digest of 3")
		f.wantCallTimes(0, 1, 300)
	})
}

func TestAFullDigestIsSentAtOnce(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.start()
		f.openAlerts("a", "b", "c")
		for i := range maxDigestAlerts + 2 {
			f.openAlerts(fmt.Sprint(i))
			f.wait(0)
		}
		f.wait(2 * time.Minute)

		f.wantCalls("a", "b", "c", fmt.Sprint("digest of ", maxDigestAlerts), "digest of 2")
		f.wantCallTimes(0, 0, 0, 0, 60)
	})
}

func TestADigestThatIsDueFirstTakesInTheBacklog(t *testing.T) {
	withFixture(t, "slack", func(_ *testing.T, f *fixture) {
		f.openAlerts("a", "b", "c", "d")
		f.start()

		// The digest is due at 60 s. The worker last looks at exactly that time, and next when the backlog arrives.
		f.wait(time.Minute + time.Millisecond)
		f.stream.withReadersHeld(func() { f.openAlerts("e", "f", "g") })
		f.wait(time.Second)

		f.wantCalls("a", "b", "c", "digest of 4")
	})
}

func TestASinkThatIsReadByAProgramGetsNoDigests(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.openAlerts("a", "b", "c", "d", "e")
		f.start()

		f.wantCalls("a", "b", "c", "d", "e")
	})
}
