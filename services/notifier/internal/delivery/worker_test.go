package delivery

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// takeTenSeconds is a send that succeeds slowly, unless it is aborted.
func takeTenSeconds(ctx context.Context, _ int, _ *sink.Message) error {
	return retry.Sleep(ctx, 10*time.Second)
}

func TestTheCursorMovesOnlyAfterEachSend(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.sink.onSend = takeTenSeconds
		f.openAlerts("a", "b")
		f.start()
		f.wantCalls("a")
		f.wantCursor(0)

		f.wait(10 * time.Second)
		f.wantCalls("a", "b")
		f.wantCursor(1)

		f.wait(10 * time.Second)
		f.wantCursor(2)
		f.wantResults("sent 2")
	})
}

func TestStoppingFinishesTheSendInProgressAndStartsNoOther(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.sink.onSend = takeTenSeconds
		f.openAlerts("a", "b")
		stop := f.start()

		stop()
		f.wantCalls("a")
		f.wantCursor(1)
	})
}

func TestTheCursorPassesMessagesThatAreNotForTheSink(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		elsewhere := alertEvent(events.AlertOpened, "a")
		elsewhere.Data.Alert.Sinks = []string{"another"}
		f.publish(elsewhere)
		f.stream.add(elsewhere.NATSSubject(), []byte("not JSON"))
		last := f.publishMarker()
		f.start()
		f.wait(5 * time.Second)

		f.wantCalls()
		if got := f.leader.current().advanced; got != last {
			t.Errorf("the cursor is at %d, want %d", got, last)
		}
		if lag := f.worker.Lag(); lag != 5*time.Second {
			t.Errorf("the lag is %s, want the marker's age", lag)
		}
	})
}

func TestAnUnroutedSinkGetsEveryAlertAsStored(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		f.worker.Target.Unrouted = true
		event := alertEvent(events.AlertOpened, "a")
		event.Data.Alert.Sinks = nil
		f.publish(event)
		f.start()

		f.wantCalls("a")
		if f.sink.received()[0].Body == nil {
			t.Error("the sink was not given the stored event")
		}
	})
}

func TestATeamsSinkSeesOnlyItsOwnTasks(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		event := alertEvent(events.AlertOpened, "lost-node")
		event.Data.Alert.Sinks = []string{"admins"}
		event.Data.Alert.Tasks = []events.AlertTask{
			{Namespace: "ours", Sinks: []string{sinkName}},
			{Namespace: "theirs", Sinks: []string{"another"}},
		}
		f.publish(event)
		f.start()

		f.wantCalls("lost-node")
		call := f.sink.received()[0]
		if tasks := call.Event.Data.Alert.Tasks; len(tasks) != 1 || tasks[0].Namespace != "ours" {
			t.Errorf("the sink sees %+v", tasks)
		}
		if call.Body != nil {
			t.Errorf("the sink was given the whole stored event: %s", call.Body)
		}
	})
}

func TestAThreadIsStoredUntilItsAlertResolves(t *testing.T) {
	withFixture(t, "slack", func(t *testing.T, f *fixture) {
		f.worker.WebURL = "https://taskwire.example.com/"
		f.sink.onSend = func(_ context.Context, _ int, msg *sink.Message) error {
			msg.Thread = "thread-1"
			return nil
		}
		f.openAlerts("a")
		f.start()
		f.publish(alertEvent(events.AlertResolved, "a"))
		f.wait(time.Second)

		f.wantCalls("a", "a")
		calls := f.sink.received()
		if calls[0].Thread != "" || calls[1].Thread != "thread-1" {
			t.Errorf("the sink was given the threads %q and %q", calls[0].Thread, calls[1].Thread)
		}
		if thread := f.leader.current().sinkState["a"]; thread != "" {
			t.Errorf("the thread %q is still stored", thread)
		}
		if link := calls[0].Link; link != "https://taskwire.example.com/tasks/task%2F1" {
			t.Errorf("the link is %s", link)
		}
	})
}

func TestAlertsThatExpireWhileTheSinkIsDownAreReportedAsAGap(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		f.sink.failWith(errors.New("connection refused"))
		f.openAlerts("a", "lost")
		f.start()
		f.stream.expireAll()
		f.openAlerts("b")
		f.wait(time.Second)

		f.wantCalls("a", "a", "b")
		if gaps := f.leader.current().gaps; gaps != 1 {
			t.Errorf("%d gaps were reported, want one", gaps)
		}
	})
}

func TestOpenAlertsAreRefreshedOnlyWhileLeading(t *testing.T) {
	withFixture(t, "alertmanager", func(_ *testing.T, f *fixture) {
		f.worker.Target.Sink = refreshingSink{f.sink}
		f.sink.failWith(errors.New("connection refused"))
		f.leader.state.openAlerts = []*events.Event{alertEvent(events.AlertUpdated, "a")}
		f.start()
		f.wait(150 * time.Second)
		f.wantCallTimes(0, 60, 120)
		f.wantResults("failed 1")

		f.leader.update(func(state *leaderState) { state.inDoubt = true })
		f.wait(5 * time.Minute)
		f.wantCallTimes(0, 60, 120)
	})
}
