package normalize

import (
	"slices"
	"strconv"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/pkg/events"
)

// FailedExit is a container's run whose last log lines are worth having.
type FailedExit struct {
	Namespace, Pod, PodUID, Container, TaskID string
	Exit                                      events.Exit
	// Restarted says that the container has started again since.
	Restarted bool
	// Root says that the pod is the first failure of its task.
	Root bool
}

// logCapture picks the exits whose logs should be fetched, and makes the events for
// the lines that come back. It stores nothing: a failover loses the fetches under way.
type logCapture struct {
	step       *step
	signatures logscan.Table
	// failedExits is what the step under way has found.
	failedExits []FailedExit
}

func (l *logCapture) reset() { l.failedExits = nil }

// findFailedExits notes the new exits of a pod that has a cause. old is nil for a new
// pod. firstFailure is that of the pod's task, which must have been judged already.
func (l *logCapture) findFailedExits(p, old *pod, firstFailure *events.Failure) {
	if l.step.origin.Initial {
		return // These exits are long past, and could be thousands.
	}

	for i := range p.Pod.Containers {
		container := &p.Pod.Containers[i]
		if !mayHaveUsefulLog(container, p.Cause) {
			continue
		}
		alreadyFound := old != nil && sameState(diagnose.ContainerNamed(old.Pod, container.Name).Exit, container.Exit)
		if alreadyFound {
			continue
		}
		l.failedExits = append(l.failedExits, FailedExit{
			Namespace: p.Namespace,
			Pod:       p.Pod.Name,
			PodUID:    p.Pod.UID,
			Container: container.Name,
			TaskID:    p.Task.ID,
			Exit:      *container.Exit,
			Restarted: container.Restarts >= container.Exit.Run,
			Root:      firstFailure != nil && firstFailure.UID == p.Pod.UID,
		})
	}
}

// mayHaveUsefulLog reports whether a container's last run could say why its pod has a cause.
func mayHaveUsefulLog(container *events.Container, cause *events.Cause) bool {
	exit := container.Exit
	if exit == nil || exit.Code == nil {
		return false
	}
	stoppedHelper := exit.Interrupted && !isMainContainer(container)
	neverRan := exit.StartedAt.IsZero() && exit.Reason == diagnose.ReasonStartError
	if stoppedHelper || neverRan {
		return false
	}
	return *exit.Code != 0 || cause.Container == container.Name
}

// capturedEvent cleans and masks an exit's last lines, searches them for a signature,
// and returns the log.captured event. It returns nil if the lines are blank.
func (l *logCapture) capturedEvent(exit FailedExit, task *events.Task, raw []string, truncated bool) *events.Event {
	lines, wereCut := logscan.CleanLines(raw)
	if !slices.ContainsFunc(lines, func(line string) bool { return line != "" }) {
		return nil
	}

	run := exit.Exit.Run
	data := events.Data{
		Namespace: exit.Namespace,
		Revision:  uint64(run),
		Task:      task,
		Log: &events.Log{
			Name:      exit.Pod,
			PodUID:    exit.PodUID,
			Container: exit.Container,
			Run:       run,
			Lines:     lines,
			Truncated: truncated || wereCut,
			Signature: l.signatures.Recognize(lines),
		},
	}
	l.step.stamp(&data)

	id := record.ID(l.step.cluster, exit.PodUID, exit.Container, strconv.Itoa(run), string(events.LogCaptured))
	return new(events.New(id, events.LogCaptured, exit.Exit.FinishedAt, data))
}
