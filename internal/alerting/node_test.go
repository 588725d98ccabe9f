package alerting

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// nodeLostCause is the cause of the current task if node-1 was lost under it at the start.
func (s *scenario) nodeLostCause() *events.Cause {
	return &events.Cause{
		Code:  events.CauseNodeLost,
		Fault: events.FaultInfrastructure,
		Node:  "node-1",
		Pod:   s.task.Name + "-0",
		At:    start,
	}
}

func TestALostNodeIsOneAlertAndEachTeamSeesOnlyItsOwnTasks(t *testing.T) {
	s := newScenarioWithRules(t, teamRoutes)

	// Twenty tasks have a pod on node-1: five in the namespace ml, and the rest in web.
	forEachTask := func(step func()) {
		for number := range 20 {
			namespace := "web"
			if number < 5 {
				namespace = "ml"
			}
			s.switchTask(namespace, number)
			step()
		}
	}

	s.sendForNode(events.NodeNotReady, events.CauseNodeLost)
	forEachTask(func() { s.podBecomes("a", events.StateRunning, s.nodeLostCause()) })

	// The pods are evicted, their peers on a healthy node fail, and so do the tasks.
	s.wait(5 * time.Minute)
	forEachTask(func() {
		s.podBecomes("a", events.StateTerminating, s.nodeLostCause())
		s.node = "node-2"
		s.podBecomes("b", events.StateFailed, s.cause(events.CauseExitCode))
		s.node = "node-1"
		s.taskBecomes(events.StateFailed, s.nodeLostCause())
	})

	// The node is deleted hours later, and only after that are its pods marked as failed.
	s.wait(3 * time.Hour)
	s.sendForNode(events.NodeDeleted, events.CauseNodeLost)
	s.wait(2 * time.Minute)
	forEachTask(func() { s.podBecomes("a", events.StateFailed, s.nodeLostCause()) })

	s.wantAlerts(
		"0s opened warning node_lost 0",
		"30s updated warning node_lost 20",
		"5m0s updated critical node_lost 20",
		"5m30s updated critical node_lost 20",
		"3h5m30s resolved critical node_lost 20 deleted",
	)

	const wantTitle = "Node node-1 is unwell. 20 tasks are affected."
	if last := lastAlert(s.delivered["ops"]); len(last.Tasks) != 20 || last.Title != wantTitle {
		t.Errorf("ops should see all 20 tasks, but got %+v", last)
	}

	s.wantDelivered("ml", "updated", "updated", "updated", "resolved")
	for _, e := range s.delivered["ml"] {
		alert := e.Data.Alert
		if len(alert.Tasks) != 5 || alert.Pods != 5 || !strings.HasSuffix(alert.Title, " 5 tasks are affected.") {
			t.Errorf("ml should see its 5 tasks, but got %+v", alert)
		}
		if body := string(toJSON(t, e)); strings.Contains(body, "web") {
			t.Errorf("ml learned of another team: %s", body)
		}
	}
}

func TestTasksLostWithANodeThatIsNotWatchedAreOneAlert(t *testing.T) {
	s := newScenario(t)

	for number := range 20 {
		s.switchTask("ml", number)
		s.podBecomes("a", events.StateFailed, s.nodeLostCause())
		s.taskBecomes(events.StateFailed, s.nodeLostCause())
	}

	s.wantAlerts(
		"0s opened critical node_lost 1",
		"30s updated critical node_lost 20",
		"15m0s resolved critical node_lost 20 expired",
	)
}

func TestANodeThatFlapsIsOneAlert(t *testing.T) {
	s := newScenario(t)

	for range 5 {
		s.sendForNode(events.NodeNotReady, events.CauseNodeLost)
		s.wait(time.Minute)
		s.sendForNode(events.NodeReady, "")
		s.wait(20 * time.Second)
	}

	s.wantAlerts(
		"0s opened warning node_lost 0",
		"6m50s resolved warning node_lost 0 recovered",
	)
}

func TestPressureAndLostDevicesAlertIfTheyLast(t *testing.T) {
	tests := []struct {
		code           events.CauseCode
		wantResolvedAt string
	}{
		{code: events.CauseNodePressure, wantResolvedAt: "15m0s"},
		{code: events.CauseDeviceLost, wantResolvedAt: "10m30s"},
	}
	for _, test := range tests {
		t.Run(string(test.code), func(t *testing.T) {
			s := newScenario(t)

			s.sendForNode(events.NodeUpdated, test.code)
			s.wait(10 * time.Minute)
			s.sendForNode(events.NodeUpdated, "")

			s.wantAlerts(
				fmt.Sprintf("30s opened warning %s 0", test.code),
				fmt.Sprintf("%s resolved warning %s 0 recovered", test.wantResolvedAt, test.code),
			)
		})
	}
}

func TestANodeThatWasDrainedBeforeItWentAwayOpensNoAlert(t *testing.T) {
	s := newScenario(t)
	cordoned := &events.Node{Name: "a", Cordoned: true}
	scaledDown := &events.Node{Name: "b", Taints: []string{"ToBeDeletedByClusterAutoscaler=1:NoSchedule"}}

	s.send(events.NodeNotReady, events.Data{Node: cordoned, Cause: s.nodeLostCause()})
	s.send(events.NodeNotReady, events.Data{Node: scaledDown, Cause: s.nodeLostCause()})

	s.wantNoAlerts()
}

func TestNodeTroubleInTheFirstListAlertsOnlyIfItGoesOn(t *testing.T) {
	// The user's rule is about single events, so it must ignore the first list altogether.
	s := newScenarioWithRules(t, "rules: [{name: mine, on: node.notready, group: cluster, continue: true}]")
	s.initial = true

	// node-1 was down, and has recovered.
	s.sendForNode(events.NodeNotReady, events.CauseNodeLost)
	s.sendForNode(events.NodeReady, "")

	// node-2 is still down.
	s.node = "node-2"
	s.sendForNode(events.NodeNotReady, events.CauseNodeLost)
	s.wait(time.Minute)
	s.sendForNode(events.NodeReady, "")

	s.wantAlerts(
		"1ms opened warning node_lost 0",
		"1m30s resolved warning node_lost 0 recovered",
	)
}
