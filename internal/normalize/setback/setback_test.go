package setback_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/pkg/events"
)

// second is a time, in seconds since the task's first pods were created.
func second(n int) time.Time { return time.Date(2026, 3, 1, 12, 0, n, 0, time.UTC) }

func rankSlot(rank int) setback.Slot {
	return setback.Slot{Name: fmt.Sprint("/", rank), Exclusive: true}
}

func failure(uid string, code events.CauseCode, began, failed int) rootcause.Failure {
	cause := &events.Cause{Code: code, Pod: uid, At: second(failed)}
	return rootcause.Failure{UID: uid, Cause: cause, BeganAt: second(began)}
}

// gangSetback is that of a gang of four, whose rank 1 ran out of memory at second 100.
func gangSetback() *setback.Setback {
	root := failure("rank-1", events.CauseOOMKilled, 0, 100)
	s := setback.New(root, 4, 0, second(100))
	s.AddFailure(root, rankSlot(1), second(100))
	return s
}

func TestALateVictimIsOfTheSameRunAndFailsSoon(t *testing.T) {
	tests := []struct {
		name          string
		slot          setback.Slot
		began, failed int
		want          bool
	}{
		{"a peer within 30 s", rankSlot(2), 0, 130, true},
		{"a peer after 30 s", rankSlot(2), 0, 131, false},
		{"the root cause's replacement", rankSlot(1), 105, 110, false},
		{"a peer's replacement", rankSlot(2), 105, 110, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			other := failure("other", events.CauseExitCode, test.began, test.failed)
			if got := gangSetback().IsLateVictim(other, test.slot); got != test.want {
				t.Errorf("IsLateVictim = %t, want %t", got, test.want)
			}
		})
	}
}

func TestAReplacementIsANewerPodInTheSameSlot(t *testing.T) {
	tests := []struct {
		name    string
		uid     string
		slot    setback.Slot
		created int
		want    bool
	}{
		{"a newer pod of the same rank", "new", rankSlot(1), 105, true},
		{"a newer pod of another rank", "new", rankSlot(2), 105, false},
		{"the failed pod itself", "rank-1", rankSlot(1), 0, false},
		{"an older pod of the same rank", "old", rankSlot(1), -60, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod := &events.Pod{UID: test.uid, CreatedAt: second(test.created)}
			if got := gangSetback().IsReplacement(pod, test.slot, true); got != test.want {
				t.Errorf("IsReplacement = %t, want %t", got, test.want)
			}
		})
	}
}

func TestATaskIsWholeWithAsManyPodsAsBefore(t *testing.T) {
	tests := []struct {
		name string
		pods setback.Pods
		want bool
	}{
		{"all four run", setback.Pods{Working: 4, LastStart: second(120)}, true},
		{"one is pending", setback.Pods{Working: 3, Pending: 1, LastStart: second(120)}, false},
		{"one has finished since", setback.Pods{Working: 3, Succeeded: 1, LastStart: second(120)}, true},
		{"the owner wants fewer now", setback.Pods{Working: 2, Wanted: new(2), LastStart: second(120)}, true},
		{"none has started since the failure", setback.Pods{Working: 4, LastStart: second(5)}, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := gangSetback()
			s.RunsAgain = true
			if got := s.IsWhole(test.pods); got != test.want {
				t.Errorf("IsWhole = %t, want %t", got, test.want)
			}
		})
	}
}

func TestAnEarlierFailureThatArrivesLaterBecomesTheRootCause(t *testing.T) {
	s := gangSetback()
	s.AddFailure(failure("rank-3", events.CauseNodeLost, 0, 90), rankSlot(3), second(140))

	interruption := s.Interruption()
	if interruption.PodUID != "rank-3" || !interruption.At.Equal(second(90)) {
		t.Errorf("the interruption is %s's at %s, want rank-3's at second 90", interruption.PodUID, interruption.At)
	}
}

func TestASetbackDoesNotGrowWithItsVictims(t *testing.T) {
	s := gangSetback()
	for rank := 2; rank < 1000; rank++ {
		s.AddFailure(failure(fmt.Sprint("rank-", rank), events.CauseExitCode, 0, 101), rankSlot(rank), second(101))
	}
	if len(s.Members) > 4 || s.Root.UID != "rank-1" {
		t.Errorf("it has %d members and the root cause %s, want at most 4 and rank-1", len(s.Members), s.Root.UID)
	}
}
