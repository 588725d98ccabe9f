package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/pkg/events"
)

func at(seconds int) time.Time { return time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC) }

// scene builds one task's events.
type scene struct {
	explain.Memory
	task events.Task
}

func newScene(state events.State) *scene {
	return &scene{task: events.Task{TaskRef: events.TaskRef{ID: "id-1", Kind: "PyTorchJob", Name: "llm", Attempt: 1}, State: state, CreatedAt: at(0)}}
}

func (s *scene) add(t events.Type, when time.Time, data events.Data) {
	data.Cluster, data.Namespace, data.ObservedAt, data.Task = "default", "ml", when, &s.task
	s.Add(new(events.New("id", t, when, data)))
}

func exit(pod string, code int) *events.Cause {
	return &events.Cause{
		Code: events.CauseExitCode, Fault: events.FaultUser, Pod: pod, Container: "trainer", ExitCode: &code,
		Summary: fmt.Sprintf("Container trainer exited with code %d.", code),
	}
}

// pod ends a rank. The first to be given a cause is the first failure.
func (s *scene) pod(rank int, state events.State, finished, code int, message string) {
	name := fmt.Sprint("llm-", rank)
	pod := &events.Pod{
		UID: "uid-" + name, Name: name, State: state, Rank: &rank, Node: fmt.Sprint("gpu-", rank), ScheduledAt: at(10), FinishedAt: at(finished),
		Containers: []events.Container{{Name: "trainer", Exit: &events.Exit{Message: message}}},
	}
	var cause *events.Cause
	if state == events.StateFailed {
		cause = exit(name, code)
	}
	if cause != nil && s.task.FirstFailure == nil {
		s.task.FirstFailure = &events.Failure{UID: pod.UID, Pod: name, Node: pod.Node, Rank: &rank, At: pod.FinishedAt}
	}
	s.add(events.PodUpdated, at(finished), events.Data{Pod: pod, Cause: cause})
}

func (s *scene) node(name string, second int, trouble string) {
	data := events.Data{Node: &events.Node{Name: name}}
	if trouble != "" {
		data.Cause = &events.Cause{Code: events.CauseNodePressure, Summary: trouble}
	}
	s.add(events.NodeUpdated, at(second), data)
}

func (s *scene) tell(t *testing.T, cause *events.Cause) (explain.Explanation, string) {
	t.Helper()
	s.add(events.TaskUpdated, at(600), events.Data{Cause: cause})
	story := explain.Explain(s.Task(s.task.ID), s.Now())
	var out strings.Builder
	if err := show.Style(false).Story(&out, &story); err != nil {
		t.Fatal(err)
	}
	return story, out.String()
}

func wantAll(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("no %q in:\n%s", part, page)
		}
	}
}

func TestAThousandPodsFitAScreen(t *testing.T) {
	s := newScene(events.StateFailed)
	s.pod(17, events.StateFailed, 100, 3, "not this")
	s.pod(0, events.StateSucceeded, 50, 0, "")
	for rank := 18; rank < 81; rank++ {
		s.pod(rank, events.StateFailed, 101+rank%12, 1, "")
	}
	for rank := 100; rank < 1035; rank++ {
		s.pod(rank, events.StateStopped, 130, 0, "")
		s.node(fmt.Sprint("gpu-", rank), 20, "It is short of disk.")
	}
	s.node("gpu-17", 90, "It lost a GPU.")
	lines := append([]string{"CUDA out of memory"}, slices.Repeat([]string{"  cleaning up"}, 200)...)
	signature := &events.Signature{Name: "cuda_oom", Line: lines[0], Advice: "Use a smaller batch."}
	s.add(events.LogCaptured, at(101), events.Data{Log: &events.Log{PodUID: "uid-llm-17", Container: "trainer", Run: 1, Lines: lines, Signature: signature}})
	s.add(events.LogCaptured, at(102), events.Data{Log: &events.Log{PodUID: "uid-llm-18", Container: "trainer", Run: 1, Lines: []string{"not this"}}})

	story, page := s.tell(t, exit("llm-17", 3))
	wantAll(t, page, "PyTorchJob ml/llm: failed", "exited with code 3", "the user's", "llm-17, rank 17, on node gpu-17", "| CUDA out of memory",
		"|   cleaning up", "63 other pods exited with code 1 within 12 s", "935 other pods were stopped within 30 s",
		"It lost a GPU.", "and 933 more nodes", "Use a smaller batch.")
	if n := strings.Count(page, "\n"); n > 30 || strings.Contains(page, "not this") || len(story.Followed) != 2 {
		t.Errorf("%d lines, another's words, or a pod that ended earlier:\n%s", n, page)
	}
}

func TestManyFatesAreFolded(t *testing.T) {
	s := newScene(events.StateFailed)
	for rank := range 50 {
		s.pod(rank, events.StateFailed, 100, rank+1, "")
	}
	_, page := s.tell(t, exit("llm-0", 1))
	wantAll(t, page, "1 other pod exited with code 10 within 1 s", "46 other pods fared in other ways")
}

func TestWithoutALogTheTerminationMessageIsShown(t *testing.T) {
	s := newScene(events.StateFailed)
	s.pod(0, events.StateFailed, 100, 1, "one\ntwo\n")
	cause := exit("llm-0", 1)
	cause.Advice = "Do this."
	story, page := s.tell(t, cause)
	wantAll(t, page, "termination message of container trainer", "| one\n", "| two\n")
	if !slices.Equal(story.Advice, []string{"Do this."}) {
		t.Errorf("the advice is %q", story.Advice)
	}
}

func TestOnlyNodeTroubleUnderThePodCounts(t *testing.T) {
	s := newScene(events.StateFailed)
	for rank := range 3 {
		s.pod(rank, events.StateFailed, 100, 1, "")
	}
	s.node("gpu-0", 1, "Mended before.")
	s.node("gpu-0", 5, "")
	s.node("gpu-1", 1, "Never mended.")
	s.node("gpu-2", 500, "Long after.")
	s.node("elsewhere", 50, "Not ours.")
	if story, _ := s.tell(t, nil); len(story.Nodes) != 1 || story.Nodes[0].Name != "gpu-1" {
		t.Errorf("the nodes are %+v", story.Nodes)
	}
}

func TestAPendingTaskSaysWhatItWaitsFor(t *testing.T) {
	s := newScene(events.StatePending)
	s.task.Waits = []events.Wait{{For: "suspended", Seconds: 30}, {For: "insufficient", Resource: "nvidia.com/gpu", Seconds: 5, Since: at(300)}}
	story, page := s.tell(t, &events.Cause{Code: events.CauseUnschedulable, Summary: "No node fits.", Reasons: []events.SchedulingReason{
		{Code: "taint"}, {Code: "insufficient", Resource: "nvidia.com/gpu"}, {Code: "from_the_future"},
	}})
	wantAll(t, page, "pending", "No node fits.", "5 min 5 s so far for free nvidia.com/gpu", "30 s while suspended")
	if len(story.Advice) != 2 || !strings.HasPrefix(story.Advice[0], "Request less nvidia.com/gpu") {
		t.Errorf("the advice is %q", story.Advice)
	}
}

func TestADuplicateRunGetsItsCountAndRemedy(t *testing.T) {
	s := newScene(events.StateSucceeded)
	s.task.Duplicate = &events.Duplicate{Runs: 4, ScheduledAt: at(0)}
	_, page := s.tell(t, nil)
	wantAll(t, page, "It succeeded.", "started 4 times", "startingDeadlineSeconds")
}

func TestClusterTextIsInert(t *testing.T) {
	const evil = "x\x1b[2J\x1b]0;title\a\r\u202e\u009b\xff\nCause forged"
	s := newScene(events.StateFailed)
	s.task.Name, s.task.Kind, s.task.User, s.task.ID = evil, evil, evil, evil
	s.task.Waits = []events.Wait{{For: evil, Resource: evil, Seconds: 9}}
	s.task.FirstFailure = &events.Failure{UID: "u", Pod: evil, Node: evil, Rank: new(1)}
	cause := &events.Cause{Code: evil, Fault: evil, Summary: evil, Advice: evil, Pod: evil, Container: evil}
	for _, uid := range []string{"u", "v"} {
		s.add(events.PodFailed, at(1), events.Data{Pod: &events.Pod{UID: uid, Name: evil, Role: evil, Node: evil, State: events.StateFailed}, Cause: cause})
	}
	s.add(events.LogCaptured, at(2), events.Data{Log: &events.Log{PodUID: "u", Container: evil, Lines: []string{evil}, Signature: &events.Signature{Line: "y" + evil}}})
	s.node(evil, 1, evil)
	_, page := s.tell(t, cause)
	wantAll(t, page, "Last lines", "Then", "Node trouble", "Waited", "Try")
	if strings.ContainsAny(page, "\x1b\a\r\u202e\u009b") || strings.Contains(page, "\nCause forged") {
		t.Errorf("live text in %q", page)
	}
}

func TestAPodThatWasDeletedWhileItKeptCrashingKeepsItsLastLines(t *testing.T) {
	s := newScene(events.StateStopped)
	s.add(events.LogCaptured, at(20), events.Data{Log: &events.Log{Name: "llm-0", PodUID: "uid-llm-0", Container: "trainer", Run: 3, Lines: []string{"bad port"}}})
	s.pod(0, events.StateStopped, 30, 143, "")
	_, page := s.tell(t, nil)
	wantAll(t, page, "llm-0, rank 0, on node gpu-0", "| bad port")
}

func TestANodeThatIsDownNowIsNotBlamedForAnOldFailure(t *testing.T) {
	for lostAt, want := range map[int]int{25: 1, 3000: 0} {
		s := newScene(events.StateFailed)
		s.add(events.NodeAdded, at(0), events.Data{Node: &events.Node{Name: "gpu-0"}, Cause: &events.Cause{Code: events.CauseNodeLost, At: at(lostAt)}})
		s.pod(0, events.StateFailed, 30, 1, "")
		if story, _ := s.tell(t, exit("llm-0", 1)); len(story.Nodes) != want || want == 1 && !story.Nodes[0].At.Equal(at(lostAt)) {
			t.Errorf("lost at %d: %+v", lostAt, story.Nodes)
		}
	}
}
