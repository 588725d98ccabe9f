// Package explain tells one task's story: what state it is in, why, and what to
// try. It knows no network and no clock, so the archive and a saved dump give
// the same answer. The text in a story is as the cluster gave it; package show
// makes it safe for a terminal.
package explain

import (
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// Explanation is about a task's latest attempt. Its size does not grow with the task's.
type Explanation struct {
	Task  api.Task     `json:"task"`
	State events.State `json:"state"`
	// Summary is the answer in one sentence: the cause's, if there is one.
	Summary string        `json:"summary"`
	Cause   *events.Cause `json:"cause,omitempty"`
	Pod     *FocusPod     `json:"pod,omitempty"`
	// Followed is what became of the other pods after the first failure.
	Followed []Group `json:"followed,omitempty"`
	// PodsOmitted counts the pods of a very large task that Followed leaves out.
	PodsOmitted int `json:"podsOmitted,omitempty"`
	// Nodes were in trouble under the task; the culprit's is first. NodesOmitted counts the rest.
	Nodes        []NodeTrouble `json:"nodes,omitempty"`
	NodesOmitted int           `json:"nodesOmitted,omitempty"`
	// Waits has the longest first.
	Waits     []Wait            `json:"waits,omitempty"`
	Duplicate *events.Duplicate `json:"duplicate,omitempty"`
	Advice    []string          `json:"advice,omitempty"`
}

// Explain explains a task. now ends the waits that are still going on.
func Explain(task api.TaskDetail, now time.Time) Explanation {
	s := Explanation{Task: task.Task, State: task.State, Cause: task.Cause, Duplicate: task.Duplicate}
	s.Task.Pods, s.Task.Restarts = len(task.Pods)+task.PodsOmitted, task.Restarts
	s.Pod = culpritOf(&task)
	if s.Pod != nil && s.Pod.First {
		s.Followed, s.PodsOmitted = followers(&task, s.Pod), task.PodsOmitted
	}
	s.Nodes, s.NodesOmitted = nodeTrouble(&task, s.Pod)
	s.Waits = waits(&task, now)
	s.Summary = summary(&task)
	s.Advice = advise(&s)
	return s
}

func summary(task *api.TaskDetail) string {
	if task.Cause != nil {
		return task.Cause.Summary
	}
	var pods events.PodCounts
	if task.PodCounts != nil {
		pods = *task.PodCounts
	}
	switch task.State {
	case events.StateSucceeded:
		if pods.Failed > 0 {
			return fmt.Sprintf("It succeeded, after %s had failed.", Count(pods.Failed, "pod"))
		}
		return "It succeeded."
	case events.StateRunning:
		if pods.Pending > 0 {
			return fmt.Sprintf("It is running, with %s yet to start.", Count(pods.Pending, "pod"))
		}
		return "It is running, and nothing is known to be wrong."
	case events.StatePending:
		return pendingSummary(task)
	case events.StateSuspended:
		return "It is suspended: a person, its owner or its queue is holding it back."
	case events.StateStopped:
		return "A person or its owner deleted it before it finished."
	case events.StateFailed:
		return "It failed, and the cluster did not say why."
	case events.StateUnknown:
		return "Its end was not seen: it was deleted while nobody watched, or left the watched scope."
	}
	return "It is " + string(task.State) + "."
}

func pendingSummary(task *api.TaskDetail) string {
	placed, present := 0, 0
	for _, pod := range task.Pods {
		if pod.State.Ended() {
			continue
		}
		if pod.Unscheduled != nil && pod.Unscheduled.Reason == "SchedulingGated" {
			return "Its pods are held by a scheduling gate."
		}
		if present++; pod.Node != "" {
			placed++
		}
	}
	switch {
	case present == 0:
		return "It is waiting for its controller to create pods."
	case placed < present:
		return "It is waiting for the scheduler, which has raised no objection."
	}
	return "Its pods have nodes, and are starting."
}

// Count is a number and a noun with a regular plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Span writes a duration in its two largest units.
func Span(d time.Duration) string {
	seconds := int64(max(d, 0).Round(time.Second).Seconds())
	both := func(large int64, largeUnit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprintf("%d %s", large, largeUnit)
		}
		return fmt.Sprintf("%d %s %d %s", large, largeUnit, small, smallUnit)
	}
	switch {
	case seconds < 120:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 3600:
		return both(seconds/60, "min", seconds%60, "s")
	case seconds < 48*3600:
		return both(seconds/3600, "h", seconds/60%60, "min")
	}
	return both(seconds/86400, "days", seconds/3600%24, "h")
}
