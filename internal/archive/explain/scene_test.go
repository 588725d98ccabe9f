package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/pkg/events"
)

// at returns the time that many seconds after the task was created.
func at(seconds int) time.Time { return time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC) }

// scene builds the events of the PyTorchJob ml/llm. Its pod of rank N is llm-N, and is on the node gpu-N from second
// 10. The task is explained at second 600.
type scene struct {
	archive explain.MemoryArchive
	task    events.Task
}

func newScene(state events.State) *scene {
	return &scene{task: events.Task{
		TaskRef:   events.TaskRef{ID: "id-1", Kind: "PyTorchJob", Name: "llm", Attempt: 1},
		State:     state,
		CreatedAt: at(0),
	}}
}

func (s *scene) addEvent(eventType events.Type, when time.Time, data events.Data) {
	data.Cluster = "default"
	data.Namespace = "ml"
	data.ObservedAt = when
	data.Task = &s.task
	event := events.New("id", eventType, when, data)
	s.archive.Add(&event)
}

// podEnd says how a pod ends.
type podEnd struct {
	rank               int
	state              events.State
	at                 time.Time
	exitCode           int
	terminationMessage string
	isVictim           bool
	// uidSuffix and createdAt tell a replacement from the pod whose name it has.
	uidSuffix string
	createdAt time.Time
}

// endPod ends a pod. The first pod that is made to fail becomes the task's first failure.
func (s *scene) endPod(end podEnd) {
	name := fmt.Sprint("llm-", end.rank)
	exit := &events.Exit{Code: &end.exitCode, Message: end.terminationMessage, FinishedAt: end.at}
	pod := &events.Pod{
		UID:         "uid-" + name + end.uidSuffix,
		CreatedAt:   end.createdAt,
		Name:        name,
		State:       end.state,
		Rank:        &end.rank,
		Node:        fmt.Sprint("gpu-", end.rank),
		ScheduledAt: at(10),
		FinishedAt:  end.at,
		Containers:  []events.Container{{Name: "trainer", Exit: exit}},
	}

	data := events.Data{Pod: pod}
	if end.state == events.StateFailed {
		data.Cause = exitCause(name, end.exitCode)
		data.Cause.At = end.at
		data.Cause.Victim = end.isVictim
		if s.task.FirstFailure == nil {
			s.task.FirstFailure = &events.Failure{UID: pod.UID, Pod: name, Node: pod.Node, Rank: pod.Rank, At: end.at}
		}
	}
	s.addEvent(events.PodUpdated, end.at, data)
}

// interrupt makes the task's first failure so far its next interruption. resumedAt may be zero.
func (s *scene) interrupt(code events.CauseCode, resumedAt time.Time) {
	first := s.task.FirstFailure
	s.task.InterruptionCount++
	s.addEvent(events.TaskInterrupted, first.At, events.Data{Interruption: &events.Interruption{
		Number:    s.task.InterruptionCount,
		Cause:     &events.Cause{Code: code, Pod: first.Pod, Node: first.Node, Rank: first.Rank, At: first.At},
		PodUID:    first.UID,
		At:        first.At,
		ResumedAt: resumedAt,
	}})
}

func exitCause(pod string, exitCode int) *events.Cause {
	return &events.Cause{
		Code:      events.CauseExitCode,
		Fault:     events.FaultUser,
		Pod:       pod,
		Container: "trainer",
		ExitCode:  &exitCode,
		Summary:   fmt.Sprintf("Container trainer exited with code %d.", exitCode),
	}
}

func (s *scene) captureLog(when time.Time, log events.Log) {
	s.addEvent(events.LogCaptured, when, events.Data{Log: &log})
}

func (s *scene) nodeHasTrouble(name string, when time.Time, summary string) {
	cause := &events.Cause{Code: events.CauseNodePressure, Summary: summary}
	s.addEvent(events.NodeUpdated, when, events.Data{Node: &events.Node{Name: name}, Cause: cause})
}

func (s *scene) nodeRecovers(name string, when time.Time) {
	s.addEvent(events.NodeUpdated, when, events.Data{Node: &events.Node{Name: name}})
}

// explainWithCause gives the task a cause, which may be nil. It returns the explanation, and the page that
// `taskwire why` prints for it.
func (s *scene) explainWithCause(t *testing.T, cause *events.Cause) (explain.Explanation, string) {
	t.Helper()
	s.addEvent(events.TaskUpdated, at(600), events.Data{Cause: cause})
	explanation := explain.Explain(s.archive.Task(s.task.ID), s.archive.Now())

	var page strings.Builder
	if err := (show.Style{}).Explanation(&page, &explanation); err != nil {
		t.Fatal(err)
	}
	return explanation, page.String()
}

func wantAll(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("no %q in:\n%s", part, page)
		}
	}
}
