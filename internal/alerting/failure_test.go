package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Whether a failed pod's owner will replace it.
const (
	retried    = true
	notRetried = false
)

// newPod returns a failed pod that was created a second ago. It may reuse an older pod's name.
func (s *scenario) newPod(name string) *events.Pod {
	return &events.Pod{
		UID:       fmt.Sprint(name, s.now),
		Name:      name,
		State:     events.StateFailed,
		CreatedAt: s.now.Add(-time.Second),
	}
}

// podFails sends a pod's failure, and returns its cause.
func (s *scenario) podFails(pod *events.Pod, code events.CauseCode, retrying bool) *events.Cause {
	cause := &events.Cause{Code: code, Summary: "Pod " + pod.Name + ".", Pod: pod.Name, At: s.now, Retrying: retrying}
	s.sendForTask(events.PodFailed, pod, cause)
	return cause
}

func (s *scenario) newPodFails(name string, code events.CauseCode, retrying bool) *events.Cause {
	return s.podFails(s.newPod(name), code, retrying)
}

// containerCrashes sends the crash of a container's numbered instance, with the kubelet backing off.
func (s *scenario) containerCrashes(run int) {
	cause := s.cause(events.CauseExitCode)
	cause.Container = "main"
	s.sendForTask(events.PodRestarted, &events.Pod{
		UID:        "a",
		State:      events.StateRunning,
		CrashLoop:  true,
		Containers: []events.Container{{Name: "main", Exit: &events.Exit{Run: run}}},
	}, cause)
}

func TestThePageNamesTheLastRunsFailureAndCountsItsPods(t *testing.T) {
	s := newScenario(t)
	oldPod, slowPod := s.newPod("0"), s.newPod("3")

	oom := s.podFails(oldPod, events.CauseOOMKilled, retried)
	s.newPodFails("1", events.CauseExitCode, retried)
	s.newPodFails("2", events.CauseExitCode, retried)
	s.wait(time.Minute)
	final := s.newPodFails("0", events.CauseExitCode, notRetried)

	// Late news of the first run changes nothing, even under the same pod name.
	s.sendForTask(events.PodDeleted, oldPod, oom)
	s.sendForTask(events.PodFailed, slowPod, &events.Cause{Code: events.CauseEvicted, At: start, Retrying: true})
	s.wait(time.Minute)
	s.taskBecomes(events.StateFailed, final)

	s.wantAlerts(
		"0s opened info oom_killed 1",
		"30s updated info oom_killed 3",
		"1m0s updated critical exit_code 1",
		"1h2m0s resolved critical exit_code 1 expired",
	)
}

func TestAnOldPodThatFailsAfterARecoveryStartsARunUnlessItIsALateVictim(t *testing.T) {
	wantByDelay := map[time.Duration]string{
		20 * time.Second: "30s updated info oom_killed 2",
		2 * time.Minute:  "2m5s updated info exit_code 1",
	}
	for delay, want := range wantByDelay {
		s := newScenario(t)
		peer := s.newPod("1")

		s.newPodFails("0", events.CauseOOMKilled, retried)
		s.taskBecomes(events.StateRunning, nil)
		s.wait(delay)
		s.podFails(peer, events.CauseExitCode, retried)
		s.wait(time.Minute)

		if got := s.alertLines(); len(got) != 2 || got[1] != want {
			t.Errorf("after %s got %q, want the update %q", delay, got, want)
		}
	}
}

func TestTheWatchersVerdictWinsThoughItsCodeIsTheSame(t *testing.T) {
	s := newScenario(t)

	// The alert is critical and has been updated, so nothing but the cause is left to change.
	s.newPodFails("0", events.CauseExitCode, notRetried)
	s.newPodFails("1", events.CauseExitCode, notRetried)
	s.wait(2 * time.Minute)
	s.taskBecomes(events.StateFailed, &events.Cause{Code: events.CauseExitCode, Summary: "Again.", Pod: "0", At: s.now})

	s.wantAlerts(
		"0s opened critical exit_code 1",
		"30s updated critical exit_code 2",
		"2m5s updated critical exit_code 0",
		"1h2m0s resolved critical exit_code 0 expired",
	)
	s.wantTitle("Job ml/llm: Again.")
}

func TestARetryDoesNotReplaceAFailureThatIsFinal(t *testing.T) {
	s := newScenario(t)

	s.newPodFails("0", events.CauseOOMKilled, notRetried)
	s.wait(time.Minute)
	s.newPodFails("1", events.CauseEvicted, retried)
	s.wait(time.Minute)

	s.wantTitle("Job ml/llm: Pod 0.")
}

func TestAnEvictionReplacesTheFailureOfTheRunBefore(t *testing.T) {
	s := newScenario(t)

	s.newPodFails("0", events.CauseOOMKilled, retried)
	s.taskBecomes(events.StateRunning, nil)
	s.wait(time.Minute)
	s.interrupt(events.CausePreempted)

	s.wantAlerts(
		"0s opened info oom_killed 1",
		"1m5s updated info preempted 0",
		"6m0s resolved info preempted 0 recovered",
	)
}

func TestTurningOffTheRuleForRetriesDoesNotMakeThemPage(t *testing.T) {
	s := newScenarioWithRules(t, "rules: [{name: retried, disabled: true}]")

	s.newPodFails("0", events.CauseOOMKilled, retried)
	s.wait(time.Minute)
	s.taskBecomes(events.StateFailed, s.newPodFails("0", events.CauseExitCode, notRetried))

	s.wantAlerts(
		"1m0s opened critical exit_code 1",
		"1h1m0s resolved critical exit_code 1 expired",
	)
}

func TestALostNodeDoesNotExplainAFailureAfterTheTaskHasResumed(t *testing.T) {
	s := newScenario(t)
	lost := &events.Cause{Code: events.CauseNodeLost, Node: s.node, At: s.now, Retrying: true}
	s.podBecomes("a", events.StateFailed, lost)
	interruption := *s.interrupt(events.CauseNodeLost)

	// Until the task has resumed, the node explains its failures.
	s.wait(time.Minute)
	s.newPodFails("1", events.CauseExitCode, retried)
	interruption.ResumedAt = s.now
	s.sendInterruption(events.TaskUpdated, &interruption)

	// Late news of the lost pod does not bring the node's blame back.
	s.podBecomes("a", events.StateFailed, lost)
	s.wait(time.Minute)
	s.taskBecomes(events.StateFailed, s.newPodFails("0", events.CauseOOMKilled, notRetried))

	s.wantAlerts(
		"0s opened info node_lost 1",
		"2m0s opened critical oom_killed 1",
		"16m0s resolved info node_lost 1 expired",
		"1h2m0s resolved critical oom_killed 1 expired",
	)
}

func TestAJobsContainerLoopsFromItsThirdCrashAndAServicesAtOnce(t *testing.T) {
	for longRunning, want := range map[bool]string{false: "2m0s", true: "0s"} {
		s := newScenario(t)
		s.task.LongRunning = longRunning

		for run := 1; run <= 3; run++ {
			s.containerCrashes(run)
			s.wait(time.Minute)
		}
		s.taskBecomes(events.StateStopped, nil)

		s.wantAlerts(want+" opened warning exit_code 1", "3m0s resolved warning exit_code 1 deleted")
	}
}

func TestAPodThatIsSlowToEndAndThenRetriedIsInfo(t *testing.T) {
	s := newScenario(t)
	drained := s.cause(events.CauseEvicted)

	s.podBecomes("a", events.StateTerminating, drained)
	s.wait(5 * time.Minute)
	s.podBecomes("a", events.StateFailed, &events.Cause{Code: drained.Code, At: drained.At, Retrying: true})
	s.taskBecomes(events.StateRunning, nil)

	s.wantAlerts(
		"30s opened info evicted 1",
		"10m0s resolved info evicted 1 recovered",
	)
}

func TestAReplacementsGracePeriodStartsWhenTheOldPodsHaveGone(t *testing.T) {
	s := newScenario(t)

	oom := s.newPodFails("0", events.CauseOOMKilled, retried)
	s.task.Pods = &events.PodCounts{Terminating: 1}
	s.taskBecomes(events.StateRunning, oom)
	s.podBecomes("new", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
	s.wait(5 * time.Minute)
	s.task.Pods = &events.PodCounts{Pending: 1}
	s.taskBecomes(events.StateRunning, oom)
	s.wait(5 * time.Minute)
	s.taskBecomes(events.StateStopped, nil)

	s.wantAlerts(
		"0s opened info oom_killed 1",
		"7m0s updated warning unschedulable 2",
		"10m0s resolved warning unschedulable 2 deleted",
	)
}
