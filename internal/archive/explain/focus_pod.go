package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// FocusPod is the pod that best explains the task's state. It is the pod that the task's cause names, or else the
// first pod to fail, or else the pod that crashed last.
type FocusPod struct {
	UID  string `json:"uid,omitempty"`
	Name string `json:"name"`
	// First is true if this is the pod that failed first.
	First    bool          `json:"first,omitempty"`
	Node     string        `json:"node,omitempty"`
	Rank     *int          `json:"rank,omitempty"`
	Role     string        `json:"role,omitempty"`
	At       time.Time     `json:"at,omitzero"`
	Restarts int           `json:"restarts,omitempty"`
	Deleted  bool          `json:"deleted,omitempty"`
	Cause    *events.Cause `json:"cause,omitempty"`

	// Container is the name of the container that failed.
	Container string `json:"container,omitempty"`
	// LastLines are the last lines that the container wrote.
	LastLines []string `json:"lastLines,omitempty"`
	// LinesFrom says where LastLines came from: "log" or "termination message".
	LinesFrom string            `json:"linesFrom,omitempty"`
	Signature *events.Signature `json:"signature,omitempty"`
}

// findFocusPod chooses the pod to show and gathers what is known of it. It returns nil if no pod stands out.
func findFocusPod(task *api.TaskDetail) *FocusPod {
	focus := chooseFocusPod(task)
	if focus == nil {
		return nil
	}
	record := focus.findRecord(task.Pods)
	focus.fillFromRecord(&record)

	focus.Cause = record.Cause
	if task.Cause != nil && task.Cause.Pod == focus.Name {
		focus.Cause = task.Cause
	}
	if focus.Cause != nil {
		focus.Container = focus.Cause.Container
	}

	if log := focus.latestLog(task.Logs); log != nil {
		focus.useLog(log)
	} else {
		focus.useTerminationMessage(record.Containers)
	}
	return focus
}

// chooseFocusPod only picks a pod to show. The watcher has already decided which failure is the task's cause.
func chooseFocusPod(task *api.TaskDetail) *FocusPod {
	first, cause := task.FirstFailure, task.Cause
	causeNamesPod := cause != nil && cause.Pod != ""

	if first != nil {
		causeNamesAnotherPod := causeNamesPod && cause.Pod != first.Pod
		if !causeNamesAnotherPod {
			return &FocusPod{
				UID:   first.UID,
				Name:  first.Pod,
				First: true,
				Node:  first.Node,
				Rank:  first.Rank,
				At:    first.At,
			}
		}
	}
	if causeNamesPod {
		return &FocusPod{Name: cause.Pod, Node: cause.Node, Rank: cause.Rank, At: cause.At}
	}
	return lastCrashedPod(task)
}

// lastCrashedPod returns the pod whose log was captured last, unless the task went on to succeed.
func lastCrashedPod(task *api.TaskDetail) *FocusPod {
	if len(task.Logs) == 0 || task.State == events.StateSucceeded {
		return nil
	}
	last := task.Logs[len(task.Logs)-1]
	if last.Data.Log == nil {
		return nil
	}
	return &FocusPod{UID: last.Data.Log.PodUID, Name: last.Data.Log.Name, At: last.Time}
}

// findRecord returns the pod's record, or an empty one if it has none. Without a UID it takes the newest pod of the
// same name, because a StatefulSet reuses names.
func (p *FocusPod) findRecord(records []api.Pod) api.Pod {
	var found api.Pod
	for _, record := range records {
		sameUID := p.UID != "" && record.UID == p.UID
		newestOfName := p.UID == "" && record.Name == p.Name && !record.CreatedAt.Before(found.CreatedAt)
		if sameUID || newestOfName {
			found = record
		}
	}
	return found
}

// fillFromRecord adds what the failure, cause or log that named the pod did not say.
func (p *FocusPod) fillFromRecord(record *api.Pod) {
	p.UID = cmp.Or(p.UID, record.UID)
	p.Node = cmp.Or(p.Node, record.Node)
	p.Rank = cmp.Or(p.Rank, record.Rank)
	p.Role = record.Role
	p.Restarts = record.Restarts
	p.Deleted = !record.DeletedAt.IsZero()
}

// latestLog returns the captured log of the failed container's latest run, or nil. If it is not known which container
// failed, any of the pod's containers will do.
func (p *FocusPod) latestLog(captured []api.Event) *events.Log {
	var latest *events.Log
	for _, event := range captured {
		log := event.Data.Log
		if log == nil || log.PodUID != p.UID || len(log.Lines) == 0 {
			continue
		}
		if p.Container != "" && log.Container != p.Container {
			continue
		}
		if latest == nil || log.Run >= latest.Run {
			latest = log
		}
	}
	return latest
}

func (p *FocusPod) useLog(log *events.Log) {
	p.Container = log.Container
	p.LastLines = log.Lines
	p.LinesFrom = "log"
	p.Signature = log.Signature
}

// useTerminationMessage takes the last lines from the failed container's termination message, if it left one.
func (p *FocusPod) useTerminationMessage(containers []events.Container) {
	i := slices.IndexFunc(containers, func(container events.Container) bool { return container.Name == p.Container })
	if i < 0 || containers[i].Exit == nil {
		return
	}
	message := strings.TrimSpace(containers[i].Exit.Message)
	if message == "" {
		return
	}
	p.LastLines = strings.Split(message, "\n")
	p.LinesFrom = "termination message"
}
