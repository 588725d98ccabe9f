package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnExpiryReachesPagersButNotPeople(t *testing.T) {
	s := newScenarioWithRules(t, sinksOnly)

	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(2 * time.Hour)

	s.wantDelivered("ml", "opened")
	s.wantDelivered("pager", "opened", "resolved")
}

func TestNewRoutesTellOnlyNewSinksButAllHearTheResolution(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)
	s.podBecomes("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(time.Minute)

	if records := s.core.SetRules(parseRules(t, teamRoutes), s.now); len(records) > 0 {
		t.Errorf("reloading the same rules gave %d records", len(records))
	}

	// The second reload must not tell the pager again.
	const allToPager = sinksOnly + "routes: [{name: all, sinks: [pager]}]"
	s.reloadRules(allToPager)
	s.reloadRules(allToPager)
	if open := s.core.OpenAlerts("pager"); len(open) != 1 {
		t.Errorf("the pager has %d open alerts, want 1", len(open))
	}
	if open := s.core.OpenAlerts("ops"); len(open) != 0 {
		t.Errorf("ops has %d open alerts, want none", len(open))
	}

	s.podBecomes("a", events.StateRunning, nil)
	s.wantDelivered("ml", "opened", "resolved")
	s.wantDelivered("pager", "updated", "resolved")
	s.wantNothingDelivered("ops")
}

func TestDisablingARuleEndsItsAlerts(t *testing.T) {
	s := newScenario(t)

	s.podBecomes("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(time.Minute)
	s.reloadRules("rules: [{name: stuck, disabled: true}]")

	s.wantAlerts(
		"30s opened warning volume 1",
		"1m0s resolved warning volume 1 expired",
	)
}

func TestDisablingARuleEndsItsAlertsAboutFailures(t *testing.T) {
	for rule, severity := range map[string]string{"retried": "info", "failed": "critical"} {
		t.Run(rule, func(t *testing.T) {
			s := newScenario(t)
			cause := s.cause(events.CauseOOMKilled)
			cause.Retrying = rule == "retried"

			s.podBecomes("a", events.StateFailed, cause)
			if rule == "failed" {
				s.taskBecomes(events.StateFailed, cause)
			}
			s.wait(time.Minute)
			s.reloadRules("rules: [{name: " + rule + ", disabled: true}]")

			s.wantAlerts(
				"0s opened "+severity+" oom_killed 1",
				"1m0s resolved "+severity+" oom_killed 1 expired",
			)
		})
	}
}

func TestDisablingTheRuleOfAFailureLeavesTheTasksOtherTrouble(t *testing.T) {
	s := newScenario(t)
	cause := s.cause(events.CauseOOMKilled)
	cause.Retrying = true

	s.podBecomes("a", events.StateFailed, cause)
	s.podBecomes("b", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(time.Minute)
	s.reloadRules("rules: [{name: retried, disabled: true}]")
	s.wait(time.Minute)
	s.podBecomes("b", events.StateRunning, nil)

	s.wantAlerts(
		"0s opened info oom_killed 1",
		"30s updated warning volume 2",
		"2m0s resolved warning volume 2 recovered",
	)
}

func TestAUserRuleGroupsWaitsAndChoosesItsSinks(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes+`
rules:
  - name: notebooks
    on: pod.restarted
    match: labels.app == "jupyter"
    group: task.user
    wait: 1m
    expire: 10m
    severity: info
    sinks: [pager]
`)

	// Three of ada's tasks restart, but the first is no notebook.
	notebook := map[string]string{"app": "jupyter"}
	for number, labels := range []map[string]string{nil, notebook, notebook} {
		s.switchTask("ml", number)
		s.task.User = "ada"
		s.task.Labels = labels
		pod := &events.Pod{UID: s.task.ID, State: events.StateRunning}
		s.sendForTask(events.PodRestarted, pod, s.cause(events.CauseOOMKilled))
	}

	s.wantAlerts(
		"1m0s opened info oom_killed 2",
		"10m0s resolved info oom_killed 2 expired",
	)
	s.wantDelivered("pager", "opened", "resolved")
	s.wantNothingDelivered("ml")
	const wantTitle = "Group ml/ada: Why. 2 tasks are affected."
	if got := s.alerts[0].Data.Alert.Title; got != wantTitle {
		t.Errorf("got title %q, want %q", got, wantTitle)
	}
}

func TestALogSignatureIsASecondMessageOnlyIfItChangesTheFault(t *testing.T) {
	tests := []struct {
		fault events.Fault
		want  []string
	}{
		{fault: events.FaultUser, want: []string{"opened"}},
		{fault: events.FaultUnknown, want: []string{"opened", "updated"}},
		{fault: events.FaultInfrastructure, want: []string{"opened", "updated"}},
	}
	for _, test := range tests {
		t.Run(string(test.fault), func(t *testing.T) {
			s := newScenarioWithRules(t, teamRoutes)
			cause := s.cause(events.CauseExitCode)
			cause.Fault = events.FaultUser
			s.taskBecomes(events.StateFailed, cause)

			withSignature := *cause
			withSignature.Signature = "seen"
			withSignature.Fault = test.fault
			s.sendForTask(events.TaskUpdated, nil, &withSignature)
			s.wait(time.Minute)

			s.wantDelivered("ml", test.want...)
			if len(s.alerts) != 2 {
				t.Errorf("the stream should have the update either way, but has %v", s.alertLines())
			}
		})
	}
}

func TestASilenceSurvivesARestartAndOngoingTroubleIsSentWhenItEnds(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)
	s.silence(`namespace == "ml"`, 10*time.Minute)
	s.restart()

	// Under the silence, one task fails and another gets stuck. A third fails outside it.
	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))
	s.switchTask("ml", 1)
	s.podBecomes("a", events.StateStuck, s.cause(events.CauseVolume))
	s.switchTask("web", 2)
	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))

	s.wait(9 * time.Minute)
	s.wantNothingDelivered("ml")
	s.wantDelivered("ops", "opened")

	s.wait(time.Minute)
	s.wantDelivered("ml", "updated")
	for _, e := range s.delivered["ml"] {
		if e.Subject != "ml/job-1" {
			t.Errorf("ml was told of %s, want only the stuck ml/job-1", e.Subject)
		}
	}
}

func TestATaskThatFailedUnderASilenceStaysSilencedOnALateUpdate(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)
	s.silence("true", 10*time.Second)

	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))
	s.sendForTask(events.TaskUpdated, nil, s.cause(events.CauseOOMKilled))
	s.wait(time.Minute)

	s.wantNothingDelivered("ml")
}
