package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

// nodeLife builds the events of the node gpu-0, as the watcher would publish them. Its times are in seconds.
type nodeLife struct {
	node  events.Node
	cause *events.Cause
	past  explain.NodePast
}

func (l *nodeLife) publish(eventType events.Type, second int) *nodeLife {
	data := events.Data{ObservedAt: at(second), Node: new(l.node), Cause: l.cause}
	l.past.Events = append(l.past.Events, api.Event{Event: events.New("id", eventType, at(second), data)})
	l.past.Latest = &explain.NodeVersion{At: at(second), Node: data.Node, Cause: l.cause}
	return l
}

// joins adds a new machine, which is not ready for its first five seconds.
func (l *nodeLife) joins(second int) *nodeLife {
	l.node = events.Node{UID: fmt.Sprint(second), Name: "gpu-0", CreatedAt: at(second)}
	l.cause = &events.Cause{Code: events.CauseNodeLost, At: at(second)}
	return l.publish(events.NodeAdded, second).publish(events.NodeNotReady, second).recovers(second + 5)
}

// isLost and recovers first publish a change of taints, which is dated after the change of readiness.
func (l *nodeLife) isLost(second int) *nodeLife {
	l.publish(events.NodeUpdated, second+1)
	l.node.Ready, l.cause = false, &events.Cause{Code: events.CauseNodeLost, At: at(second)}
	return l.publish(events.NodeNotReady, second)
}

func (l *nodeLife) recovers(second int) *nodeLife {
	l.publish(events.NodeUpdated, second+1)
	l.node.Ready, l.cause = true, nil
	return l.publish(events.NodeReady, second)
}

func (l *nodeLife) isCordoned(second int) *nodeLife {
	l.node.Cordoned = true
	return l.publish(events.NodeCordoned, second)
}

func (l *nodeLife) isUncordoned(second int) *nodeLife {
	l.node.Cordoned = false
	return l.publish(events.NodeUncordoned, second)
}

func (l *nodeLife) isDeleted(second int) *nodeLife {
	l.node.DeletedAt = at(second)
	return l.publish(events.NodeDeleted, second)
}

// reports replaces the node's problems with some that begin then.
func (l *nodeLife) reports(second int, problems ...string) *nodeLife {
	l.node.Problems, l.cause = nil, nil
	for _, problem := range problems {
		l.node.Problems = append(l.node.Problems, events.Condition{Type: problem, Since: at(second)})
		l.cause = &events.Cause{Code: events.CauseNodePressure, At: at(second)}
	}
	return l.publish(events.NodeUpdated, second)
}

func (l *nodeLife) hasIncident(second int) *nodeLife {
	l.past.RecentIncidents = append(l.past.RecentIncidents, api.NodeIncident{Kind: api.IncidentFault, At: at(second)})
	return l
}

func (l *nodeLife) historySince(second int) api.NodeHistory {
	history := api.NodeHistory{Since: at(second), Until: at(1000)}
	explain.Node(&history, l.past)
	return history
}

func newNode() *nodeLife { return new(nodeLife).joins(0) }

func secondOf(t time.Time) int { return int(t.Sub(at(0)).Seconds()) }

// describePeriods returns a text like "ready 5-100, deleted 100-; DiskPressure 10-20".
func describePeriods(history api.NodeHistory) string {
	describe := func(name string, period api.Period) string {
		if period.Until.IsZero() {
			return fmt.Sprintf("%s %d-", name, secondOf(period.From))
		}
		return fmt.Sprintf("%s %d-%d", name, secondOf(period.From), secondOf(period.Until))
	}
	var states, conditions []string
	for _, state := range history.States {
		states = append(states, describe(state.State, state.Period))
	}
	for _, condition := range history.Conditions {
		conditions = append(conditions, describe(condition.Type, condition.Period))
	}
	return strings.TrimSuffix(strings.Join(states, ", ")+"; "+strings.Join(conditions, ", "), "; ")
}

func TestANodesPeriodsFollowFromItsEvents(t *testing.T) {
	// A watcher that has lost its state adds the node again, dated at its creation.
	foundAgain := newNode().isCordoned(100).isUncordoned(200).isCordoned(300)
	foundAgain.publish(events.NodeAdded, 0)
	foundAgain.past.Events[len(foundAgain.past.Events)-1].Data.ObservedAt = at(400)
	foundAgain.publish(events.NodeReady, 5)

	// A snapshot has brought the record up to date, with no event.
	fromSnapshot := newNode()
	fromSnapshot.past.Latest = &explain.NodeVersion{At: at(100), Node: &events.Node{UID: "0", DeletedAt: at(100)}}

	twoProblems := newNode().reports(100, "A").reports(200, "A", "B").reports(300, "B")
	oldProblem := newNode().reports(10, "B").reports(20).reports(100, "A").isDeleted(200)

	for want, life := range map[string]*nodeLife{
		"ready 5-100, notready 100-200, ready 200-":                   newNode().isLost(100).recovers(200),
		"ready 5-100, deleted 100-200, notready 200-205, ready 205-":  newNode().isDeleted(100).joins(200),
		"ready 5-100, deleted 100-100, notready 100-104, ready 104-":  newNode().isDeleted(100).joins(99),
		"ready 5-100, cordoned 100-200, ready 200-300, cordoned 300-": foundAgain,
		"ready 5-100, deleted 100-":                                   fromSnapshot,
		"ready 5-; A 100-300, B 200-":                                 twoProblems,
		"ready 5-200, deleted 200-; A 100-200":                        oldProblem,
	} {
		if got := describePeriods(life.historySince(50)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestARepairIsAReturnToServiceAfterTrouble(t *testing.T) {
	repaired := func() *nodeLife { return newNode().hasIncident(50).isCordoned(100).isUncordoned(200) }
	failsAlikeAgain := repaired()
	failsAlikeAgain.past.RecentIncidents[0].Kind = api.IncidentFirstToFail
	failsAlikeAgain.past.RecentIncidents[0].EndedAt = at(300)
	longAgo := repaired()
	longAgo.past.RecentSince = at(250)

	for _, test := range []struct {
		life *nodeLife
		// want has the status, the repair, and words of the summary.
		want [3]string
	}{
		{newNode(), [3]string{"well", "", "no incident in the last 30 days"}},
		{repaired(), [3]string{"well", "uncordoned 200", "well since its last repair"}},
		{repaired().hasIncident(300), [3]string{"unwell", "uncordoned 200", "1 incident since its last repair"}},
		{failsAlikeAgain, [3]string{"unwell", "uncordoned 200", "1 incident since"}},
		{repaired().reports(300, "A"), [3]string{"unwell", "uncordoned 200", "in trouble now"}},
		{longAgo, [3]string{"well", "uncordoned 200", "no incident in the last 30 days"}},
		{newNode().isLost(50).isDeleted(100).joins(200), [3]string{"well", "returned 205", "well since"}},
		{newNode().isLost(50).isCordoned(60).isUncordoned(70).recovers(80), [3]string{"well", "uncordoned 80", "well"}},
		// It is no repair to recover by itself, to stay cordoned, or to be rebooted for an upgrade.
		{newNode().isLost(50).hasIncident(50).recovers(100), [3]string{"unwell", "", "no repair has been seen"}},
		{newNode().hasIncident(50).isCordoned(100), [3]string{"unwell", "", "no repair has been seen"}},
		{
			repaired().isCordoned(300).isLost(310).recovers(320).isUncordoned(330),
			[3]string{"well", "uncordoned 200", "well since"},
		},
		{new(nodeLife), [3]string{"unknown", "", "not on record"}},
	} {
		health := test.life.historySince(900).Health
		repair := ""
		if health.Repair != nil {
			repair = fmt.Sprint(health.Repair.How, " ", secondOf(health.Repair.At))
		}
		if health.Status != test.want[0] || repair != test.want[1] || !strings.Contains(health.Summary, test.want[2]) {
			t.Errorf("got %s, %q, %q; want %q", health.Status, repair, health.Summary, test.want)
		}
	}
}

func TestANodeThatHadRecoveredBeforeAPodCameIsNoTrouble(t *testing.T) {
	s := newScene(events.StateFailed)
	for _, event := range new(nodeLife).joins(-100).isLost(-50).recovers(0).past.Events {
		s.archive.Add(&event.Event)
	}
	s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(100), exitCode: 1})

	if explanation, _ := s.explainWithCause(t, nil); len(explanation.Nodes) != 0 {
		t.Errorf("the nodes are %+v", explanation.Nodes)
	}
}
