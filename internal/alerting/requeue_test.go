package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const requeuingLimit = "DeactivatedDueToRequeuingLimitExceeded"

// podIsStuckUntilEvicted plays one admission, which the queue ends after a minute for a reason.
func (s *scenario) podIsStuckUntilEvicted(pod, reason string) {
	s.taskBecomes(events.StateSuspended, nil)
	s.taskBecomes(events.StatePending, nil)
	s.podBecomes(pod, events.StateStuck, s.cause(events.CauseImagePull))
	s.wait(time.Minute)
	s.podBecomes(pod, events.StateStopped, nil)
	s.taskBecomes(events.StateSuspended, &events.Cause{Code: events.CauseImagePull, Reason: reason, At: s.now})
}

func TestAStuckAlertStaysOpenBetweenRequeues(t *testing.T) {
	tests := []struct {
		name string
		then func(*scenario)
		want string
	}{
		{
			name: "until the pods start",
			then: func(s *scenario) { s.taskBecomes(events.StateRunning, nil) },
			want: "22m0s resolved warning image_pull 1 recovered",
		},
		{
			name: "until a person suspends the task",
			then: func(s *scenario) { s.taskBecomes(events.StateSuspended, nil) },
			want: "22m30s resolved warning image_pull 1 recovered",
		},
		{
			name: "for a day with no word",
			then: func(*scenario) {},
			want: "24h12m0s resolved warning image_pull 1 expired",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newScenario(t)
			s.core.cfg.RemindEvery = 0
			for _, pod := range []string{"a", "b"} {
				s.podIsStuckUntilEvicted(pod, podsReadyTimeout)
				s.wait(10 * time.Minute)
			}
			test.then(s)
			s.wantAlerts("30s opened warning image_pull 1", test.want)
		})
	}
}

func TestAQueueThatGivesUpIsCriticalUntilTheTaskIsBackOrGone(t *testing.T) {
	resolutionByState := map[events.State]string{events.StatePending: "recovered", events.StateStopped: "deleted"}
	for state, resolution := range resolutionByState {
		s := newScenario(t)

		s.podIsStuckUntilEvicted("a", podsReadyTimeout)
		s.podIsStuckUntilEvicted("b", requeuingLimit)
		s.wait(3 * time.Hour)
		s.taskBecomes(state, nil)

		s.wantAlerts(
			"30s opened warning image_pull 1",
			"2m0s updated critical image_pull 0",
			"3h2m0s resolved critical image_pull 0 "+resolution,
		)
	}
}

func TestADeactivationInTheFirstListOpensNoAlert(t *testing.T) {
	s := newScenario(t)
	s.initial = true

	s.taskBecomes(events.StateSuspended, &events.Cause{Code: events.CauseEvicted, Reason: requeuingLimit})

	s.wantNoAlerts()
}
