package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func (s *scenario) failPodWhileLogsAreRead() {
	cause := s.cause(events.CauseExitCode)
	cause.Retrying = true
	s.task.ReadingLogs = true
	s.podBecomes("a", events.StateFailed, cause)
	s.task.ReadingLogs = false
}

func (s *scenario) wantAlertEvents(want int) {
	s.t.Helper()
	if len(s.alerts) != want {
		s.t.Errorf("got the alert events %v, want %d", s.alertLines(), want)
	}
}

func TestAHoldEndsAfterFiveSecondsEvenIfTheWatcherSaysNothing(t *testing.T) {
	s := newScenario(t)
	s.failPodWhileLogsAreRead()
	s.wait(maxHold - time.Millisecond)
	s.restart()
	s.wantAlertEvents(0)

	s.wait(time.Millisecond)
	s.wantAlertEvents(1)
}

func TestATaskThatEndsDuringAHoldStillHasItsAlert(t *testing.T) {
	s := newScenario(t)
	s.failPodWhileLogsAreRead()
	s.taskBecomes(events.StateSucceeded, nil)
	s.wantAlertEvents(2)
}

func TestRetriesThatArriveAfterTheirTasksEndOpenNoAlert(t *testing.T) {
	s := newScenario(t)
	s.taskBecomes(events.StateSucceeded, nil)

	cause := s.cause(events.CauseExitCode)
	cause.Retrying = true
	s.podBecomes("a", events.StateFailed, cause)
	s.interruptEvery(time.Second, 3)
	s.wantNoAlerts()
}
