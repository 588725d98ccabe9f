package alerting

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// TestRandomEventsKeepTheInvariants feeds the core events in orders that make no
// sense, and checks what must hold whatever happens.
func TestRandomEventsKeepTheInvariants(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := playRandomScenario(t, seed, func(*scenario) {})
			checkEachAlertOpensOnceAndResolves(t, s.alerts)
			checkNoStateIsLeft(t, s.core)

			restarted := playRandomScenario(t, seed, (*scenario).restart)
			if !bytes.Equal(toJSON(t, restarted.alerts), toJSON(t, s.alerts)) {
				t.Error("restarts change the alerts")
			}
		})
	}
}

func checkEachAlertOpensOnceAndResolves(t *testing.T, alerts []*events.Event) {
	t.Helper()
	lastRevision := map[string]uint64{}
	resolved := map[string]bool{}

	for _, e := range alerts {
		id, revision := e.Data.Alert.ID, e.Data.Revision
		if resolved[id] {
			t.Fatalf("alert %s has %s after its resolution", id, e.Type)
		}
		if revision != lastRevision[id]+1 {
			t.Fatalf("alert %s has revision %d after %d", id, revision, lastRevision[id])
		}
		opens := e.Type == events.AlertOpened
		if opens != (revision == 1) {
			t.Fatalf("alert %s has %s as revision %d", id, e.Type, revision)
		}
		lastRevision[id] = revision
		resolved[id] = e.Type == events.AlertResolved
	}

	for id := range lastRevision {
		if !resolved[id] {
			t.Errorf("alert %s never resolves", id)
		}
	}
}

func checkNoStateIsLeft(t *testing.T, core *Core) {
	t.Helper()
	if len(core.problems)+len(core.symptomsByProblem)+len(core.symptomsByObject)+len(core.tallies) > 0 {
		t.Errorf("state is left: %v %v", core.problems, core.symptomsByProblem)
	}
	if len(core.losses)+len(core.lostNodes)+len(core.departedNodes) > 0 {
		t.Errorf("nodes are left: %v %v", core.lostNodes, core.departedNodes)
	}
	if due := core.Due(); !due.IsZero() {
		t.Errorf("a timer is left, for %v", due)
	}
}

// What random steps choose from.
var (
	randomCauses = []events.CauseCode{
		events.CauseExitCode,
		events.CauseNodeLost,
		events.CauseUnschedulable,
		events.CauseImagePull,
		events.CausePreempted,
		events.CauseCreateFailed,
	}
	randomTaskStates = []events.State{
		events.StateRunning,
		events.StateFailed,
		events.StateSucceeded,
		events.StateStopped,
		events.StateSuspended,
	}
	randomPodStates = slices.Concat(randomTaskStates, []events.State{
		events.StateStuck,
		events.StateUnschedulable,
		events.StateTerminating,
	})
	randomRulesFiles = []string{
		teamRoutes,
		sinksOnly,
		"rules: [{name: stuck, disabled: true}, {name: node-lost, disabled: true}]",
	}
	randomWaits = []time.Duration{time.Millisecond, time.Second, 20 * time.Second, 5 * time.Minute, time.Hour}
)

// playRandomScenario plays the steps that a seed gives, and then lets everything
// expire. It calls interrupt after one step in five.
func playRandomScenario(t *testing.T, seed uint64, interrupt func(*scenario)) *scenario {
	s := newScenarioWithRules(t, teamRoutes)
	random := rand.New(rand.NewPCG(seed, 0))

	for range 120 {
		switchToRandomTask(s, random)
		playRandomStep(s, random)
		if random.IntN(5) == 0 {
			interrupt(s)
		}

		// Multiplying two draws favours the short waits at the start of the list.
		count := len(randomWaits)
		s.wait(randomWaits[random.IntN(count)*random.IntN(count)/(count-1)])
	}

	s.collect(s.core.ExpireAfterGap(s.now))
	s.wait(72 * time.Hour)
	return s
}

// switchToRandomTask picks one of four tasks in two namespaces, and one of four nodes.
func switchToRandomTask(s *scenario, random *rand.Rand) {
	namespaces := []string{"ml", "web"}
	number := random.IntN(4)
	s.switchTask(namespaces[number%len(namespaces)], number)

	s.node = oneOf(random, "node-0", "node-1", "node-2", "node-3")
	if random.IntN(8) == 7 {
		s.task.Attempt = 2
	}
}

// playRandomStep does one thing. Nearly half of the time that is an event of a pod.
func playRandomStep(s *scenario, random *rand.Rand) {
	hasCause := random.IntN(4) != 0
	cause := &events.Cause{
		Code:     oneOf(random, randomCauses...),
		Node:     s.node,
		At:       s.now,
		Retrying: oneOf(random, true, false),
	}
	if !hasCause {
		cause = nil
	}

	switch random.IntN(18) {
	case 0, 1:
		s.taskBecomes(oneOf(random, randomTaskStates...), cause)
	case 2:
		s.sendForNode(events.NodeNotReady, oneOf(random, events.CauseNodeLost, events.CauseNodePressure))
	case 3:
		s.sendForNode(oneOf(random, events.NodeReady, events.NodeDeleted), "")
	case 4:
		if oneOf(random, true, false) {
			s.scaleUpFor("0")
		} else {
			s.kubeletWarns("0", "FailedSync", "")
		}
	case 5:
		// A duration of zero ends the silence.
		s.silence(oneOf(random, "true", `namespace == "ml"`), oneOf(random, 0, time.Minute, 2*time.Minute))
	case 6:
		s.reloadRules(oneOf(random, randomRulesFiles...))
	case 7, 8:
		s.task.InterruptionCount = random.IntN(10)
		s.interrupt(oneOf(random, randomCauses...))
	case 9:
		reason := oneOf(random, podsReadyTimeout, requeuingLimit)
		s.taskBecomes(events.StateSuspended, &events.Cause{Code: events.CauseImagePull, Reason: reason, At: s.now})
	default:
		s.podBecomes(oneOf(random, "0", "1", "2"), oneOf(random, randomPodStates...), cause)
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
