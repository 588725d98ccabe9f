package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestSixtyFourFailedRanksAreOneAlertWithTheFirstCause(t *testing.T) {
	s := newScenario(t)
	oom := s.cause(events.CauseOOMKilled)

	s.podBecomes("17", events.StateFailed, oom)
	for rank := range 63 {
		s.wait(100 * time.Millisecond)
		s.podBecomes(fmt.Sprint("r", rank), events.StateFailed, s.cause(events.CauseExitCode))
	}
	s.taskBecomes(events.StateFailed, oom)
	s.sendForTask(events.TaskDeleted, nil, oom)

	s.wantAlerts(
		"0s opened critical oom_killed 1",
		"30s updated critical oom_killed 64",
		"1h0m6.3s resolved critical oom_killed 64 expired",
	)
}

func TestRetriedRanksThatEndTheirJobAreStillTwoMessages(t *testing.T) {
	const (
		lastRetriedRank = 5
		jobFailsAtRank  = 8
	)
	s := newScenarioWithRules(t, teamRoutes)
	oom := s.cause(events.CauseOOMKilled)

	s.podBecomes("0", events.StateFailed, &events.Cause{Code: oom.Code, At: oom.At, Retrying: true})
	s.wait(200 * time.Millisecond)
	for rank := 1; rank < 64; rank++ {
		cause := s.cause(events.CauseExitCode)
		cause.Retrying = rank <= lastRetriedRank
		s.podBecomes(fmt.Sprint(rank), events.StateFailed, cause)
		s.wait(200 * time.Millisecond)
		if rank == jobFailsAtRank {
			s.taskBecomes(events.StateFailed, oom)
		}
	}

	s.wantAlerts(
		"0s opened info oom_killed 1",
		"5s updated critical oom_killed 25",
		"1h0m1.8s resolved critical oom_killed 64 expired",
	)
	s.wantDelivered("ml", "opened", "updated")
}

func TestARetriedFailureIsInfoAndRecovers(t *testing.T) {
	s := newScenario(t)
	cause := s.cause(events.CausePreempted)
	cause.Retrying = true

	s.podBecomes("a", events.StateFailed, cause)
	s.taskBecomes(events.StateRunning, cause)
	s.wait(time.Hour)
	s.taskBecomes(events.StateRunning, nil)

	s.wantAlerts(
		"0s opened info preempted 1",
		"1h5m0s resolved info preempted 1 recovered",
	)
}

func TestACrashLoopAndTheJobFailureThatEndsItAreOneAlert(t *testing.T) {
	s := newScenario(t)
	crash := s.cause(events.CauseExitCode)

	s.sendForTask(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning}, crash)
	s.wait(time.Minute)
	s.sendForTask(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning, CrashLoop: true}, crash)
	s.wait(time.Minute)
	s.podBecomes("a", events.StateStopped, nil)
	s.wait(time.Second)
	s.taskBecomes(events.StateFailed, crash)

	s.wantAlerts(
		"1m0s opened warning exit_code 1",
		"2m1s updated critical exit_code 1",
		"1h2m1s resolved critical exit_code 1 expired",
	)
}

func TestAFailedPodAlertsThoughItsTaskVanishedInAGap(t *testing.T) {
	s := newScenario(t)

	s.task.State = events.StateUnknown
	s.sendForTask(events.TaskDeleted, nil, nil)
	s.podBecomes("a", events.StateFailed, s.cause(events.CauseOOMKilled))

	s.wantAlerts(
		"0s opened critical oom_killed 1",
		"1h0m0s resolved critical oom_killed 1 expired",
	)
}

func TestATaskThatVanishesBetweenTwoPodFailuresIsOneAlert(t *testing.T) {
	s := newScenario(t)

	s.podBecomes("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.wait(time.Minute)
	s.task.State = events.StateUnknown
	s.sendForTask(events.TaskDeleted, nil, nil)
	s.podBecomes("b", events.StateFailed, s.cause(events.CauseExitCode))

	s.wantAlerts(
		"0s opened critical oom_killed 1",
		"1m5s updated critical oom_killed 2",
		"1h1m0s resolved critical oom_killed 2 expired",
	)
}

func TestARecoveredTaskThatVanishesInAGap(t *testing.T) {
	recoverAndVanish := func(t *testing.T) *scenario {
		s := newScenario(t)
		retried := s.cause(events.CausePreempted)
		retried.Retrying = true

		s.podBecomes("a", events.StateFailed, retried)
		s.taskBecomes(events.StateRunning, nil)
		s.wait(time.Minute)
		s.task.State = events.StateUnknown
		s.sendForTask(events.TaskDeleted, nil, nil)
		return s
	}

	t.Run("keeps its one alert if a pod has failed", func(t *testing.T) {
		s := recoverAndVanish(t)
		s.wait(time.Second)
		s.podBecomes("b", events.StateFailed, s.cause(events.CauseOOMKilled))

		s.wantAlerts(
			"0s opened info preempted 1",
			"1m1s updated critical oom_killed 1",
			"1h1m1s resolved critical oom_killed 1 expired",
		)
	})

	t.Run("resolves as deleted if none has", func(t *testing.T) {
		s := recoverAndVanish(t)

		s.wantAlerts(
			"0s opened info preempted 1",
			"1m30s resolved info preempted 1 deleted",
		)
	})
}

func TestDrainingAReplicatedServiceOpensNoAlert(t *testing.T) {
	s := newScenario(t)
	s.task.LongRunning = true
	drained := &events.Cause{Code: events.CauseEvicted, Reason: "EvictionByEvictionAPI"}

	s.podBecomes("a", events.StateTerminating, drained)
	s.wait(time.Minute)
	s.podBecomes("a", events.StateFailed, drained)

	s.wantNoAlerts()
}

func TestANewAttemptIsANewProblem(t *testing.T) {
	s := newScenario(t)

	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(time.Minute)
	s.task.Attempt = 2
	s.taskBecomes(events.StateFailed, s.cause(events.CauseOOMKilled))

	s.wantAlerts(
		"0s opened critical exit_code 0",
		"1m0s resolved critical exit_code 0 expired",
		"1m0s opened critical oom_killed 0",
		"1h1m0s resolved critical oom_killed 0 expired",
	)
}

func TestOptingOutEndsTheAlertAndOpensNoOther(t *testing.T) {
	s := newScenario(t)

	s.podBecomes("a", events.StateFailed, s.cause(events.CauseExitCode))
	s.task.Annotations = map[string]string{"taskwire.io/alerts": "off"}
	s.podBecomes("b", events.StateFailed, s.cause(events.CauseExitCode))
	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))

	s.wantAlerts(
		"0s opened critical exit_code 1",
		"0s resolved critical exit_code 1 expired",
	)
}

// BenchmarkAHealthyPod measures the commonest event: one that no rule matches.
func BenchmarkAHealthyPod(b *testing.B) {
	core := New(Defaults)
	e := events.New("id", events.PodRunning, start, events.Data{
		Cluster: defaultCluster,
		Task:    &events.Task{TaskRef: events.TaskRef{ID: "t"}},
		Pod:     &events.Pod{UID: "p", State: events.StateRunning},
	})
	for b.Loop() {
		core.Handle(&e, start)
	}
}

func TestAVanishedTaskPagesOnlyOnceItIsSaidToHaveEndedOnAFailure(t *testing.T) {
	s := newScenario(t)
	retried := s.cause(events.CausePreempted)
	retried.Retrying = true

	s.task.State = events.StateUnknown
	s.sendForTask(events.TaskDeleted, nil, nil)
	s.podBecomes("a", events.StateFailed, retried)
	s.sendForTask(events.TaskUpdated, nil, nil)
	s.wait(30 * time.Second)
	s.sendForTask(events.TaskUpdated, nil, s.cause(events.CauseOOMKilled))

	s.wantAlerts(
		"0s opened info preempted 1",
		"30s updated critical oom_killed 1",
		"1h0m0s resolved critical oom_killed 1 expired",
	)
}
