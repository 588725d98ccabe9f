package alerting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// pagerRoutes sends the namespace ml to its team's sink, and all else to ops and the pager.
const pagerRoutes = sinksOnly + `
routes:
  - {name: ml, match: namespace == "ml", sinks: [ml]}
  - {name: ops, sinks: [ops, pager]}
`

// rack returns the nodes gpu-00, gpu-01 and so on, all in the zone a.
func rack(size int) []events.Node {
	nodes := make([]events.Node, size)
	for i := range nodes {
		nodes[i] = events.Node{Name: fmt.Sprintf("gpu-%02d", i), Zone: "a"}
	}
	return nodes
}

func lostAt(node string, at time.Time) *events.Cause {
	summary := "Node " + node + " stopped responding."
	return &events.Cause{Code: events.CauseNodeLost, Summary: summary, Node: node, At: at}
}

func (s *scenario) lose(nodes ...events.Node) {
	for _, node := range nodes {
		s.send(events.NodeNotReady, events.Data{Node: &node, Cause: lostAt(node.Name, s.now)})
	}
}

func (s *scenario) bringBack(nodes ...events.Node) {
	for _, node := range nodes {
		node.Ready = true
		s.send(events.NodeReady, events.Data{Node: &node})
	}
}

// losePod sends an event of the current task's pod on a node that was lost at the start.
func (s *scenario) losePod(node events.Node, state events.State) {
	s.node = node.Name
	s.podBecomes(node.Name, state, lostAt(node.Name, start))
}

// wantStory lets every timer run out, and then compares all the alert events with want. Each is
// written as "TIME ALERT WHAT: TITLE", where ALERT is a letter for each alert id.
func (s *scenario) wantStory(want ...string) {
	s.t.Helper()
	s.wait(48 * time.Hour)

	var ids, got []string
	for _, e := range s.alerts {
		alert := e.Data.Alert
		if !slices.Contains(ids, alert.ID) {
			ids = append(ids, alert.ID)
		}
		what := string(alert.Change) + string(alert.Resolution)
		if e.Type == events.AlertOpened {
			what = "opened"
		}
		letter := 'A' + rune(slices.Index(ids, alert.ID))
		got = append(got, fmt.Sprintf("%s %c %s: %s", e.Time.Sub(start), letter, what, alert.Title))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("got alerts:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	checkNoStateIsLeft(s.t, s.core)
}

func TestASwitchThatTakesARackIsOneAlert(t *testing.T) {
	s := newScenarioWithRules(t, pagerRoutes)
	nodes := rack(23)

	// A gang in ml spans the first 8 nodes, and web has a task on the last.
	for i, node := range nodes {
		s.lose(node)
		if i < 8 {
			s.switchTask("ml", 1)
			s.losePod(node, events.StateRunning)
		}
		s.wait(2 * time.Second)
	}
	s.switchTask("web", 2)
	s.losePod(nodes[22], events.StateRunning)

	// Minutes later the gang's pods are evicted, a peer on a healthy node fails, and so does the gang.
	s.wait(5 * time.Minute)
	s.switchTask("ml", 1)
	for _, node := range nodes[:8] {
		s.losePod(node, events.StateTerminating)
	}
	s.node = "healthy"
	s.podBecomes("peer", events.StateFailed, s.cause(events.CauseExitCode))
	s.taskBecomes(events.StateFailed, lostAt(nodes[3].Name, start))

	// Only after the nodes are back are their pods marked as failed.
	s.wait(time.Hour)
	s.bringBack(nodes...)
	s.wait(2 * time.Minute)
	s.losePod(nodes[5], events.StateFailed)

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"7s A cause: 4 nodes in zone a were lost. 1 task is affected.",
		"37s A spread: 19 nodes in zone a were lost. 1 task is affected.",
		"1m7s A spread: 23 nodes in zone a were lost. 2 tasks are affected.",
		"5m46s A severity: 23 nodes in zone a were lost. 2 tasks are affected.",
		"1h6m16s A recovered: 23 nodes in zone a were lost. 2 tasks are affected.",
	)
	s.wantDelivered("pager", "opened", "updated", "updated", "updated", "updated", "resolved")
	s.wantDelivered("ml", "updated", "updated", "resolved")

	whole := lastAlert(s.delivered["pager"])
	if len(whole.Nodes) != 23 || whole.NodeCount != 23 || whole.NodesDown != 0 || whole.Pods != 9 {
		t.Errorf("the pager got %+v", whole)
	}
	team := lastAlert(s.delivered["ml"])
	if team.TaskCount != 1 || team.Pods != 8 || strings.Contains(string(toJSON(t, s.delivered["ml"])), "web") {
		t.Errorf("ml should see its gang alone, but got %+v", team)
	}
}

func TestAnOutagesTitleSaysWhatItsNodesShare(t *testing.T) {
	tests := []struct {
		first, second location
		want          string
	}{
		{location{"a", "h100"}, location{"a", "h100"}, "2 nodes in zone a and group h100 were lost."},
		{location{"a", "h100"}, location{"b", "h100"}, "2 nodes in group h100 were lost."},
		{location{"a", "h100"}, location{"b", "a100"}, "2 nodes were lost."},
		{location{"a", ""}, location{}, "2 nodes were lost."},
	}
	for _, test := range tests {
		s := newScenario(t)
		s.lose(
			events.Node{Name: "x", Zone: test.first.Zone, Group: test.first.Group},
			events.Node{Name: "y", Zone: test.second.Zone, Group: test.second.Group},
		)
		s.wait(time.Minute)

		if got := lastAlert(s.alerts).Title; got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestNodesThatOnlyTheirPodsShowLostAreOneOutage(t *testing.T) {
	s := newScenario(t)

	// The nodes are deleted while they are ready, as spot instances can be.
	nodes := rack(3)
	for i, node := range nodes {
		node.Ready = true
		s.send(events.NodeDeleted, events.Data{Node: &node})
		s.switchTask("ml", i)
		s.losePod(node, events.StateFailed)
	}

	s.wantStory(
		"0s A opened: Node gpu-00 was lost. 1 task is affected.",
		"5s A cause: 3 nodes in zone a were lost. 3 tasks are affected.",
		"15m0s A expired: 3 nodes in zone a were lost. 3 tasks are affected.",
	)
}

func TestNodesThatAreDeletedAtOnceAreStillCounted(t *testing.T) {
	s := newScenario(t)

	for _, node := range rack(3) {
		s.lose(node)
		s.send(events.NodeDeleted, events.Data{Node: &node})
	}

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"5s A cause: 3 nodes in zone a were lost.",
		"30s A deleted: 3 nodes in zone a were lost.",
	)
}

func TestAStragglerKeepsAnOutageOpenAndHidesNoLaterLoss(t *testing.T) {
	s := newScenarioWithRules(t, pagerRoutes)
	nodes := rack(5)

	s.lose(nodes...)
	s.wait(10 * time.Minute)
	s.bringBack(nodes[:4]...)

	s.wait(time.Hour)
	s.lose(nodes[0])
	s.wait(time.Minute)
	s.bringBack(nodes[0])

	s.wait(3 * time.Hour)
	if reminder := lastAlert(s.delivered["ops"]); reminder.NodesDown != 1 || reminder.Nodes[0] != "gpu-04" {
		t.Errorf("the reminder should name the straggler, but is %+v", reminder)
	}
	s.send(events.NodeDeleted, events.Data{Node: &nodes[4]})

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"5s A cause: 5 nodes in zone a were lost.",
		"10m35s A count: 5 nodes in zone a were lost.",
		"1h10m0s B opened: Node gpu-00 stopped responding.",
		"1h11m30s B recovered: Node gpu-00 stopped responding.",
		"4h0m5s A reminder: 5 nodes in zone a were lost.",
		"4h11m30s A deleted: 5 nodes in zone a were lost.",
	)
}

func TestANodeThatFlapsInAnOutageCausesNoUpdates(t *testing.T) {
	s := newScenario(t)
	nodes := rack(3)

	s.lose(nodes...)
	for range 5 {
		s.wait(time.Minute)
		s.bringBack(nodes[1])
		s.wait(20 * time.Second)
		s.lose(nodes[1])
	}
	s.bringBack(nodes...)

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"5s A cause: 3 nodes in zone a were lost.",
		"7m10s A recovered: 3 nodes in zone a were lost.",
	)
}

func TestASecondOutageOfTheSameNodesIsANewAlert(t *testing.T) {
	s := newScenario(t)
	nodes := rack(2)

	for range 2 {
		s.lose(nodes...)
		s.losePod(nodes[1], events.StateRunning)
		s.wait(time.Minute)
		s.bringBack(nodes...)
		s.wait(time.Minute)
	}

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"5s A cause: 2 nodes in zone a were lost. 1 task is affected.",
		"1m30s A recovered: 2 nodes in zone a were lost. 1 task is affected.",
		"2m0s B opened: Node gpu-00 stopped responding.",
		"2m5s B cause: 2 nodes in zone a were lost. 1 task is affected.",
		"3m30s B recovered: 2 nodes in zone a were lost. 1 task is affected.",
	)
}

func TestAnOutageListsATaskThatAnEarlierAlertOfItsFirstNodeListed(t *testing.T) {
	s := newScenario(t)
	nodes := rack(2)

	s.lose(nodes[0])
	s.losePod(nodes[0], events.StateRunning)
	s.bringBack(nodes[0])
	s.wait(5 * time.Minute)

	s.lose(nodes...)
	s.losePod(nodes[1], events.StateRunning)
	s.wait(time.Minute)

	if got := lastAlert(s.alerts).Title; got != "2 nodes in zone a were lost. 1 task is affected." {
		t.Errorf("got %q", got)
	}
}

func TestLossesThatTrickleInAreNotOneOutage(t *testing.T) {
	wantAlertsByInterval := map[time.Duration]int{2 * time.Minute: 30, 50 * time.Second: 11}
	for interval, want := range wantAlertsByInterval {
		s := newScenario(t)
		for _, node := range rack(int(time.Hour / interval)) {
			s.lose(node)
			s.wait(interval)
		}

		if got := len(s.core.problems); got != want {
			t.Errorf("a loss every %s for an hour gives %d alerts, want %d", interval, got, want)
		}
	}
}

func TestAFirstListGroupsNodesByWhenTheyWereLost(t *testing.T) {
	s := newScenario(t)
	s.initial = true

	nodes := rack(3)
	for i, ago := range []time.Duration{time.Hour, 72 * time.Hour, time.Hour + 20*time.Second} {
		s.send(events.NodeNotReady, events.Data{Node: &nodes[i], Cause: lostAt(nodes[i].Name, start.Add(-ago))})
	}
	s.wait(time.Minute)
	s.bringBack(nodes...)

	s.wantStory(
		"1ms A opened: Node gpu-01 stopped responding.",
		"1ms B opened: 2 nodes in zone a were lost.",
		"1m30s A recovered: Node gpu-01 stopped responding.",
		"1m30s B recovered: 2 nodes in zone a were lost.",
	)
}

func TestEachClusterHasItsOwnOutageAndNamesANodeOnce(t *testing.T) {
	s := newScenario(t)

	for _, node := range rack(2) {
		for _, cluster := range []string{"east", "west"} {
			s.send(events.NodeNotReady, events.Data{Cluster: cluster, Node: &node, Cause: lostAt(node.Name, s.now)})
		}
	}
	s.collect(s.core.Flush()) // This is how a replay ends.
	s.collect(s.core.ExpireAfterGap(s.now))

	s.wantStory(
		"0s A opened: Node gpu-00 on east stopped responding.",
		"0s B opened: Node gpu-00 on west stopped responding.",
		"5s A cause: Cluster east: 2 nodes in zone a were lost.",
		"5s B cause: Cluster west: 2 nodes in zone a were lost.",
		"1h0m0s A expired: Cluster east: 2 nodes in zone a were lost.",
		"1h0m0s B expired: Cluster west: 2 nodes in zone a were lost.",
	)
}

func TestOtherTroubleOfANodeGivesWayToAnOutage(t *testing.T) {
	s := newScenario(t)
	nodes := rack(3)
	s.node = nodes[1].Name
	s.sendForNode(events.NodeUpdated, events.CauseNodePressure)
	s.wait(time.Minute)

	s.lose(nodes...)
	s.wait(time.Minute)

	// All come back without their GPUs, and all but the last find them within two minutes.
	for _, node := range nodes {
		s.node = node.Name
		s.sendForNode(events.NodeReady, events.CauseDeviceLost)
	}
	s.wait(2 * time.Minute)
	s.bringBack(nodes[:2]...)
	s.wait(10 * time.Minute)
	s.bringBack(nodes[2])

	s.wantStory(
		"30s A opened: Node gpu-01 is unwell.",
		"1m0s B opened: Node gpu-00 stopped responding.",
		"1m0s A expired: Node gpu-01 is unwell.",
		"1m5s B cause: 3 nodes in zone a were lost.",
		"2m30s B recovered: 3 nodes in zone a were lost.",
		"7m0s C opened: Node gpu-02 is unwell.",
		"14m30s C recovered: Node gpu-02 is unwell.",
	)
}

func TestTurningTheRuleOffEndsAnOutage(t *testing.T) {
	s := newScenario(t)

	s.lose(rack(3)...)
	s.wait(time.Minute)
	s.reloadRules("rules: [{name: node-lost, disabled: true}]")

	s.wantStory(
		"0s A opened: Node gpu-00 stopped responding.",
		"5s A cause: 3 nodes in zone a were lost.",
		"1m0s A expired: 3 nodes in zone a were lost.",
	)
}

func TestNodeAlertsOfAnOlderReleaseRunTheirCourse(t *testing.T) {
	s := newScenario(t)
	nodes := rack(2)

	// These records are in the release's format, in which each lost node has an alert.
	for _, node := range nodes {
		const problemFormat = `{"v":2,"problem":{"key":"default/node/%[1]s","id":"%[1]s","cluster":"default",` +
			`"name":"%[1]s","node":"%[1]s","sentAt":"2026-01-01T03:00:00Z","revision":1}}`
		const symptomFormat = `{"v":2,"symptom":{"problem":"default/node/%[1]s","object":"default/node/%[1]s",` +
			`"rule":"node-lost","severity":"warning","lasting":true,"since":"2026-01-01T03:00:00Z",` +
			`"settle":30000000000,"cause":{"code":"node_lost","summary":"Node %[1]s stopped responding."}}}`
		opened := events.New(node.Name, events.AlertOpened, start, events.Data{
			Cluster: defaultCluster,
			Alert:   &events.Alert{ID: node.Name, Name: node.Name, Rule: "node-lost", Severity: "warning"},
			Cause:   lostAt(node.Name, start),
		})
		for _, core := range []*Core{s.core, s.standby} {
			err := errors.Join(
				core.Fold(&opened, fmt.Appendf(nil, problemFormat, node.Name)),
				core.Fold(nil, fmt.Appendf(nil, symptomFormat, node.Name)),
			)
			if err != nil {
				t.Fatal(err)
			}
		}
	}

	s.wait(time.Minute)
	for i, node := range nodes {
		s.switchTask("ml", i)
		s.losePod(node, events.StateRunning)
	}
	s.wait(time.Minute)
	s.bringBack(nodes...)

	s.wantStory(
		"1m5s A spread: Node gpu-00 stopped responding. 1 task is affected.",
		"1m5s B spread: Node gpu-01 stopped responding. 1 task is affected.",
		"2m30s A recovered: Node gpu-00 stopped responding. 1 task is affected.",
		"2m30s B recovered: Node gpu-01 stopped responding. 1 task is affected.",
	)
}
