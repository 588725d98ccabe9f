package alerting

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func (s *story) nodeIs(t events.Type, code events.CauseCode) {
	s.event(t, events.Data{Node: &events.Node{Name: s.node}, Cause: choose(code == "", nil, &events.Cause{Code: code, Summary: "Node " + s.node + " is unwell."})})
}

func (s *story) lost() *events.Cause {
	return &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, Node: "node-1", Pod: s.task.Name + "-0", At: start}
}

func TestANodeLostUnderTwentyTasksIsOneAlertAndEachTeamHearsOfItsOwn(t *testing.T) {
	s := storyWith(t, teams)
	each := func(do func(n int)) {
		for n := range 20 {
			s.about(choose(n < 5, "ml", "web"), n)
			do(n)
		}
	}
	s.nodeIs(events.NodeNotReady, events.CauseNodeLost)
	each(func(int) { s.pod("a", events.StateRunning, s.lost()) })
	s.wait(5 * time.Minute)
	each(func(int) {
		s.pod("a", events.StateTerminating, s.lost())
		s.node = "node-2"
		s.pod("b", events.StateFailed, s.cause(events.CauseExitCode)) // Its peer is gone.
		s.node = "node-1"
		s.taskIs(events.StateFailed, s.lost())
	})
	s.wait(3 * time.Hour)
	s.nodeIs(events.NodeDeleted, events.CauseNodeLost)
	s.wait(2 * time.Minute)
	each(func(int) { s.pod("a", events.StateFailed, s.lost()) })
	s.want("0s opened warning node_lost 0", "30s updated warning node_lost 20", "5m0s updated critical node_lost 20",
		"5m30s updated critical node_lost 20", "3h5m30s resolved critical node_lost 20 deleted")

	if last := s.heard["ops"][len(s.heard["ops"])-1].Data.Alert; len(last.Tasks) != 20 || last.Title != "Node node-1 is unwell. 20 tasks are affected." {
		t.Errorf("ops heard %+v", last)
	}
	for _, e := range s.heard["ml"] {
		body, _ := json.Marshal(e)
		if a := e.Data.Alert; len(a.Tasks) != 5 || a.Pods != 5 || !strings.HasSuffix(a.Title, " 5 tasks are affected.") || strings.Contains(string(body), "web") {
			t.Errorf("ml heard %s", body)
		}
	}
	s.wantHeard("ml", "updated", "updated", "updated", "resolved")
}

func TestTasksThatFailUnderANodeThatIsNotWatchedAreOneAlert(t *testing.T) {
	s := newStory(t)
	for n := range 20 {
		s.about("ml", n)
		s.pod("a", events.StateFailed, s.lost())
		s.taskIs(events.StateFailed, s.lost())
	}
	s.want("0s opened critical node_lost 1", "30s updated critical node_lost 20", "15m0s resolved critical node_lost 20 expired")
}

func TestANodeThatFlapsIsOneAlert(t *testing.T) {
	s := newStory(t)
	for range 5 {
		s.nodeIs(events.NodeNotReady, events.CauseNodeLost)
		s.wait(time.Minute)
		s.nodeIs(events.NodeReady, "")
		s.wait(20 * time.Second)
	}
	s.want("0s opened warning node_lost 0", "6m50s resolved warning node_lost 0 recovered")
}

func TestPressureAndLostDevicesAlertIfTheyLast(t *testing.T) {
	for code, end := range map[events.CauseCode]string{events.CauseNodePressure: "15m0s", events.CauseDeviceLost: "10m30s"} {
		s := newStory(t)
		s.nodeIs(events.NodeUpdated, code)
		s.wait(10 * time.Minute)
		s.nodeIs(events.NodeUpdated, "")
		s.want(fmt.Sprintf("30s opened warning %s 0", code), fmt.Sprintf("%s resolved warning %s 0 recovered", end, code))
	}
}

func TestAnEmptiedNodeThatGoesAwaySaysNothing(t *testing.T) {
	s := newStory(t)
	s.event(events.NodeNotReady, events.Data{Node: &events.Node{Name: "a", Cordoned: true}, Cause: s.lost()})
	s.event(events.NodeNotReady, events.Data{Node: &events.Node{Name: "b", Taints: []string{"ToBeDeletedByClusterAutoscaler=1:NoSchedule"}}, Cause: s.lost()})
	s.want()
}

func TestANodeIsSuspectOnlyIfFailuresKeepToIt(t *testing.T) {
	type failure struct {
		task int
		node string
	}
	for name, c := range map[string]struct {
		failures []failure
		suspect  bool
	}{
		"three tasks":                  {[]failure{{4, "b"}, {1, "a"}, {2, "a"}, {3, "a"}}, true},
		"one task three times":         {[]failure{{4, "b"}, {1, "a"}, {1, "a"}, {1, "a"}}, false},
		"a task that fails anywhere":   {[]failure{{1, "b"}, {1, "a"}, {2, "a"}, {3, "a"}}, false},
		"failures everywhere":          {[]failure{{4, "b"}, {5, "b"}, {1, "a"}, {2, "a"}, {3, "a"}}, false},
		"the only node of its cluster": {[]failure{{1, "a"}, {2, "a"}, {3, "a"}}, false},
	} {
		s := newStory(t)
		for _, f := range c.failures {
			s.about("ml", f.task)
			s.node = f.node
			s.pod(s.now.String(), events.StateFailed, s.cause(events.CauseExitCode))
			s.wait(2 * time.Minute)
		}
		s.wait(48 * time.Hour)
		if got := slices.ContainsFunc(s.alerts, func(e *events.Event) bool { return e.Data.Alert.Rule == "suspect-node" }); got != c.suspect {
			t.Errorf("%s: suspect is %v", name, got)
		}
	}
}

func TestOldNewsOfANodeAlertsOnlyIfItGoesOn(t *testing.T) {
	s := storyWith(t, "rules: [{name: mine, on: node.notready, group: cluster, continue: true}]")
	s.initial = true
	s.nodeIs(events.NodeNotReady, events.CauseNodeLost)
	s.nodeIs(events.NodeReady, "")
	s.node = "node-2"
	s.nodeIs(events.NodeNotReady, events.CauseNodeLost)
	s.wait(time.Minute)
	s.nodeIs(events.NodeReady, "")
	s.want("1ms opened warning node_lost 0", "1m30s resolved warning node_lost 0 recovered")
}
