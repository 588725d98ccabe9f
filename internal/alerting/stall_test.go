package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func (s *scenario) taskStalls() { s.sendForTask(events.TaskUpdated, nil, s.cause(events.CauseStalled)) }

func (s *scenario) taskIsWell() { s.sendForTask(events.TaskUpdated, nil, nil) }

func TestEachSilenceIsOneAlert(t *testing.T) {
	s := newScenario(t)
	for range 2 {
		s.taskStalls()
		s.wait(time.Minute)
		s.restart()
		s.taskStalls()
		s.wait(time.Minute)
		s.taskIsWell()
		s.wait(time.Minute)
	}
	s.wantAlerts(
		"0s opened warning stalled 0", "2m0s resolved warning stalled 0 recovered",
		"3m0s opened warning stalled 0", "5m0s resolved warning stalled 0 recovered")
}

func TestAFailureTakesOverTheAlertOfASilentTask(t *testing.T) {
	s := newScenario(t)
	s.taskStalls()
	s.wait(time.Minute)
	s.taskBecomes(events.StateFailed, s.cause(events.CauseDeadlineExceeded))
	s.wantAlerts(
		"0s opened warning stalled 0",
		"1m0s updated critical deadline_exceeded 0",
		"1h1m0s resolved critical deadline_exceeded 0 expired")
}

func TestARankThatHungIsNoSilentTask(t *testing.T) {
	s := newScenario(t)
	cause := s.cause(events.CauseStalled)
	cause.Pod = "llm-3"
	s.sendForTask(events.TaskUpdated, nil, cause)
	s.wantNoAlerts()
}

func TestAnEarlierFailureDoesNotKeepASilentTasksAlertOpen(t *testing.T) {
	s := newScenario(t)
	failure := s.cause(events.CauseOOMKilled)
	failure.Retrying = true
	s.podBecomes("llm-0", events.StateFailed, failure)
	s.taskIsWell()
	s.wait(time.Minute)
	s.taskStalls()
	s.wait(time.Hour)
	s.taskIsWell()
	s.wantAlerts(
		"0s opened info oom_killed 1",
		"1m0s updated warning stalled 1",
		"1h1m0s resolved warning stalled 1 recovered")
}
