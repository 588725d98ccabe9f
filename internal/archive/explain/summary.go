package explain

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// summarize says in one sentence why a task is in its state.
func summarize(task *api.TaskDetail) string {
	if task.Cause != nil {
		return task.Cause.Summary
	}

	var counts events.PodCounts
	if task.PodCounts != nil {
		counts = *task.PodCounts
	}
	interruptions := FormatCount(task.InterruptionCount, "interruption")
	switch task.State {
	case events.StateSucceeded:
		if task.InterruptionCount > 0 {
			return fmt.Sprintf("It succeeded, after %s.", interruptions)
		}
		if counts.Failed > 0 {
			return fmt.Sprintf("It succeeded, after %s had failed.", FormatCount(counts.Failed, "pod"))
		}
		return "It succeeded."
	case events.StateRunning:
		if counts.Pending > 0 {
			return fmt.Sprintf("It is running, with %s yet to start.", FormatCount(counts.Pending, "pod"))
		}
		if task.InterruptionCount > 0 {
			return fmt.Sprintf("It is running, after %s, and nothing is known to be wrong now.", interruptions)
		}
		return "It is running, and nothing is known to be wrong."
	case events.StatePending:
		return summarizePending(task.Pods)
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

// summarizePending says how far the pods of a pending task that has no cause have come.
func summarizePending(pods []api.Pod) string {
	var live, scheduled int
	for _, pod := range pods {
		if pod.State.Ended() {
			continue
		}
		if pod.Unscheduled != nil && pod.Unscheduled.Reason == "SchedulingGated" {
			return "Its pods are held by a scheduling gate."
		}
		live++
		if pod.Node != "" {
			scheduled++
		}
	}

	switch {
	case live == 0:
		return "It is waiting for its controller to create pods."
	case scheduled < live:
		return "It is waiting for the scheduler, which has raised no objection."
	}
	return "Its pods have nodes, and are starting."
}
