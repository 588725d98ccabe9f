package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAThousandPodsFitAScreen(t *testing.T) {
	const irrelevant = "not this"
	s := newScene(events.StateFailed)

	// Rank 17 fails first, on a node that lost a GPU. Its log says why, and then runs on for 200 lines.
	s.endPod(podEnd{rank: 17, state: events.StateFailed, at: at(100), exitCode: 3, terminationMessage: irrelevant})
	lines := append([]string{"CUDA out of memory"}, slices.Repeat([]string{"  cleaning up"}, 200)...)
	s.captureLog(at(101), events.Log{
		PodUID:    "uid-llm-17",
		Container: "trainer",
		Run:       1,
		Lines:     lines,
		Signature: &events.Signature{Name: "cuda_oom", Line: lines[0], Advice: "Use a smaller batch."},
	})
	s.nodeHasTrouble("gpu-17", at(90), "It lost a GPU.")

	// One pod had finished before that. Then 63 fail, and 935 are stopped on nodes that have trouble of their own.
	s.endPod(podEnd{rank: 0, state: events.StateSucceeded, at: at(50)})
	for rank := 18; rank < 81; rank++ {
		s.endPod(podEnd{rank: rank, state: events.StateFailed, at: at(101 + rank%12), exitCode: 1})
	}
	s.captureLog(at(102), events.Log{PodUID: "uid-llm-18", Container: "trainer", Run: 1, Lines: []string{irrelevant}})
	for rank := 100; rank < 1035; rank++ {
		s.endPod(podEnd{rank: rank, state: events.StateStopped, at: at(130)})
		s.nodeHasTrouble(fmt.Sprint("gpu-", rank), at(20), "It is short of disk.")
	}

	explanation, page := s.explainWithCause(t, exitCause("llm-17", 3))

	wantAll(t, page,
		"PyTorchJob ml/llm: failed",
		"exited with code 3",
		"the user's",
		"llm-17, rank 17, on node gpu-17",
		"| CUDA out of memory",
		"|   cleaning up",
		"63 other pods exited with code 1 within 12 s",
		"935 other pods were stopped within 30 s",
		"It lost a GPU.",
		"and 933 more nodes",
		"Use a smaller batch.",
	)
	if length := strings.Count(page, "\n"); length > 30 {
		t.Errorf("the page has %d lines:\n%s", length, page)
	}
	if strings.Contains(page, irrelevant) {
		t.Errorf("the page shows the termination message, or another pod's log:\n%s", page)
	}
	if len(explanation.Followed) != 2 {
		t.Errorf("the page counts the pod that ended before the failure:\n%s", page)
	}
}

func TestManyOutcomesAreMergedIntoOneGroup(t *testing.T) {
	s := newScene(events.StateFailed)
	for rank := range 50 {
		s.endPod(podEnd{rank: rank, state: events.StateFailed, at: at(100), exitCode: rank + 1})
	}

	_, page := s.explainWithCause(t, exitCause("llm-0", 1))

	wantAll(t, page, "1 other pod exited with code 10 within 1 s", "46 other pods fared in other ways")
}

func TestWithoutALogTheTerminationMessageIsShown(t *testing.T) {
	s := newScene(events.StateFailed)
	s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(100), exitCode: 1, terminationMessage: "one\ntwo\n"})
	cause := exitCause("llm-0", 1)
	cause.Advice = "Do this."

	explanation, page := s.explainWithCause(t, cause)

	wantAll(t, page, "termination message of container trainer", "| one\n", "| two\n")
	if !slices.Equal(explanation.Advice, []string{"Do this."}) {
		t.Errorf("the advice is %q", explanation.Advice)
	}
}

func TestNodeTroubleCountsOnlyWhileAPodIsOnTheNode(t *testing.T) {
	s := newScene(events.StateFailed)
	for rank := range 3 {
		s.endPod(podEnd{rank: rank, state: events.StateFailed, at: at(100), exitCode: 1})
	}
	s.nodeHasTrouble("gpu-0", at(1), "It recovers before the pod arrives.")
	s.nodeRecovers("gpu-0", at(5))
	s.nodeHasTrouble("gpu-1", at(1), "It never recovers.")
	s.nodeHasTrouble("gpu-2", at(500), "The pod ended long before.")
	s.nodeHasTrouble("elsewhere", at(50), "The task has no pod here.")

	explanation, _ := s.explainWithCause(t, nil)

	if len(explanation.Nodes) != 1 || explanation.Nodes[0].Name != "gpu-1" {
		t.Errorf("the nodes are %+v", explanation.Nodes)
	}
}

func TestAPendingTaskSaysWhatItWaitsFor(t *testing.T) {
	s := newScene(events.StatePending)
	s.task.Waits = []events.Wait{
		{For: "suspended", Seconds: 30},
		{For: "insufficient", Resource: "nvidia.com/gpu", Seconds: 5, Since: at(300)},
	}

	explanation, page := s.explainWithCause(t, &events.Cause{
		Code:    events.CauseUnschedulable,
		Summary: "No node fits.",
		Reasons: []events.SchedulingReason{
			{Code: "taint"},
			{Code: "insufficient", Resource: "nvidia.com/gpu"},
			{Code: "from_the_future"},
		},
	})

	wantAll(t, page, "pending", "No node fits.", "5 min 5 s so far for free nvidia.com/gpu", "30 s while suspended")
	if len(explanation.Advice) != 2 || !strings.HasPrefix(explanation.Advice[0], "Request less nvidia.com/gpu") {
		t.Errorf("the advice is %q", explanation.Advice)
	}
}

func TestADuplicateRunGetsItsCountAndRemedy(t *testing.T) {
	s := newScene(events.StateSucceeded)
	s.task.Duplicate = &events.Duplicate{Runs: 4, ScheduledAt: at(0)}

	_, page := s.explainWithCause(t, nil)

	wantAll(t, page, "It succeeded.", "started 4 times", "startingDeadlineSeconds")
}

func TestTextFromTheClusterCannotControlTheTerminalOrForgeALine(t *testing.T) {
	const hostile = "x\x1b[2J\x1b]0;title\a\r\u202e\u009b\xff\nCause forged"
	s := newScene(events.StateFailed)
	s.task.Name = hostile
	s.task.Kind = hostile
	s.task.User = hostile
	s.task.ID = hostile
	s.task.Waits = []events.Wait{{For: hostile, Resource: hostile, Seconds: 9}}
	s.task.FirstFailure = &events.Failure{UID: "first", Pod: hostile, Node: hostile, Rank: new(1)}
	cause := &events.Cause{
		Code:      hostile,
		Fault:     hostile,
		Summary:   hostile,
		Advice:    hostile,
		Pod:       hostile,
		Container: hostile,
	}
	for _, uid := range []string{"first", "second"} {
		pod := &events.Pod{UID: uid, Name: hostile, Role: hostile, Node: hostile, State: events.StateFailed}
		s.addEvent(events.PodFailed, at(1), events.Data{Pod: pod, Cause: cause})
	}
	s.captureLog(at(2), events.Log{
		PodUID:    "first",
		Container: hostile,
		Lines:     []string{hostile},
		Signature: &events.Signature{Line: "y" + hostile},
	})
	s.nodeHasTrouble(hostile, at(1), hostile)
	s.interrupt(hostile, time.Time{})
	s.task.Annotations = map[string]string{events.CheckpointAnnotation: hostile}

	_, page := s.explainWithCause(t, cause)

	wantAll(t, page, "Last lines", "Then", "Node trouble", "Interruptions", "Waited", "Note", "Try")
	if strings.ContainsAny(page, "\x1b\a\r\u202e\u009b") || strings.Contains(page, "\nCause forged") {
		t.Errorf("a control character or a forged line is in %q", page)
	}
}

func TestAPodDeletedWhileCrashingKeepsItsLastLines(t *testing.T) {
	s := newScene(events.StateStopped)
	s.captureLog(at(20), events.Log{
		Name:      "llm-0",
		PodUID:    "uid-llm-0",
		Container: "trainer",
		Run:       3,
		Lines:     []string{"bad port"},
	})
	s.endPod(podEnd{rank: 0, state: events.StateStopped, at: at(30), exitCode: 143})

	_, page := s.explainWithCause(t, nil)

	wantAll(t, page, "llm-0, rank 0, on node gpu-0", "| bad port")
}

func TestANodeThatIsDownNowIsNotBlamedForAnOldFailure(t *testing.T) {
	for _, tc := range []struct {
		name      string
		lostAt    time.Time
		wantNodes int
	}{
		{name: "lost just before the pod failed", lostAt: at(25), wantNodes: 1},
		{name: "lost long after", lostAt: at(3000), wantNodes: 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newScene(events.StateFailed)
			s.addEvent(events.NodeAdded, at(0), events.Data{
				Node:  &events.Node{Name: "gpu-0"},
				Cause: &events.Cause{Code: events.CauseNodeLost, At: tc.lostAt},
			})
			s.endPod(podEnd{rank: 0, state: events.StateFailed, at: at(30), exitCode: 1})

			explanation, _ := s.explainWithCause(t, exitCause("llm-0", 1))

			if len(explanation.Nodes) != tc.wantNodes {
				t.Fatalf("the nodes are %+v", explanation.Nodes)
			}
			if tc.wantNodes > 0 && !explanation.Nodes[0].At.Equal(tc.lostAt) {
				t.Errorf("the trouble began at %s, want %s", explanation.Nodes[0].At, tc.lostAt)
			}
		})
	}
}
