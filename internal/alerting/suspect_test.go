package alerting

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestANodeIsSuspectOnlyIfTasksFailThereAndNotElsewhere(t *testing.T) {
	// Tasks are given by number. Those on node b fail first, and then those on node a.
	tests := []struct {
		name        string
		failOnB     []int
		failOnA     []int
		wantSuspect bool
	}{
		{name: "three tasks", failOnB: []int{4}, failOnA: []int{1, 2, 3}, wantSuspect: true},
		{name: "one task three times", failOnB: []int{4}, failOnA: []int{1, 1, 1}},
		{name: "a task that fails anywhere", failOnB: []int{1}, failOnA: []int{1, 2, 3}},
		{name: "failures everywhere", failOnB: []int{4, 5}, failOnA: []int{1, 2, 3}},
		{name: "the only node of its cluster", failOnA: []int{1, 2, 3}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newScenario(t)
			failOn := func(node string, tasks []int) {
				s.node = node
				for _, number := range tasks {
					s.switchTask("ml", number)
					uniqueName := s.now.String()
					s.podBecomes(uniqueName, events.StateFailed, s.cause(events.CauseExitCode))
					s.wait(2 * time.Minute)
				}
			}

			failOn("b", test.failOnB)
			failOn("a", test.failOnA)
			s.wait(48 * time.Hour)

			isSuspectAlert := func(e *events.Event) bool { return e.Data.Alert.Rule == "suspect-node" }
			if got := slices.ContainsFunc(s.alerts, isSuspectAlert); got != test.wantSuspect {
				t.Errorf("suspect is %v, want %v", got, test.wantSuspect)
			}
		})
	}
}

// newSuspectScenario has a second node, since the only node of a cluster is never suspect.
func newSuspectScenario(t *testing.T, rulesFile string) *scenario {
	s := newScenarioWithRules(t, rulesFile)
	s.send(events.NodeReady, events.Data{Node: &events.Node{Name: "other"}})
	return s
}

// failTasks has some numbered tasks fail on the current node with a plain exit. Each is passed
// to edit first, if that is not nil.
func (s *scenario) failTasks(first, count int, edit func(*events.Cause)) {
	for number := first; number < first+count; number++ {
		s.switchTask("ml", number)
		cause := s.cause(events.CauseExitCode)
		if edit != nil {
			edit(cause)
		}
		s.podBecomes("a", events.StateFailed, cause)
		s.wait(2 * time.Minute)
	}
}

// wantSuspectMessages compares what people have heard of suspect nodes, as in "resolved deleted".
func (s *scenario) wantSuspectMessages(want ...string) {
	s.t.Helper()
	var got []string
	for _, e := range s.alerts {
		if alert := e.Data.Alert; alert.Rule == "suspect-node" && !isMinor(alert.Change) {
			got = append(got, strings.TrimSpace(e.Type.Verb()+" "+string(alert.Resolution)))
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("people heard %q, want %q", got, want)
	}
}

func TestASuspectNodePagesOnce(t *testing.T) {
	const day = 24 * time.Hour
	s := newSuspectScenario(t, "")

	// The node fails five tasks every third day, and the notifier is restarted in between.
	for burst := range 4 {
		s.failTasks(5*burst, 5, nil)
		s.wait(3 * day)
		s.restart()
	}
	s.wantSuspectMessages("opened")

	s.wait(5 * day)
	s.wantSuspectMessages("opened", "resolved expired")
}

func TestASuspectNodeStartsAfreshAfterItsRepair(t *testing.T) {
	for eventType, want := range map[events.Type]string{
		events.NodeUncordoned: "resolved recovered",
		events.NodeDeleted:    "resolved deleted",
	} {
		s := newSuspectScenario(t, "")
		s.failTasks(0, 3, nil)
		s.sendForNode(eventType, "")
		s.failTasks(3, 2, nil)
		s.wantSuspectMessages("opened", want)

		s.failTasks(5, 1, nil)
		s.wantSuspectMessages("opened", want, "opened")
	}
}

func TestFailuresThatOneBugExplainsMakeNoSuspect(t *testing.T) {
	t.Run("always rank 0", func(t *testing.T) {
		s := newSuspectScenario(t, "")
		s.failTasks(0, 5, func(cause *events.Cause) { cause.Rank = new(0) })
		s.wantSuspectMessages()
	})
	t.Run("one user's sweep", func(t *testing.T) {
		s := newSuspectScenario(t, "")
		s.failTasks(0, 5, func(*events.Cause) { s.task.User = "ann" })
		s.wantSuspectMessages()
	})
	t.Run("but not if they name the hardware", func(t *testing.T) {
		s := newSuspectScenario(t, "")
		s.failTasks(0, 3, func(cause *events.Cause) {
			s.task.User = "ann"
			cause.Signature, cause.Fault = "gpu_ecc", events.FaultInfrastructure
		})
		s.wantSuspectMessages("opened")
	})
}

func TestACorrectedCauseCountsAgainstTheRightNode(t *testing.T) {
	updatePod := func(s *scenario, signature string, fault events.Fault) {
		cause := s.cause(events.CauseExitCode)
		cause.Signature, cause.Fault = signature, fault
		pod := &events.Pod{UID: s.task.ID + "a", Name: "a", State: events.StateFailed, Node: s.node}
		s.sendForTask(events.PodUpdated, pod, cause)
	}
	tests := []struct {
		name          string
		firstAsVictim bool
		correct       func(*scenario)
		want          []string
	}{
		{
			name:    "the log shows a user's bug",
			correct: func(s *scenario) { updatePod(s, "python_exception", events.FaultUser) },
		},
		{
			name: "the root cause is on another node",
			correct: func(s *scenario) {
				root := s.cause(events.CauseExitCode)
				root.Pod, root.Node = "b", "other"
				s.taskBecomes(events.StateFailed, root)
			},
		},
		{
			name:          "the log of a presumed victim shows an ECC error",
			firstAsVictim: true,
			correct:       func(s *scenario) { updatePod(s, "gpu_ecc", events.FaultInfrastructure) },
			want:          []string{"opened"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newSuspectScenario(t, "")
			for number := range 3 {
				s.switchTask("ml", number)
				cause := s.cause(events.CauseExitCode)
				cause.Victim = test.firstAsVictim
				s.podBecomes("a", events.StateFailed, cause)
				test.correct(s)
				s.wait(2 * time.Minute)
			}
			s.wantSuspectMessages(test.want...)
		})
	}
}

func TestARulesFileCanStillChangeWhatMakesASuspect(t *testing.T) {
	s := newSuspectScenario(t, `rules: [{name: suspect-node, standsOut: 2, match: 'cause.code == "oom_killed"'}]`)
	s.failTasks(0, 3, nil)
	s.wantSuspectMessages()

	s.failTasks(3, 2, func(cause *events.Cause) { cause.Code = events.CauseOOMKilled })
	s.wantSuspectMessages("opened")
}
