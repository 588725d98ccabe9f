package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

const oldLine = "a line of the old failure"

// newRecoveredScene has rank 0 fail at second 100 on a node in trouble. The task resumes at second 130.
func newRecoveredScene(state events.State) *scene {
	s := newScene(state)
	s.nodeHasTrouble("gpu-0", at(95), "It is short of disk.")
	s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(100), exitCode: 7, terminationMessage: oldLine})
	s.captureLog(at(100), events.Log{PodUID: "uid-llm-0", Container: "trainer", Run: 1, Lines: []string{oldLine}})
	s.interrupt(events.CauseNodePressure, at(130))
	return s
}

func TestAFailureThatTheTaskRecoveredFromExplainsNothing(t *testing.T) {
	for _, state := range []events.State{
		events.StateRunning, events.StateSuspended, events.StateSucceeded, events.StateStopped, events.StateFailed,
	} {
		s := newRecoveredScene(state)
		s.endPod(podEnd{rank: 0, uidSuffix: "-b", createdAt: at(120), state: events.StateStopped, at: at(500)})

		explanation, page := s.explainWithCause(t, nil)

		wantAll(t, page, "node_pressure", "rank 0, on node gpu-0, down for 30 s")
		if explanation.Pod != nil || len(explanation.Followed) > 0 || len(explanation.Nodes) > 0 {
			t.Errorf("the old failure is shown:\n%s", page)
		}
	}
}

func TestAReplacementWithTheSameNameHasItsOwnTrouble(t *testing.T) {
	s := newRecoveredScene(events.StateRunning)
	s.endPod(podEnd{rank: 0, uidSuffix: "-b", createdAt: at(120), state: events.StateTerminating})

	explanation, page := s.explainWithCause(t, &events.Cause{Code: events.CauseNodeLost, Pod: "llm-0", At: at(400)})

	if pod := explanation.Pod; pod.UID != "uid-llm-0-b" || pod.First || strings.Contains(page, oldLine) {
		t.Errorf("the pod is %+v:\n%s", pod, page)
	}
}

func TestAContainerThatFailsAgainDoesNotShowItsOldLines(t *testing.T) {
	s := newRecoveredScene(events.StateFailed)
	s.task.FirstFailure = nil
	s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(400), exitCode: 2, terminationMessage: "the new one"})

	explanation, _ := s.explainWithCause(t, exitCause("llm-0", 2))

	if lines := explanation.Pod.LastLines; !slices.Equal(lines, []string{"the new one"}) {
		t.Errorf("the last lines are %q", lines)
	}
}

func TestWhatFollowedLeavesOutThePodsOfEarlierRuns(t *testing.T) {
	for name, resumedAt := range map[string]time.Time{"resumed": at(130), "failed before it resumed": {}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(events.StateFailed)
			s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(100), exitCode: 7})
			s.endPod(podEnd{rank: 2, state: events.StateFailed, at: at(101), exitCode: 7})
			// This pod of the first run outlasts the second.
			s.endPod(podEnd{rank: 1, state: events.StateFailed, at: at(500), exitCode: 7})
			s.interrupt(events.CauseExitCode, resumedAt)

			s.task.FirstFailure = nil
			for rank := range 2 {
				s.endPod(podEnd{
					rank:      rank,
					uidSuffix: "-b",
					createdAt: at(120),
					state:     events.StateFailed,
					at:        at(400 + 5*rank),
					exitCode:  1,
				})
			}

			explanation, _ := s.explainWithCause(t, exitCause("llm-0", 1))

			want := []explain.Group{{Pods: 1, Summary: "1 other pod exited with code 1 within 5 s"}}
			if !slices.Equal(explanation.Followed, want) {
				t.Errorf("what followed is %+v", explanation.Followed)
			}
		})
	}
}

func TestAThousandInterruptionsFitAScreen(t *testing.T) {
	s := newScene(events.StateRunning)
	for i := range 1000 {
		code := events.CausePreempted
		if i%2 == 1 {
			code = events.CauseCode(fmt.Sprint("code_", i%20))
		}
		s.task.FirstFailure = &events.Failure{Pod: "llm-3", Rank: new(3), Node: "gpu-3", At: at(100 * i)}
		s.interrupt(code, at(100*i+20))
	}

	explanation, page := s.explainWithCause(t, nil)

	wantAll(t, page, "1000 in all: 500 preempted, 50 code_1, ",
		"and 350 of other causes", "990 earlier", "#991", "#1000")
	if len(explanation.Interruptions) != 1000 || explanation.Interruptions[0].Number != 1 {
		t.Errorf("there are %d interruptions, or they are out of order", len(explanation.Interruptions))
	}
	if strings.Count(page, "\n") > 20 {
		t.Errorf("the page is too long:\n%s", page)
	}
}

func TestATaskThatWillBeRunAgainIsNotToldToRunAgain(t *testing.T) {
	cause := &events.Cause{Code: events.CausePreempted, Fault: events.FaultInfrastructure, Retrying: true}

	_, page := newScene(events.StateSuspended).explainWithCause(t, cause)

	wantAll(t, page, "expected to start the work again")
}

func TestOnlyABadCheckpointAnnotationGetsANote(t *testing.T) {
	s := newScene(events.StateRunning)
	s.task.Annotations = map[string]string{events.CheckpointAnnotation: "1h 30m"}
	if explanation, _ := s.explainWithCause(t, nil); len(explanation.Notes) > 0 {
		t.Errorf("the notes are %q", explanation.Notes)
	}

	s.task.Annotations = map[string]string{events.CheckpointAnnotation: "500 steps"}
	_, page := s.explainWithCause(t, nil)
	wantAll(t, page, `taskwire.io/checkpoint-every: "500 steps" is ignored`, "like 90m")
}

func TestEachAnnotationThatIsNoDurationGetsANote(t *testing.T) {
	s := newScene(events.StateRunning)
	s.task.Annotations = map[string]string{events.CheckpointAnnotation: "often", events.StallAnnotation: "15"}
	_, page := s.explainWithCause(t, nil)
	wantAll(t, page, `checkpoint-every: "often" is ignored`, `taskwire.io/stall-after: "15" is ignored`)
}

func TestAMistypedMomentToNotifyGetsANote(t *testing.T) {
	s := newScene(events.StateRunning)
	s.task.Annotations = map[string]string{events.NotifyAnnotation: "started, done"}
	_, page := s.explainWithCause(t, nil)
	wantAll(t, page, `"done" is ignored`)
}

func TestAnInterruptionHasItsOwnLastLines(t *testing.T) {
	laterExit := &events.Exit{Code: new(2), Message: "of a later exit", FinishedAt: at(400)}
	restarted := &api.Pod{Pod: events.Pod{
		Restarts:   1,
		Containers: []events.Container{{Name: "trainer", Exit: laterExit}},
	}}
	log := &api.Event{Event: events.Event{Data: events.Data{Log: &events.Log{Lines: []string{"of its log"}}}}}

	for _, tc := range []struct {
		code events.CauseCode
		at   time.Time
		log  *api.Event
		want []string
	}{
		{code: events.CauseExitCode, at: at(100), log: log, want: []string{"of its log"}},
		{code: events.CauseExitCode, at: at(100), want: []string{"of its cause"}},
		{code: events.CauseProbeFailed, at: at(100), want: nil},
		{code: events.CauseProbeFailed, at: at(400), want: []string{"of a later exit"}},
	} {
		detail := api.InterruptionDetail{Pod: restarted, Log: tc.log}
		detail.Cause = &events.Cause{Code: tc.code, At: tc.at, Pod: "p", Container: "trainer", Message: "of its cause"}

		got := explain.Interruption(api.Task{}, detail).Pod.LastLines

		if !slices.Equal(got, tc.want) {
			t.Errorf("%s at %s has the lines %q, want %q", tc.code, tc.at, got, tc.want)
		}
	}
}
