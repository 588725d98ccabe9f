package alerting

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// chance plays seeded nonsense, and restarts from a snapshot wherever it is asked to.
func chance(t *testing.T, seed uint64, restarts bool) *story {
	s, rng := storyWith(t, teams), rand.New(rand.NewPCG(seed, 0))
	pick := func(n int) int { return rng.IntN(n) }
	codes := []events.CauseCode{events.CauseExitCode, events.CauseNodeLost, events.CauseUnschedulable, events.CauseImagePull, events.CausePreempted, events.CauseCreateFailed}
	states := []events.State{events.StateRunning, events.StateFailed, events.StateSucceeded, events.StateStopped, events.StateSuspended, events.StateStuck, events.StateUnschedulable, events.StateTerminating}
	for range 120 {
		n := pick(4)
		s.about([]string{"ml", "web"}[n%2], n)
		s.node, s.task.Attempt = fmt.Sprint("node-", pick(2)), 1+pick(8)/7
		cause := choose(pick(4) == 0, nil, &events.Cause{Code: codes[pick(len(codes))], Node: s.node, At: s.now, Retrying: pick(2) == 0})
		switch pick(14) {
		case 0, 1:
			s.taskIs(states[pick(5)], cause)
		case 2:
			s.nodeIs(events.NodeNotReady, []events.CauseCode{events.CauseNodeLost, events.CauseNodePressure}[pick(2)])
		case 3:
			s.nodeIs([]events.Type{events.NodeReady, events.NodeDeleted}[pick(2)], "")
		case 4:
			s.warn("0", []string{"TriggeredScaleUp", "FailedSync"}[pick(2)], "")
		case 5:
			s.take(s.live.Silence(Silence{ID: "s", Match: []string{"true", `namespace == "ml"`}[pick(2)], Until: s.now.Add(time.Duration(pick(3)) * time.Minute)}, s.now))
		case 6:
			s.take(s.live.SetRules(parse(t, []string{teams, teamSinks, "rules: [{name: stuck, disabled: true}, {name: node-lost, disabled: true}]"}[pick(3)]), s.now))
		default:
			s.pod(fmt.Sprint(pick(3)), states[pick(len(states))], cause)
		}
		if restart := pick(5) == 0; restart && restarts {
			s.live = s.restarted()
		}
		s.wait([]time.Duration{time.Millisecond, time.Second, 20 * time.Second, 5 * time.Minute, time.Hour}[pick(5)*pick(5)/4])
	}
	s.take(s.live.ExpireAfterGap(s.now))
	s.wait(72 * time.Hour)
	return s
}

func TestWhateverHappensEachAlertOpensOnceAndEndsAndRestartsChangeNothing(t *testing.T) {
	for seed := range uint64(40) {
		s := chance(t, seed, false)
		revisions, ended := map[string]uint64{}, map[string]bool{}
		for _, e := range s.alerts {
			id := e.Data.Alert.ID
			if ended[id] || e.Data.Revision != revisions[id]+1 || (e.Type == events.AlertOpened) != (e.Data.Revision == 1) {
				t.Fatalf("seed %d: %s has revision %d after %d", seed, e.Type, e.Data.Revision, revisions[id])
			}
			revisions[id], ended[id] = e.Data.Revision, e.Type == events.AlertResolved
		}
		for id := range revisions {
			if !ended[id] {
				t.Errorf("seed %d: %s never ends", seed, id)
			}
		}
		if left := len(s.live.problems) + len(s.live.symptoms) + len(s.live.byObject); left > 0 || !s.live.Due().IsZero() {
			t.Errorf("seed %d: state is left: %v", seed, s.live.problems)
		}
		want, _ := json.Marshal(s.alerts)
		if got, _ := json.Marshal(chance(t, seed, true).alerts); string(got) != string(want) {
			t.Errorf("seed %d: restarts change what is said", seed)
		}
	}
}
