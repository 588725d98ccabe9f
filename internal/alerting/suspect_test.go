package alerting

import (
	"slices"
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
