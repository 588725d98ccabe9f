package explain

import (
	"cmp"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// InterruptionExplanation is one interruption of a task, with the pod that its cause names.
type InterruptionExplanation struct {
	Task api.Task `json:"task"`
	api.Interruption
	// Pod is absent if a queue evicted the task.
	Pod *FocusPod `json:"pod,omitempty"`
	// Notes says what the cause may be missing.
	Notes []string `json:"notes,omitempty"`
}

// Interruption explains one of a task's interruptions.
func Interruption(task api.Task, detail api.InterruptionDetail) InterruptionExplanation {
	explanation := InterruptionExplanation{Task: task, Interruption: detail.Interruption}
	cause := detail.Cause
	explanation.Notes = missingEvidence(cause)
	if cause == nil || cause.Pod == "" {
		return explanation
	}

	// The record is of the pod as it was last seen, which may be long after this failure. So the cause comes first.
	pod := &FocusPod{
		UID:       detail.PodUID,
		Name:      cause.Pod,
		First:     true,
		Node:      cause.Node,
		Rank:      cause.Rank,
		At:        cause.At,
		Cause:     cause,
		Container: cause.Container,
	}
	pod.findPart(cmp.Or(detail.Pod, &api.Pod{}))
	if detail.Pod != nil {
		pod.Role = detail.Pod.Role
		pod.Deleted = !detail.Pod.DeletedAt.IsZero()
	}
	if detail.Log != nil && detail.Log.Data.Log != nil {
		pod.useLog(detail.Log.Data.Log)
	} else {
		pod.useTerminationMessage(terminationMessageOf(pod, detail.Pod))
	}
	explanation.Pod = pod
	return explanation
}

// terminationMessageOf returns the message of the exit that a pod's cause is about, or "". record may be nil.
func terminationMessageOf(pod *FocusPod, record *api.Pod) string {
	causeQuotesIt := pod.Cause.Code == events.CauseExitCode || pod.Cause.Code == events.CauseOOMKilled
	if causeQuotesIt {
		return pod.Cause.Message
	}
	if record == nil {
		return ""
	}
	exit := pod.latestExit(record)
	if exit == nil {
		return ""
	}
	mayBeAnotherExit := record.Restarts > 0 && !exit.FinishedAt.Equal(pod.At)
	if mayBeAnotherExit {
		return ""
	}
	return exit.Message
}
