package delivery

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

func TestAFailedSendIsRetriedWithBackoffBeforeTheNextAlert(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		const failures = 10
		f.sink.failWith(slices.Repeat([]error{errors.New("connection refused")}, failures)...)
		f.openAlerts("a", "b")
		f.start()
		f.wait(time.Second)
		f.wantCursor(0)

		f.wait(time.Minute)
		f.wantCalls(append(slices.Repeat([]string{"a"}, failures+1), "b")...)
		f.wantCursor(2)
		f.wantResults("failed 10", "sent 2")

		calls := f.sink.received()
		firstPause := calls[1].at.Sub(calls[0].at)
		lastPause := calls[failures].at.Sub(calls[failures-1].at)
		if firstPause == 0 || lastPause < 10*firstPause {
			t.Errorf("the pauses went from %s to %s, want them to grow", firstPause, lastPause)
		}
	})
}

func TestStoppingDuringRetriesLeavesTheAlertOnTheStream(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.sink.failWith(errors.New("connection refused"))
		f.openAlerts("a")
		stop := f.start()

		stop()
		f.wantCalls("a")
		f.wantCursor(0)
	})
}

func TestARetryWaitsAsLongAsTheServiceAsks(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.sink.failWith(&sink.Throttled{Reason: "429", Wait: 45 * time.Second})
		f.openAlerts("a")
		f.start()
		f.wait(time.Minute)

		f.wantCallTimes(0, 45)
		f.wantResults("failed 1", "sent 1")
	})
}

func TestASendThatTheSinkHeldBackIsNeitherAFailureNorACall(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.worker.Target.Limits = []sink.Limit{{Calls: 1, Per: time.Hour}}
		f.sink.failWith(&sink.Throttled{Reason: "no calls remain", Wait: 5 * time.Second, HeldBack: true})
		f.openAlerts("a")
		f.start()
		f.wait(time.Minute)

		f.wantCallTimes(0, 5)
		f.wantResults("sent 1")
	})
}

func TestARefusedAlertIsRecordedAndSkipped(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		f.sink.failWith(&sink.Refusal{Reason: "no such channel"})
		f.openAlerts("a", "b")
		f.start()
		f.wait(time.Minute)

		f.wantCalls("a", "b")
		f.wantCursor(2)
		f.wantResults("refused 1", "sent 1")
		refusal := f.leader.current().sinkState[LastRefusalKey]
		if !strings.HasSuffix(refusal, " it refused alert a (ml/a): no such channel") {
			t.Errorf("the stored refusal is %q", refusal)
		}
	})
}

func TestNothingIsSentWhileAnotherReplicaMayLead(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.sink.failWith(&sink.Throttled{Reason: "429", Wait: 10 * time.Second})
		f.openAlerts("a")
		f.start()

		// Leadership comes into doubt during the pause before the second try.
		f.leader.update(func(state *leaderState) { state.inDoubt = true })
		f.wait(time.Minute)
		f.wantCallTimes(0)
		f.wantCursor(0)

		f.leader.update(func(state *leaderState) { state.inDoubt = false })
		f.wait(time.Second)
		f.wantCallTimes(0, 60)
		f.wantCursor(1)
	})
}
