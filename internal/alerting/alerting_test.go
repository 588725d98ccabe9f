package alerting

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

var start = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// story feeds a core, and after every step checks a second one that is folded from its records.
type story struct {
	t              *testing.T
	live, refolded *Core
	now            time.Time
	task           events.Task
	said           []string
	initial        bool
}

func newStory(t *testing.T) *story {
	return &story{t: t, live: New(Defaults), refolded: New(Defaults), now: start,
		task: events.Task{TaskRef: events.TaskRef{ID: "t", Kind: "Job", Name: "llm", Attempt: 1}, State: events.StateRunning}}
}

func (s *story) take(records []record.Record) {
	for _, r := range records {
		memo, _ := json.Marshal(r.Memo)
		if err := s.refolded.Fold(r.Event, memo); err != nil {
			s.t.Fatal(err)
		}
		if e := r.Event; e != nil {
			a := e.Data.Alert
			s.said = append(s.said, strings.TrimSpace(fmt.Sprintln(e.Time.Sub(start), e.Type.Verb(), a.Severity, e.Data.Cause.Code, a.Pods, a.Resolution)))
		}
	}
	if !reflect.DeepEqual(s.live.problems, s.refolded.problems) || !reflect.DeepEqual(s.live.symptoms, s.refolded.symptoms) || s.live.Due() != s.refolded.Due() {
		s.t.Fatalf("the refolded state differs after %v", s.said)
	}
}

func (s *story) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.take(s.live.Tick(s.now))
}

func (s *story) send(t events.Type, pod *events.Pod, cause *events.Cause) {
	e := events.New(fmt.Sprint(s.now, t, pod), t, s.now, events.Data{Cluster: "default", Namespace: "ml", Task: new(s.task), Pod: pod, Cause: cause, Initial: s.initial})
	s.take(s.live.Handle(&e, s.now))
}

func (s *story) pod(name string, state events.State, cause *events.Cause) {
	s.send(events.TypeOf(events.KindPod, string(state)), &events.Pod{UID: name, Name: name, State: state}, cause)
}

func (s *story) taskIs(state events.State, cause *events.Cause) {
	s.task.State = state
	s.send(events.TypeOf(events.KindTask, string(state)), nil, cause)
}

func (s *story) cause(code events.CauseCode) *events.Cause {
	return &events.Cause{Code: code, Summary: "Why.", At: s.now}
}

// want lets every timer run out, and compares all that was said.
func (s *story) want(lines ...string) {
	s.t.Helper()
	s.wait(48 * time.Hour)
	if got, want := strings.Join(s.said, "\n"), strings.Join(lines, "\n"); got != want {
		s.t.Errorf("said:\n%s\nwant:\n%s", got, want)
	}
	if ended := len(lines) == 0 || strings.Contains(lines[len(lines)-1], "resolved"); ended && len(s.live.problems)+len(s.live.symptoms) > 0 {
		s.t.Errorf("state is left: %v %v", s.live.problems, s.live.symptoms)
	}
}

func TestSixtyFourRanksAreOneAlertWithTheFirstCause(t *testing.T) {
	s := newStory(t)
	oom := s.cause(events.CauseOOMKilled)
	s.pod("17", events.StateFailed, oom)
	for rank := range 63 {
		s.wait(100 * time.Millisecond)
		s.pod(fmt.Sprint("r", rank), events.StateFailed, s.cause(events.CauseExitCode))
	}
	s.taskIs(events.StateFailed, oom)
	s.send(events.TaskDeleted, nil, oom)
	s.want("0s opened critical oom_killed 1", "30s updated critical oom_killed 64", "1h0m6.3s resolved critical oom_killed 64 expired")
}

func TestUnschedulableAlertsOnlyPastTheGrace(t *testing.T) {
	for waited, want := range map[time.Duration][]string{
		119 * time.Second: nil,
		5 * time.Minute:   {"2m0s opened warning unschedulable 1", "5m0s resolved warning unschedulable 1 recovered"},
	} {
		s := newStory(t)
		s.pod("a", events.StateUnschedulable, s.cause(events.CauseUnschedulable))
		s.wait(time.Minute)
		s.pod("a", events.StateUnschedulable, &events.Cause{Code: events.CauseUnschedulable, Summary: "Other counts."})
		s.now = start.Add(waited) // No tick: the reader was behind.
		s.pod("a", events.StateScheduled, nil)
		s.want(want...)
	}
}

func TestARetriedFailureIsInfoAndRecovers(t *testing.T) {
	s := newStory(t)
	cause := s.cause(events.CausePreempted)
	cause.Retrying = true
	s.pod("a", events.StateFailed, cause)
	s.taskIs(events.StateRunning, cause)
	s.wait(time.Hour)
	s.taskIs(events.StateRunning, nil)
	s.want("0s opened info preempted 1", "1h5m0s resolved info preempted 1 recovered")
}

func TestACrashLoopAndTheJobFailureThatEndsItAreOneAlert(t *testing.T) {
	s := newStory(t)
	crash := s.cause(events.CauseExitCode)
	s.send(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning}, crash)
	s.wait(time.Minute)
	s.send(events.PodRestarted, &events.Pod{UID: "a", State: events.StateRunning, CrashLoop: true}, crash)
	s.wait(time.Minute)
	s.pod("a", events.StateStopped, nil)
	s.wait(time.Second)
	s.taskIs(events.StateFailed, crash)
	s.want("1m0s opened warning exit_code 1", "2m1s updated critical exit_code 1", "1h2m1s resolved critical exit_code 1 expired")
}

func TestDeletingAStuckTaskResolvesItsAlert(t *testing.T) {
	s := newStory(t)
	s.pod("a", events.StateStuck, s.cause(events.CauseImagePull))
	s.wait(time.Minute)
	s.taskIs(events.StateStopped, nil)
	s.pod("a", events.StateStuck, s.cause(events.CauseImagePull)) // late
	s.want("30s opened warning image_pull 1", "1m0s resolved warning image_pull 1 deleted")
}

func TestWhatAFirstListFindsPagesOnlyIfItGoesOn(t *testing.T) {
	s := newStory(t)
	s.initial = true
	s.pod("a", events.StateFailed, s.cause(events.CauseOOMKilled))
	s.taskIs(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.initial = false
	s.send(events.TaskDeleted, nil, s.cause(events.CauseOOMKilled))

	s.initial, s.task.ID, s.task.State = true, "other", events.StatePending
	s.pod("b", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(5 * time.Hour)
	s.pod("b", events.StateRunning, nil)
	s.want("30s opened warning volume 1", "4h0m30s updated warning volume 1", "5h0m0s resolved warning volume 1 recovered")
}

func TestADrainOfAReplicatedServiceSaysNothing(t *testing.T) {
	s := newStory(t)
	s.task.LongRunning = true
	drained := &events.Cause{Code: events.CauseEvicted, Reason: "EvictionByEvictionAPI"}
	s.pod("a", events.StateTerminating, drained)
	s.wait(time.Minute)
	s.pod("a", events.StateFailed, drained)
	s.want()
}

func TestANewAttemptIsANewProblem(t *testing.T) {
	s := newStory(t)
	s.taskIs(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(time.Minute)
	s.task.Attempt = 2
	s.taskIs(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.want("0s opened critical exit_code 0", "1m0s resolved critical exit_code 0 expired",
		"1m0s opened critical oom_killed 0", "1h1m0s resolved critical oom_killed 0 expired")
}
