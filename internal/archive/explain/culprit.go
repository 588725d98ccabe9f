package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// FocusPod is the pod that a story is about: the one that the task's cause names,
// or else the first to fail, or else the last to have crashed.
type FocusPod struct {
	UID  string `json:"uid,omitempty"`
	Name string `json:"name"`
	// First says that it is the pod that failed first.
	First    bool          `json:"first,omitempty"`
	Node     string        `json:"node,omitempty"`
	Rank     *int          `json:"rank,omitempty"`
	Role     string        `json:"role,omitempty"`
	At       time.Time     `json:"at,omitzero"`
	Restarts int           `json:"restarts,omitempty"`
	Deleted  bool          `json:"deleted,omitempty"`
	Cause    *events.Cause `json:"cause,omitempty"`

	// Container is the one that ended badly, and LastLines are its last words.
	Container string   `json:"container,omitempty"`
	LastLines []string `json:"lastLines,omitempty"`
	// LinesFrom is "log" or "termination message".
	LinesFrom string            `json:"linesFrom,omitempty"`
	Signature *events.Signature `json:"signature,omitempty"`
}

func culpritOf(task *api.TaskDetail) *FocusPod {
	var c FocusPod
	switch first, cause := task.FirstFailure, task.Cause; {
	case first != nil && (cause == nil || cause.Pod == "" || cause.Pod == first.Pod):
		c = FocusPod{UID: first.UID, Name: first.Pod, First: true, Node: first.Node, Rank: first.Rank, At: first.At}
	case cause != nil && cause.Pod != "":
		c = FocusPod{Name: cause.Pod, Node: cause.Node, Rank: cause.Rank, At: cause.At}
	case len(task.Logs) > 0 && task.State != events.StateSucceeded && task.Logs[len(task.Logs)-1].Data.Log != nil:
		last := task.Logs[len(task.Logs)-1]
		c = FocusPod{UID: last.Data.Log.PodUID, Name: last.Data.Log.Name, At: last.Time}
	default:
		return nil
	}
	if task.Cause != nil && task.Cause.Pod == c.Name {
		c.Cause = task.Cause
	}
	pod := c.among(task.Pods)
	c.UID, c.Node, c.Rank = cmp.Or(c.UID, pod.UID), cmp.Or(c.Node, pod.Node), cmp.Or(c.Rank, pod.Rank)
	c.Role, c.Restarts, c.Deleted, c.Cause = pod.Role, pod.Restarts, !pod.DeletedAt.IsZero(), cmp.Or(c.Cause, pod.Cause)
	if c.Cause != nil {
		c.Container = c.Cause.Container
	}
	if !c.readLog(task.Logs) {
		c.readTerminationMessage(pod.Containers)
	}
	return &c
}

// among finds the pod's record, or an empty one. A StatefulSet reuses names, so
// without a UID it takes the newest.
func (c *FocusPod) among(pods []api.Pod) api.Pod {
	var found api.Pod
	for _, pod := range pods {
		if c.UID != "" && pod.UID == c.UID || c.UID == "" && pod.Name == c.Name && !pod.CreatedAt.Before(found.CreatedAt) {
			found = pod
		}
	}
	return found
}

// readLog takes the latest run's lines.
func (c *FocusPod) readLog(captured []api.Event) bool {
	var latest *events.Log
	for _, e := range captured {
		log := e.Data.Log
		if log == nil || log.PodUID != c.UID || len(log.Lines) == 0 || c.Container != "" && log.Container != c.Container {
			continue
		}
		if latest == nil || log.Run >= latest.Run {
			latest = log
		}
	}
	if latest != nil {
		c.Container, c.LastLines, c.LinesFrom, c.Signature = latest.Container, latest.Lines, "log", latest.Signature
	}
	return latest != nil
}

func (c *FocusPod) readTerminationMessage(containers []events.Container) {
	i := slices.IndexFunc(containers, func(container events.Container) bool { return container.Name == c.Container })
	if i >= 0 && containers[i].Exit != nil && strings.TrimSpace(containers[i].Exit.Message) != "" {
		c.LastLines, c.LinesFrom = strings.Split(strings.TrimSpace(containers[i].Exit.Message), "\n"), "termination message"
	}
}
