package alerting

import (
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestASilenceOnOneNodeDoesNotHideAnOutage(t *testing.T) {
	for _, match := range []string{`cause.node == "gpu-00"`, `alert.name == "gpu-00"`} {
		s := newScenarioWithRules(t, pagerRoutes)
		nodes := rack(3)
		s.silence(match, 24*time.Hour)

		s.lose(nodes...)
		s.wait(time.Minute)
		s.wantDelivered("pager", "updated")

		// Once only the silenced node is down, there are no reminders.
		s.bringBack(nodes[1:]...)
		s.wait(12 * time.Hour)
		s.bringBack(nodes[0])
		s.wait(time.Minute)
		s.wantDelivered("pager", "updated", "resolved")
	}
}

func TestASilenceOnEveryNodeHoldsAnOutageBackUntilItEnds(t *testing.T) {
	s := newScenarioWithRules(t, pagerRoutes)
	nodes := rack(3)
	s.silence(`cause.node.startsWith("gpu-")`, time.Hour)

	s.lose(nodes...)
	s.losePod(nodes[1], events.StateRunning)
	s.wait(59 * time.Minute)
	s.wantNothingDelivered("pager")
	s.wantNothingDelivered("ml")

	s.wait(time.Minute)
	s.wantDelivered("pager", "updated")
	s.wantDelivered("ml", "updated")
}

func TestARouteForSomeNodesHearsOfAnOutageButNotOfOtherNodesTasks(t *testing.T) {
	const routesByNode = sinksOnly + `
routes:
  - {name: all, sinks: [pager], continue: true}
  - {name: ml, match: cause.node == "gpu-00", sinks: [ml]}
  - {name: ops, match: cause.node == "gpu-02", sinks: [ops]}
`
	s := newScenarioWithRules(t, routesByNode)
	nodes := rack(3)

	s.lose(nodes...)
	s.switchTask("ml", 1)
	s.losePod(nodes[0], events.StateRunning)
	s.switchTask("web", 2)
	s.losePod(nodes[1], events.StateRunning)
	s.wait(time.Minute)
	if open := s.core.OpenAlerts("ops"); len(open) != 1 {
		t.Errorf("ops has %d open alerts, want 1", len(open))
	}
	s.reloadRules(routesByNode)
	s.bringBack(nodes...)
	s.wait(time.Minute)

	s.wantDelivered("ml", "opened", "updated", "resolved")
	s.wantDelivered("ops", "updated", "resolved")
	for sink, wantTasks := range map[string]int{"pager": 2, "ml": 1, "ops": 0} {
		if alert := lastAlert(s.delivered[sink]); alert.TaskCount != wantTasks || alert.NodeCount != 3 {
			t.Errorf("%s should see 3 nodes and %d tasks, but got %+v", sink, wantTasks, alert)
		}
	}
	if body := string(toJSON(t, s.delivered["ml"])); strings.Contains(body, "web") {
		t.Errorf("ml learned of another team: %s", body)
	}
}
