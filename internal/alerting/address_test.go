package alerting

import (
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	teamSinks = `
sinks:
  - {name: ml, type: slack, url: {env: A}}
  - {name: ops, type: slack, url: {env: B}}
  - {name: pager, type: pagerduty, token: {env: C}}
`
	teams = teamSinks + `
routes:
  - {name: ml, match: namespace == "ml", sinks: [ml]}
  - {name: ops, sinks: [ops]}
`
)

func (s *story) wantHeard(sink string, verbs ...string) {
	s.t.Helper()
	var got []string
	for _, e := range s.heard[sink] {
		got = append(got, e.Type.Verb())
	}
	if !slices.Equal(got, verbs) {
		s.t.Errorf("%s heard %v, want %v", sink, got, verbs)
	}
}

func TestAnExpiryReachesPagersAndNotPeople(t *testing.T) {
	s := storyWith(t, teamSinks)
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(2 * time.Hour)
	s.wantHeard("ml", "opened")
	s.wantHeard("pager", "opened", "resolved")
}

func TestNewRoutesTellOnlyThoseWhoHaveNotHeardAndEveryoneOfTheEnd(t *testing.T) {
	s := storyWith(t, teams)
	s.pod("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(time.Minute)
	if records := s.live.SetRules(parse(t, teams), s.now); len(records) > 0 {
		t.Errorf("the same rules gave %d records", len(records))
	}
	for range 2 {
		s.take(s.live.SetRules(parse(t, teamSinks+"routes: [{name: all, sinks: [pager]}]"), s.now))
	}
	if open := s.live.OpenAlerts("pager"); len(open) != 1 || len(s.live.OpenAlerts("ops")) != 0 {
		t.Errorf("open for the pager: %v", open)
	}
	s.pod("a", events.StateRunning, nil)
	s.wantHeard("ml", "opened", "resolved")
	s.wantHeard("pager", "updated", "resolved")
	s.wantHeard("ops")
}

func TestTurningARuleOffEndsItsAlerts(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(time.Minute)
	s.take(s.live.SetRules(parse(t, "rules: [{name: stuck, disabled: true}]"), s.now))
	s.want("30s opened warning volume 1", "1m0s resolved warning volume 1 expired")
}

func TestASilenceOutlivesARestartAndWhatGoesOnIsToldAtItsEnd(t *testing.T) {
	s := storyWith(t, teams)
	s.take(s.live.Silence(Silence{ID: "s", Match: `namespace == "ml"`, Until: start.Add(10 * time.Minute)}, s.now))
	s.live = s.restarted()
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.about("ml", 1)
	s.pod("a", events.StateStuck, s.cause(events.CauseVolume))
	s.about("web", 2)
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(9 * time.Minute)
	s.wantHeard("ml")
	s.wantHeard("ops", "opened")
	s.wait(time.Minute)
	if s.wantHeard("ml", "updated"); !t.Failed() && s.heard["ml"][0].Subject != "ml/job-1" {
		t.Errorf("ml heard of %s", s.heard["ml"][0].Subject)
	}
}

func TestAUsersRuleGroupsWaitsAndChoosesItsSinks(t *testing.T) {
	s := storyWith(t, teams+`
rules:
  - {name: notebooks, on: pod.restarted, match: 'labels.app == "jupyter"', group: task.user, wait: 1m, expire: 10m, severity: info, sinks: [pager]}
`)
	for n := range 3 {
		s.about("ml", n)
		s.task.User, s.task.Labels = "ada", choose(n > 0, map[string]string{"app": "jupyter"}, nil)
		s.send(events.PodRestarted, &events.Pod{UID: s.task.ID, State: events.StateRunning}, s.cause(events.CauseOOMKilled))
	}
	s.want("1m0s opened info oom_killed 2", "10m0s resolved info oom_killed 2 expired")
	s.wantHeard("pager", "opened", "resolved")
	s.wantHeard("ml")
	if title := s.alerts[0].Data.Alert.Title; title != "Group ml/ada: Why. 2 tasks are affected." {
		t.Errorf("title %q", title)
	}
}

func TestWhatALogAddsToTheCauseIsNoSecondMessageUnlessItBlamesTheNode(t *testing.T) {
	for fault, want := range map[events.Fault][]string{events.FaultUser: {"opened"}, events.FaultInfrastructure: {"opened", "updated"}} {
		s := storyWith(t, teams)
		cause := s.cause(events.CauseExitCode)
		s.taskIs(events.StateFailed, cause)
		signed := *cause
		signed.Signature, signed.Fault = "seen", fault
		s.send(events.TaskUpdated, nil, &signed)
		s.wait(time.Minute)
		if s.wantHeard("ml", want...); len(s.said) != 2 {
			t.Errorf("the stream has %v", s.said)
		}
	}
}

func TestALateUpdateDoesNotTellOfATaskThatFailedUnderASilence(t *testing.T) {
	s := storyWith(t, teams)
	s.take(s.live.Silence(Silence{ID: "s", Match: "true", Until: start.Add(10 * time.Second)}, s.now))
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.send(events.TaskUpdated, nil, s.cause(events.CauseOOMKilled))
	s.wait(time.Minute)
	s.wantHeard("ml")
}
