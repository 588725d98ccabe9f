package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// interrupt announces an interruption of the current task, on the current node, and returns it.
func (s *scenario) interrupt(code events.CauseCode) *events.Interruption {
	return s.interruptAt(code, s.now)
}

func (s *scenario) interruptAt(code events.CauseCode, at time.Time) *events.Interruption {
	s.task.InterruptionCount++
	interruption := &events.Interruption{
		Number: s.task.InterruptionCount,
		Cause:  &events.Cause{Code: code, Summary: "Why.", Node: s.node, At: at, Retrying: true},
		At:     at,
	}
	s.sendInterruption(events.TaskInterrupted, interruption)
	return interruption
}

func (s *scenario) sendInterruption(eventType events.Type, interruption *events.Interruption) {
	s.send(eventType, events.Data{Namespace: s.namespace, Task: new(s.task), Interruption: interruption})
}

// interruptEvery interrupts the current task some times, and waits after each.
func (s *scenario) interruptEvery(d time.Duration, count int) {
	for range count {
		s.interrupt(events.CauseOOMKilled)
		s.wait(d)
	}
}

func (s *scenario) wantTitle(want string) {
	s.t.Helper()
	if len(s.alerts) == 0 {
		s.t.Fatalf("there is no alert, want %q", want)
	}
	if got := lastAlert(s.alerts).Title; got != want {
		s.t.Errorf("got the title %q, want %q", got, want)
	}
}

func TestThreeInterruptionsInAnHourAreOneWarningUntilAQuietHour(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)

	s.interruptEvery(20*time.Minute, 2)
	s.restart()
	s.wait(time.Minute)
	// The node's alert lists the task, which must not hold this one back.
	s.node = "node-2"
	s.podBecomes("a", events.StateFailed, &events.Cause{Code: events.CauseNodeLost, Node: s.node, Retrying: true})
	s.alerts, s.delivered["ml"] = nil, nil
	s.interrupt(events.CauseNodeLost)
	s.wantTitle("Job ml/llm was interrupted 3 times in 41 minutes: oom_killed (2), node_lost.")

	// The next is only the second within its own hour, but the hour has not been quiet.
	s.wait(55 * time.Minute)
	latest := s.interrupt(events.CauseNodeLost)
	s.wait(30 * time.Minute)
	s.wantTitle("Job ml/llm was interrupted 4 times in 96 minutes: node_lost (2), oom_killed (2).")
	s.sendInterruption(events.TaskUpdated, latest)

	s.wantAlerts(
		"41m0s opened warning node_lost 0",
		"56m0s resolved info node_lost 1 expired",
		"1h36m5s updated warning node_lost 0",
		"2h36m0s resolved warning node_lost 0 expired",
	)
	s.wantDelivered("ml", "opened")
}

func TestInterruptionsThatDoNotCountOpenNoAlert(t *testing.T) {
	tests := map[string]func(*scenario){
		"they are too far apart": func(s *scenario) { s.interruptEvery(31*time.Minute, 10) },
		"they are only announced together": func(s *scenario) {
			for _, ago := range []time.Duration{90 * time.Minute, 45 * time.Minute, 0} {
				s.interruptAt(events.CauseOOMKilled, s.now.Add(-ago))
			}
		},
		"one is from the first list": func(s *scenario) {
			s.initial = true
			listed := s.interrupt(events.CauseOOMKilled)
			s.initial = false
			s.sendInterruption(events.TaskUpdated, listed)
			s.interruptEvery(time.Minute, 2)
		},
		"one is announced twice": func(s *scenario) {
			s.interrupt(events.CauseOOMKilled)
			s.sendInterruption(events.TaskInterrupted, s.interrupt(events.CauseOOMKilled))
		},
		"they are of different tasks": func(s *scenario) {
			s.interruptEvery(time.Minute, 2)
			s.switchTask("ml", 2)
			s.interruptEvery(time.Minute, 2)
		},
		"the task has ended": func(s *scenario) {
			s.taskBecomes(events.StateSucceeded, nil)
			s.interruptEvery(time.Minute, 3)
		},
	}
	for name, play := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			play(s)
			s.wantNoAlerts()
		})
	}
}

func TestTheWarningFollowsACorrectedInterruption(t *testing.T) {
	s := newScenario(t)

	s.interruptEvery(time.Minute, 2)
	latest := *s.interrupt(events.CauseExitCode)
	s.wantTitle("Job ml/llm was interrupted 3 times in 2 minutes on node node-1: oom_killed (2), exit_code.")

	latest.Cause = &events.Cause{Code: events.CauseNodeLost, Node: "node-2", At: latest.At}
	s.sendInterruption(events.TaskUpdated, &latest)
	s.wait(time.Minute)
	s.wantTitle("Job ml/llm was interrupted 3 times in 2 minutes: oom_killed (2), node_lost.")
	s.taskBecomes(events.StateSucceeded, nil)

	s.wantAlerts(
		"2m0s opened warning exit_code 0",
		"2m30s updated warning node_lost 0",
		"3m0s resolved warning node_lost 0 recovered",
	)
}

func TestTheWarningTakesOverFromRetriesAndGivesWayToTheFailure(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)

	for range 4 {
		s.newPodFails("0", events.CauseOOMKilled, retried)
		s.interrupt(events.CauseOOMKilled)
		s.taskBecomes(events.StateRunning, nil)
		s.wait(2 * time.Minute)
	}
	s.taskBecomes(events.StateFailed, s.newPodFails("0", events.CauseExitCode, notRetried))

	if last := lastAlert(s.alerts); last.Rule != "failed" || last.Count != 0 {
		t.Errorf("got the rule %s and the count %d, want failed and none", last.Rule, last.Count)
	}
	s.wantAlerts(
		"0s opened info oom_killed 1",
		"2m5s updated info oom_killed 1",
		"4m0s updated warning oom_killed 1",
		"6m5s updated warning oom_killed 1",
		"8m0s updated critical exit_code 1",
		"1h8m0s resolved critical exit_code 1 expired",
	)
	// The fourth interruption only raises the count.
	s.wantDelivered("ml", "opened", "updated", "updated", "updated")
}

func TestTheWarningOutlastsReadmissionsAndNamesMoreThanACrashLoop(t *testing.T) {
	s := newScenario(t)

	s.interruptEvery(time.Minute, 3)
	s.taskBecomes(events.StateSuspended, s.cause(events.CausePreempted))
	s.wait(time.Minute)
	s.taskBecomes(events.StateSuspended, nil)
	s.taskBecomes(events.StateRunning, nil)
	s.containerCrashes(3)
	s.wait(time.Minute)
	s.taskBecomes(events.StateSucceeded, nil)

	s.wantAlerts(
		"2m0s opened warning oom_killed 0",
		"5m0s resolved warning oom_killed 0 recovered",
	)
}

func TestAnInterruptionCountsThoughItsTaskWaitsToBeScheduled(t *testing.T) {
	s := newScenario(t)
	s.interruptEvery(time.Minute, 2)

	s.task.State = events.StateSuspended
	s.send(events.TaskInterrupted, events.Data{
		Namespace:    s.namespace,
		Task:         new(s.task),
		Cause:        s.cause(events.CauseUnschedulable),
		Interruption: &events.Interruption{Number: 3, Cause: s.cause(events.CausePreempted), At: s.now},
	})

	s.wantTitle("Job ml/llm was interrupted 3 times in 2 minutes: oom_killed (2), preempted.")
}

func TestAHistoryIsBounded(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)

	s.interruptEvery(time.Minute, 3*maxHistoryLength)

	s.wantTitle("Job ml/llm was interrupted 50 times in 49 minutes on node node-1: oom_killed (50).")
	// People hear of the third, and then each time that the count has doubled.
	s.wantDelivered("ml", "opened", "updated", "updated", "updated", "updated")
}

func TestARulesFileChangesTheThreshold(t *testing.T) {
	for _, threshold := range []int{1, 5} {
		s := newScenarioWithRules(t,
			fmt.Sprintf("rules: [{name: interrupted-often, match: recentInterruptions.count >= %d}]", threshold))

		s.interruptEvery(time.Minute, threshold)

		s.wantAlerts(
			fmt.Sprint(time.Duration(threshold-1)*time.Minute, " opened warning oom_killed 0"),
			fmt.Sprint(time.Duration(threshold+59)*time.Minute, " resolved warning oom_killed 0 expired"),
		)
	}
}

func TestARuleOnInterruptionsGetsTheirCauseAndNode(t *testing.T) {
	s := newScenarioWithRules(t, `
rules:
  - {name: evictions, on: [task.interrupted], match: interruption.cause.code == "evicted", group: node}`)

	s.interrupt(events.CauseOOMKilled)
	s.interrupt(events.CauseEvicted)

	s.wantTitle("Node node-1: Why. 1 task is affected.")
	s.wantAlerts(
		"0s opened warning evicted 0",
		"1h0m0s resolved warning evicted 0 expired",
	)
}
