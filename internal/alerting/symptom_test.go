package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnUnschedulablePodAlertsOnlyAfterTheGracePeriod(t *testing.T) {
	tests := []struct {
		name           string
		scheduledAfter time.Duration
		want           []string
	}{
		{
			name:           "scheduled just in time",
			scheduledAfter: 119 * time.Second,
		},
		{
			name:           "scheduled late",
			scheduledAfter: 5 * time.Minute,
			want: []string{
				"2m0s opened warning unschedulable 1",
				"5m0s resolved warning unschedulable 1 recovered",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newScenario(t)
			s.podBecomes("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))

			// A new message from the scheduler does not restart the grace period.
			s.wait(time.Minute)
			reworded := &events.Cause{Code: events.CauseUnschedulable, Summary: "Other counts."}
			s.podBecomes("a", events.StateUnschedulable, reworded)

			// Move the clock with no tick, as for a reader that is behind the stream.
			s.now = start.Add(test.scheduledAfter)
			s.podBecomes("a", events.StateScheduled, nil)

			s.wantAlerts(test.want...)
		})
	}
}

func TestAScaleUpLengthensTheGracePeriod(t *testing.T) {
	schedulesAfterTwentyMinutes := func(s *scenario) {
		s.wait(20 * time.Minute)
		s.podBecomes("a", events.StateScheduled, nil)
		s.wantAlerts(
			"15m0s opened warning unschedulable 1",
			"20m0s resolved warning unschedulable 1 recovered",
		)
	}

	t.Run("the autoscaler's Event comes first", func(t *testing.T) {
		s := newScenario(t)
		s.scaleUpFor("a")
		s.podBecomes("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		schedulesAfterTwentyMinutes(s)
	})
	t.Run("the pod's event comes first", func(t *testing.T) {
		s := newScenario(t)
		s.podBecomes("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		s.scaleUpFor("a")
		schedulesAfterTwentyMinutes(s)
	})
}

func TestWaitingInAQueueWarnsOnlyIfQuotaIsNotTheOnlyReason(t *testing.T) {
	reasons := []struct {
		code      string
		wantAlert bool
	}{
		{code: "quota", wantAlert: false},
		{code: "admission_check", wantAlert: false},
		{code: "quota_exceeded", wantAlert: true},
		{code: "insufficient", wantAlert: true},
	}
	// A queue holds back either a task that has no pods yet, or its pods.
	waiters := []struct {
		state events.State
		pods  int
	}{
		{state: events.StatePending, pods: 0},
		{state: events.StateSuspended, pods: 0},
		{state: events.StateUnschedulable, pods: 1},
	}

	for _, reason := range reasons {
		for _, waiter := range waiters {
			t.Run(fmt.Sprint(reason.code, " while ", waiter.state), func(t *testing.T) {
				s := newScenario(t)
				cause := &events.Cause{
					Code:    events.CauseUnschedulable,
					Reasons: []events.SchedulingReason{{Code: "quota"}, {Code: reason.code}},
				}

				if waiter.pods == 0 {
					s.taskBecomes(waiter.state, cause)
				} else {
					s.podBecomes("a", waiter.state, cause)
				}
				s.wait(time.Hour)
				s.taskBecomes(events.StateSucceeded, nil)

				if reason.code == "quota" && waiter.pods > 0 {
					s.wantAlerts("2m0s opened info unschedulable 1", "1h0m0s resolved info unschedulable 1 recovered")
					return
				}
				if !reason.wantAlert {
					s.wantNoAlerts()
					return
				}
				s.wantAlerts(
					fmt.Sprintf("2m0s opened warning unschedulable %d", waiter.pods),
					fmt.Sprintf("1h0m0s resolved warning unschedulable %d recovered", waiter.pods),
				)
			})
		}
	}
}

func TestATaskThatItsQueueEvictedIsInfo(t *testing.T) {
	s := newScenario(t)

	s.taskBecomes(events.StateSuspended, s.cause(events.CausePreempted))
	s.wait(10 * time.Hour)
	s.taskBecomes(events.StateRunning, nil)

	s.wantAlerts(
		"0s opened info preempted 0",
		"10h0m0s resolved info preempted 0 recovered",
	)
}

func TestDeletingAStuckTaskResolvesItsAlert(t *testing.T) {
	s := newScenario(t)

	s.podBecomes("a", events.StateStuck, s.cause(events.CauseImagePull))
	s.wait(time.Minute)
	s.taskBecomes(events.StateStopped, nil)
	// A late event of the pod must not open the alert again.
	s.podBecomes("a", events.StateStuck, s.cause(events.CauseImagePull))

	s.wantAlerts(
		"30s opened warning image_pull 1",
		"1m0s resolved warning image_pull 1 deleted",
	)
}

func TestTroubleInTheFirstListAlertsOnlyIfItGoesOn(t *testing.T) {
	s := newScenario(t)

	// One task failed before the watcher started, and is deleted later.
	s.initial = true
	s.podBecomes("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.taskBecomes(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.initial = false
	s.sendForTask(events.TaskDeleted, nil, s.cause(events.CauseOOMKilled))

	// Another is still stuck.
	s.initial = true
	s.task.ID = "other"
	s.task.State = events.StatePending
	s.podBecomes("b", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(5 * time.Hour)
	s.podBecomes("b", events.StateRunning, nil)

	s.wantAlerts(
		"30s opened warning volume 1",
		"4h0m30s updated warning volume 1",
		"5h0m0s resolved warning volume 1 recovered",
	)
}

func TestARolloutOfTwoHundredPodsOpensNoAlert(t *testing.T) {
	s := newScenario(t)
	s.task.LongRunning = true

	for i := range 200 {
		newPod := fmt.Sprint("new", i)
		oldPod := fmt.Sprint("old", i)
		s.podBecomes(newPod, events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		s.podBecomes(oldPod, events.StateTerminating, nil)
		s.kubeletWarns(oldPod, "FailedKillPod", `error killing pod: failed to delete "eth0": no such device`)
		s.kubeletWarns(newPod, "Unhealthy", "Readiness probe failed")
		s.wait(20 * time.Second)
		s.podBecomes(oldPod, events.StateStopped, nil)
		s.podBecomes(newPod, events.StateRunning, nil)
	}

	s.wantNoAlerts()
}

func TestAKubeletFailureAlertsAndExpires(t *testing.T) {
	s := newScenario(t)

	for range 3 {
		s.kubeletWarns("a", "FailedCreatePodContainer", "unable to ensure pod container exists")
		s.wait(time.Minute)
	}

	s.wantAlerts(
		"0s opened warning unknown 1",
		"17m0s resolved warning unknown 1 expired",
	)
}

func TestAPodThatTerminatesForTooLongAlertsThoughItsTaskIsGone(t *testing.T) {
	s := newScenario(t)

	s.podBecomes("a", events.StateTerminating, nil)
	s.taskBecomes(events.StateStopped, nil)
	s.wait(time.Hour)
	s.podBecomes("a", events.StateStopped, nil)

	s.wantAlerts(
		"15m0s opened warning unknown 1",
		"1h0m30s resolved warning unknown 1 deleted",
	)
}

func TestDuplicateRunsAreOneAlertWithTheCountAndTheRemedy(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)

	for run := 1; run <= 20; run++ {
		s.switchTask("ml", run)
		s.task.Name = "nightly"
		if run > 1 {
			s.task.Duplicate = &events.Duplicate{Key: "k", Runs: run, ScheduledAt: start}
		}
		// A duplicate counts whether or not its event has that as its cause.
		var cause *events.Cause
		if run%2 == 0 {
			cause = s.cause(events.CauseDuplicateRun)
		}
		s.taskBecomes(events.StateRunning, cause)
		s.taskBecomes(events.StateSucceeded, nil)
		s.wait(10 * time.Second)
	}

	s.wantAlerts(
		"10s opened warning duplicate_run 0",
		"40s updated warning duplicate_run 0",
		"1m10s updated warning duplicate_run 0",
		"1m40s updated warning duplicate_run 0",
		"2m10s updated warning duplicate_run 0",
		"2m40s updated warning duplicate_run 0",
		"3m10s updated warning duplicate_run 0",
		"3m40s updated warning duplicate_run 0",
		"1h3m10s resolved warning duplicate_run 0 expired",
	)
	const wantTitle = "Job ml/nightly: The run scheduled for 2026-01-01T03:00:00Z has been started 20 times. " +
		"Give the schedule a starting deadline (startingDeadlineSeconds) shorter than the job's TTL."
	if last := lastAlert(s.alerts); last.Count != 20 || last.Title != wantTitle {
		t.Errorf("got count %d and title %q, want 20 and %q", last.Count, last.Title, wantTitle)
	}
	// People hear of the second run, and then each time that the count has doubled.
	s.wantDelivered("ml", "opened", "updated", "updated", "updated")
}
