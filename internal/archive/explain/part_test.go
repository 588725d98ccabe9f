package explain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/pkg/events"
)

// newGangScene has ranks 0 and 1 fail as victims, from second 100.
func newGangScene(state events.State) *scene {
	s := newScene(state)
	for rank := range 2 {
		s.endPod(podEnd{rank: rank, state: events.StateFailed, at: at(100 + rank), exitCode: 1, isVictim: true})
	}
	return s
}

// blame names a cause's pod as the task's first failure, as the watcher does, and dates both at second 100.
func (s *scene) blame(cause events.Cause) *events.Cause {
	cause.At = at(100)
	cause.Container = "trainer"
	s.task.FirstFailure = &events.Failure{
		UID: "uid-" + cause.Pod, Pod: cause.Pod, Node: cause.Node, Rank: cause.Rank, At: cause.At,
	}
	return &cause
}

func wantNone(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(page, part) {
			t.Errorf("%q is in:\n%s", part, page)
		}
	}
}

func TestACulpritThatDidNotFailFirstIsNotSaidTo(t *testing.T) {
	for name, tc := range map[string]struct {
		end   podEnd
		cause events.Cause
	}{
		"it still runs": {
			end:   podEnd{state: events.StateRunning},
			cause: events.Cause{Code: events.CauseExitCode, Signature: "python_exception"},
		},
		"it hung and was deleted": {
			end:   podEnd{state: events.StateStopped, at: at(130), exitCode: 143},
			cause: events.Cause{Code: events.CauseStalled},
		},
		"it left early": {
			end:   podEnd{state: events.StateSucceeded, at: at(98)},
			cause: events.Cause{Code: events.CauseExitCode, ExitCode: new(0)},
		},
		"it ended last": {
			end:   podEnd{state: events.StateFailed, at: at(110), exitCode: 1},
			cause: events.Cause{Code: events.CauseExitCode, ExitCode: new(1), Signature: "python_exception"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newGangScene(events.StateFailed)
			tc.end.rank = 2
			s.endPod(tc.end)
			tc.cause.Pod, tc.cause.Node, tc.cause.Rank = "llm-2", "gpu-2", new(2)

			explanation, page := s.explainWithCause(t, s.blame(tc.cause))

			wantAll(t, page, "Culprit        llm-2, rank 2, on node gpu-2\n")
			wantAll(t, page, "2 other pods failed as victims within 1 s")
			if pod := explanation.Pod; pod.First || pod.Part != explain.PartCulprit {
				t.Errorf("the pod is %+v", pod)
			}
		})
	}
}

func TestAnExampleHasNoRankAndNoNode(t *testing.T) {
	for label, isVictim := range map[string]bool{"For example    llm-0\n": false, "A victim       llm-0\n": true} {
		s := newGangScene(events.StateFailed)
		cause := s.blame(events.Cause{Code: events.CauseExitCode, Pod: "llm-0", Signature: "some", Victim: isVictim})
		interruption := events.Interruption{Number: 1, Cause: cause, At: cause.At}
		s.addEvent(events.TaskInterrupted, cause.At, events.Data{Interruption: &interruption})

		_, page := s.explainWithCause(t, cause)
		wantAll(t, page, label, "no pod is blamed")
		wantNone(t, page, "First to fail", "rank 0", "gpu-0")

		page = interruptionPage(t, interruption)
		wantAll(t, page, label)
		wantNone(t, page, "First to fail")
	}
}

func interruptionPage(t *testing.T, interruption events.Interruption) string {
	t.Helper()
	detail := api.InterruptionDetail{Interruption: api.Interruption{Interruption: interruption}}
	explanation := explain.Interruption(api.Task{}, detail)

	var page strings.Builder
	if err := (show.Style{}).Interruption(&page, &explanation); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestATaskThatWasDeletedAfterItsVictimsFailedBlamesNoneOfThem(t *testing.T) {
	s := newGangScene(events.StateStopped)
	s.blame(events.Cause{Pod: "llm-0"})

	_, page := s.explainWithCause(t, nil)

	wantAll(t, page, "A victim       llm-0\n")
}

func TestTheLatestReadOfALogIsShownWithItsError(t *testing.T) {
	s := newGangScene(events.StateFailed)
	s.endPod(podEnd{rank: 2, state: events.StateStopped, at: at(104)})
	capture := func(when time.Time, lines []string, signature *events.Signature) {
		log := events.Log{PodUID: "uid-llm-2", Container: "trainer", Run: 1, Lines: lines, Signature: signature}
		s.captureLog(when, log)
	}
	capture(at(105), []string{"too early"}, nil)
	lines := slices.Concat(
		[]string{"Traceback", "  in load", "KeyError: 'label'", "[… 300 lines left out …]"},
		slices.Repeat([]string{"uploading"}, 30),
		[]string{"done"},
	)
	capture(at(104), lines, &events.Signature{Line: "KeyError: 'label'"})
	cause := s.blame(events.Cause{Code: events.CauseExitCode, Pod: "llm-2", Node: "gpu-2", Rank: new(2)})

	_, page := s.explainWithCause(t, cause)

	wantAll(t, page, "|   in load\n", "| KeyError: 'label'\n", "| …\n", "| done\n")
	wantNone(t, page, "too early")
	if count := strings.Count(page, "| "); count != 10 {
		t.Errorf("there are %d lines:\n%s", count, page)
	}
}

func TestTheAnswerSaysWhatTheCauseMayBeMissing(t *testing.T) {
	s := newScene(events.StateFailed)
	cause := exitCause("llm-0", 1)
	s.task.ReadingLogs = true
	_, page := s.explainWithCause(t, cause)
	wantAll(t, page, "still reading logs")
	wantNone(t, page, "pods/log")

	s.task.ReadingLogs = false
	cause.LogForbidden = true
	_, page = s.explainWithCause(t, cause)
	wantAll(t, page, "no permission to get pods/log", "resources: [pods/log], verbs: [get]")
	wantNone(t, page, "still reading logs")

	wantAll(t, interruptionPage(t, events.Interruption{Cause: cause}), "no permission to get pods/log")
}
