package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestSixtyFourRanksAreOneAlertWithTheFirstCause(t *testing.T) {
	s := newStory(t)
	oom := s.cause(events.CauseOOMKilled)
	s.pod("17", events.StateFailed, oom)
	for rank := range 63 {
		s.wait(100 * time.Millisecond)
		s.pod(fmt.Sprint("r", rank), events.StateFailed, s.cause(events.CauseExitCode))
	}
	s.taskIs(events.StateFailed, oom)
	s.send(events.TaskDeleted, nil, oom)
	s.want("0s opened critical oom_killed 1", "30s updated critical oom_killed 64", "1h0m6.3s resolved critical oom_killed 64 expired")
}

func TestUnschedulableAlertsOnlyPastTheGrace(t *testing.T) {
	for waited, want := range map[time.Duration][]string{
		119 * time.Second: nil,
		5 * time.Minute:   {"2m0s opened warning unschedulable 1", "5m0s resolved warning unschedulable 1 recovered"},
	} {
		s := newStory(t)
		s.pod("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		s.wait(time.Minute)
		s.pod("a", events.StateUnschedulable, &events.Cause{Code: events.CauseUnschedulable, Summary: "Other counts."})
		s.now = start.Add(waited) // No tick: the reader was behind.
		s.pod("a", events.StateScheduled, nil)
		s.want(want...)
	}
}

func TestARetriedFailureIsInfoAndRecovers(t *testing.T) {
	s := newStory(t)
	cause := s.cause(events.CausePreempted)
	cause.Retrying = true
	s.pod("a", events.StateFailed, cause)
	s.taskIs(events.StateRunning, cause)
	s.wait(time.Hour)
	s.taskIs(events.StateRunning, nil)
	s.want("0s opened info preempted 1", "1h5m0s resolved info preempted 1 recovered")
}

func TestACrashLoopAndTheJobFailureThatEndsItAreOneAlert(t *testing.T) {
	s := newStory(t)
	crash := s.cause(events.CauseExitCode)
	s.send(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning}, crash)
	s.wait(time.Minute)
	s.send(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning, CrashLoop: true}, crash)
	s.wait(time.Minute)
	s.pod("a", events.StateStopped, nil)
	s.wait(time.Second)
	s.taskIs(events.StateFailed, crash)
	s.want("1m0s opened warning exit_code 1", "2m1s updated critical exit_code 1", "1h2m1s resolved critical exit_code 1 expired")
}

func TestDeletingAStuckTaskResolvesItsAlert(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateStuck, s.cause(events.CauseImagePull))
	s.wait(time.Minute)
	s.taskIs(events.StateStopped, nil)
	s.pod("a", events.StateStuck, s.cause(events.CauseImagePull)) // late
	s.want("30s opened warning image_pull 1", "1m0s resolved warning image_pull 1 deleted")
}

func TestAPodsFailureAlertsThoughItsTaskVanishedInAGap(t *testing.T) {
	s := newStory(t)
	s.task.State = events.StateUnknown
	s.send(events.TaskDeleted, nil, nil)
	s.pod("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.want("0s opened critical oom_killed 1", "1h0m0s resolved critical oom_killed 1 expired")
}

func TestATaskThatVanishesBetweenItsPodsFailuresIsOneAlert(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.wait(time.Minute)
	s.task.State = events.StateUnknown
	s.send(events.TaskDeleted, nil, nil)
	s.pod("b", events.StateFailed, s.cause(events.CauseExitCode))
	s.want("0s opened critical oom_killed 1", "1m5s updated critical oom_killed 2", "1h1m0s resolved critical oom_killed 2 expired")
}

func TestWhatAFirstListFindsPagesOnlyIfItGoesOn(t *testing.T) {
	s := newStory(t)
	s.initial = true
	s.pod("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.taskIs(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.initial = false
	s.send(events.TaskDeleted, nil, s.cause(events.CauseOOMKilled))

	s.initial, s.task.ID, s.task.State = true, "other", events.StatePending
	s.pod("b", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(5 * time.Hour)
	s.pod("b", events.StateRunning, nil)
	s.want("30s opened warning volume 1", "4h0m30s updated warning volume 1", "5h0m0s resolved warning volume 1 recovered")
}

func TestADrainOfAReplicatedServiceSaysNothing(t *testing.T) {
	s := newStory(t)
	s.task.LongRunning = true
	drained := &events.Cause{Code: events.CauseEvicted, Reason: "EvictionByEvictionAPI"}
	s.pod("a", events.StateTerminating, drained)
	s.wait(time.Minute)
	s.pod("a", events.StateFailed, drained)
	s.want()
}

func TestANewAttemptIsANewProblem(t *testing.T) {
	s := newStory(t)
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(time.Minute)
	s.task.Attempt = 2
	s.taskIs(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.want("0s opened critical exit_code 0", "1m0s resolved critical exit_code 0 expired",
		"1m0s opened critical oom_killed 0", "1h1m0s resolved critical oom_killed 0 expired")
}

func TestRetriedRanksThatEndTheirJobAreStillTwoMessages(t *testing.T) {
	s := storyWith(t, teams)
	first := s.cause(events.CauseOOMKilled)
	for rank := range 64 {
		cause := s.cause(events.CauseExitCode)
		cause.Retrying = rank < 6
		s.pod(fmt.Sprint(rank), events.StateFailed, choose(rank == 0, &events.Cause{Code: first.Code, At: first.At, Retrying: true}, cause))
		if s.wait(200 * time.Millisecond); rank == 8 {
			s.taskIs(events.StateFailed, first)
		}
	}
	s.want("0s opened info oom_killed 1", "5s updated critical oom_killed 25", "1h0m1.8s resolved critical oom_killed 64 expired")
	s.wantHeard("ml", "opened", "updated")
}

func TestARolloutOfTwoHundredPodsSaysNothing(t *testing.T) {
	s := newStory(t)
	s.task.LongRunning = true
	for i := range 200 {
		fresh, old := fmt.Sprint("new", i), fmt.Sprint("old", i)
		s.pod(fresh, events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		s.pod(old, events.StateTerminating, nil)
		s.warn(old, "FailedKillPod", `error killing pod: failed to delete "eth0": no such device`)
		s.warn(fresh, "Unhealthy", "Readiness probe failed")
		s.wait(20 * time.Second)
		s.pod(old, events.StateStopped, nil)
		s.pod(fresh, events.StateRunning, nil)
	}
	s.want()
}

func (s *story) warn(pod, reason, message string) {
	s.event(choose(reason == "TriggeredScaleUp", events.EventNormal, events.EventWarning), events.Data{Namespace: s.namespace, Task: new(s.task), Event: &events.KubeEvent{
		Reason: reason, Message: message, Reporter: "kubelet", Object: events.ObjectRef{Kind: "Pod", Name: pod, UID: s.task.ID + pod},
	}})
}

func TestAKubeletFailureAlertsAndExpires(t *testing.T) {
	s := newStory(t)
	for range 3 {
		s.warn("a", "FailedCreatePodContainer", "unable to ensure pod container exists")
		s.wait(time.Minute)
	}
	s.want("0s opened warning unknown 1", "17m0s resolved warning unknown 1 expired")
}

func TestAPodThatTerminatesForTooLongAlertsThoughItsTaskIsGone(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateTerminating, nil)
	s.taskIs(events.StateStopped, nil)
	s.wait(time.Hour)
	s.pod("a", events.StateStopped, nil)
	s.want("15m0s opened warning unknown 1", "1h0m30s resolved warning unknown 1 deleted")
}

func TestAnAutoscalerLengthensTheGraceWhicheverComesFirst(t *testing.T) {
	for _, eventFirst := range []bool{true, false} {
		s := newStory(t)
		if eventFirst {
			s.warn("a", "TriggeredScaleUp", "")
		}
		s.pod("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		if !eventFirst {
			s.warn("a", "TriggeredScaleUp", "")
		}
		s.wait(20 * time.Minute)
		s.pod("a", events.StateScheduled, nil)
		s.want("15m0s opened warning unschedulable 1", "20m0s resolved warning unschedulable 1 recovered")
	}
}

func TestWaitingInAQueueAlertsOnlyIfItIsNotOrdinary(t *testing.T) {
	for code, alerts := range map[string]bool{"quota": false, "quota_exceeded": true, "insufficient": true} {
		for _, state := range []events.State{events.StatePending, events.StateSuspended, events.StateUnschedulable} {
			s := newStory(t)
			cause, pods := &events.Cause{Code: events.CauseUnschedulable, Reasons: []events.SchedulingReason{{Code: "quota"}, {Code: code}}}, 0
			if state == events.StateUnschedulable {
				s.pod("a", state, cause)
				pods = 1
			} else {
				s.taskIs(state, cause)
			}
			s.wait(time.Hour)
			s.taskIs(events.StateSucceeded, nil)
			s.want(choose(alerts, []string{fmt.Sprint("2m0s opened warning unschedulable ", pods), fmt.Sprint("1h0m0s resolved warning unschedulable ", pods, " recovered")}, nil)...)
		}
	}
}

func TestATaskThatItsQueueEvictedIsInfo(t *testing.T) {
	s := newStory(t)
	s.taskIs(events.StateSuspended, s.cause(events.CausePreempted))
	s.wait(10 * time.Hour)
	s.taskIs(events.StateRunning, nil)
	s.want("0s opened info preempted 0", "10h0m0s resolved info preempted 0 recovered")
}

func TestDuplicateRunsAreOneAlertWithTheCountAndTheRemedy(t *testing.T) {
	s := storyWith(t, teams)
	for run := 1; run <= 20; run++ {
		s.about("ml", run)
		s.task.Name, s.task.Duplicate = "nightly", choose(run > 1, &events.Duplicate{Key: "k", Runs: run, ScheduledAt: start}, nil)
		s.taskIs(events.StateRunning, choose(run%2 == 1, nil, s.cause(events.CauseDuplicateRun)))
		s.taskIs(events.StateSucceeded, nil)
		s.wait(10 * time.Second)
	}
	s.want("10s opened warning duplicate_run 0", "40s updated warning duplicate_run 0", "1m10s updated warning duplicate_run 0",
		"1m40s updated warning duplicate_run 0", "2m10s updated warning duplicate_run 0", "2m40s updated warning duplicate_run 0",
		"3m10s updated warning duplicate_run 0", "3m40s updated warning duplicate_run 0", "1h3m10s resolved warning duplicate_run 0 expired")
	const title = "Job ml/nightly: The run scheduled for 2026-01-01T03:00:00Z has been started 20 times. " +
		"Give the schedule a starting deadline (startingDeadlineSeconds) shorter than the job's TTL."
	if last := s.alerts[len(s.alerts)-1].Data.Alert; last.Count != 20 || last.Title != title {
		t.Errorf("%+v", last)
	}
	s.wantHeard("ml", "opened", "updated", "updated", "updated") // At 2, and then as it doubles.
}

func TestAnOptOutEndsTheAlertAndOpensNoOther(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateFailed, s.cause(events.CauseExitCode))
	s.task.Annotations = map[string]string{"taskwire.io/alerts": "off"}
	s.pod("b", events.StateFailed, s.cause(events.CauseExitCode))
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.want("0s opened critical exit_code 1", "0s resolved critical exit_code 1 expired")
}

func BenchmarkAHealthyPod(b *testing.B) {
	c := New(Defaults)
	e := events.New("id", events.PodRunning, start, events.Data{
		Cluster: "default", Task: &events.Task{TaskRef: events.TaskRef{ID: "t"}}, Pod: &events.Pod{UID: "p", State: events.StateRunning},
	})
	for b.Loop() {
		c.Handle(&e, start)
	}
}
