package delivery

import (
	"errors"
	"testing"
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

func TestCallsStayWithinEveryLimit(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.worker.Target.Limits = []sink.Limit{{Calls: 2, Per: time.Second}, {Calls: 5, Per: time.Minute}}
		f.openAlerts("a", "b", "c", "d", "e", "f", "g", "h")
		f.start()
		f.wait(2 * time.Minute)

		f.wantCallTimes(0, 0, 1, 1, 2, 60, 60, 61)
	})
}

func TestAFailedCallCountsTowardsTheLimit(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.worker.Target.Limits = []sink.Limit{{Calls: 1, Per: 10 * time.Second}}
		f.sink.failWith(errors.New("connection reset"))
		f.openAlerts("a")
		f.start()
		f.wait(time.Minute)

		f.wantCallTimes(0, 10)
	})
}

func TestACallCountsFromWhenItEnded(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.worker.Target.Limits = []sink.Limit{{Calls: 1, Per: 5 * time.Second}}
		f.sink.onSend = takeTenSeconds
		f.openAlerts("a", "b")
		f.start()
		f.wait(time.Minute)

		f.wantCallTimes(0, 15)
	})
}

func TestTheRateLimiterKeepsOnlyTheLatestCalls(t *testing.T) {
	var limiter RateLimiter
	now := time.Now()
	for range 3 * maxRememberedCalls {
		now = now.Add(time.Second)
		limiter.recordCall(now)
	}

	if len(limiter.calls) != maxRememberedCalls {
		t.Errorf("it keeps %d calls, want %d", len(limiter.calls), maxRememberedCalls)
	}
	if wait := limiter.delay([]sink.Limit{{Calls: 10, Per: time.Minute}}, now); wait != 51*time.Second {
		t.Errorf("the wait is %s, want 51s: the tenth latest call was 9s ago", wait)
	}
}
