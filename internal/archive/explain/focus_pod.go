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
// first pod to fail, or else the pod that crashed last. A failure that the task recovered from does not count.
type FocusPod struct {
	UID  string `json:"uid,omitempty"`
	Name string `json:"name"`
	// First is true if this is the pod that failed first, and it is to blame.
	First bool `json:"first,omitempty"`
	// Part is set in place of First if logs give the pod another part in the failure. A "culprit" is to blame, but
	// ended later than others or never failed. A "victim" failed because of a pod that was not found. An "example" has
	// the same error as the other ranks. The last two have no Node and no Rank.
	Part string `json:"part,omitempty"`
	Node string `json:"node,omitempty"`
	Rank *int   `json:"rank,omitempty"`
	Role string `json:"role,omitempty"`
	// At is when the trouble began. With a Part, it is the time of the run's first failure, which may be another pod's.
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

// chooseFocusPod only picks a pod to show, and returns nil if none stands out. The watcher has already decided which
// failure is the task's cause.
func chooseFocusPod(task *api.TaskDetail) *FocusPod {
	if task.State == events.StateSucceeded {
		return nil
	}
	first, cause := task.FirstFailure, task.Cause
	if cause != nil && cause.Pod != "" {
		if causeIsFirstFailure(task) {
			return firstPodToFail(first)
		}
		return &FocusPod{Name: cause.Pod, Node: cause.Node, Rank: cause.Rank, At: cause.At}
	}

	sinceRecovery := latestRun{began: lastResumption(task.Interruptions, time.Time{})}
	if first != nil && !sinceRecovery.beganAfter(first.At) {
		return firstPodToFail(first)
	}
	if crashed := lastCrashedPod(task); crashed != nil && !sinceRecovery.beganAfter(crashed.At) {
		return crashed
	}
	return nil
}

// causeIsFirstFailure is for a task whose cause names a pod. Unless the task has failed, the name alone does not tell:
// the cause can be the later trouble of a replacement that has the same name.
func causeIsFirstFailure(task *api.TaskDetail) bool {
	first, cause := task.FirstFailure, task.Cause
	if first == nil || first.Pod != cause.Pod {
		return false
	}
	return task.State == events.StateFailed || !cause.At.After(first.At)
}

func firstPodToFail(first *events.Failure) *FocusPod {
	return &FocusPod{UID: first.UID, Name: first.Pod, First: true, Node: first.Node, Rank: first.Rank, At: first.At}
}

// lastCrashedPod returns the pod whose log was captured last, or nil.
func lastCrashedPod(task *api.TaskDetail) *FocusPod {
	if len(task.Logs) == 0 {
		return nil
	}
	last := task.Logs[len(task.Logs)-1]
	if last.Data.Log == nil {
		return nil
	}
	return &FocusPod{UID: last.Data.Log.PodUID, Name: last.Data.Log.Name, At: last.Time}
}

// gatherDetails adds the pod's cause and last lines to what chooseFocusPod knew.
func (p *FocusPod) gatherDetails(task *api.TaskDetail, run latestRun) {
	record := p.findRecord(task.Pods)
	p.Cause = record.Cause
	if task.Cause != nil && task.Cause.Pod == p.Name {
		p.Cause = task.Cause
	}
	if p.Cause != nil {
		p.Container = p.Cause.Container
	}
	p.findPart(&record)
	p.fillFromRecord(&record)

	// A container that is restarted in place also has the log and the exit of a failure that the task recovered from.
	isOfEarlierRun := func(endedAt time.Time) bool { return run.beganAfter(endedAt) && !endedAt.Equal(p.At) }
	logs := slices.DeleteFunc(slices.Clone(task.Logs), func(log api.Event) bool { return isOfEarlierRun(log.Time) })
	if log := p.latestLog(logs); log != nil {
		p.useLog(log)
	} else if exit := p.latestExit(&record); exit != nil && !isOfEarlierRun(exit.FinishedAt) {
		p.useTerminationMessage(exit.Message)
	}
}

// findRecord returns the pod's record, or an empty one if it has none. Without a UID it takes the newest pod of the
// same name, because replacements often reuse names.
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
	if p.Part != PartVictim && p.Part != PartExample {
		p.Node = cmp.Or(p.Node, record.Node)
		p.Rank = cmp.Or(p.Rank, record.Rank)
	}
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

// latestExit returns how the failed container last ended, or nil. An exit with no code does not count: the kubelet
// lost track of the container, and wrote the message itself.
func (p *FocusPod) latestExit(record *api.Pod) *events.Exit {
	for _, container := range record.Containers {
		if container.Name == p.Container && container.Exit != nil && container.Exit.Code != nil {
			return container.Exit
		}
	}
	return nil
}

// useTerminationMessage takes the last lines from a container's termination message, unless that is empty.
func (p *FocusPod) useTerminationMessage(message string) {
	message = strings.TrimSpace(message)
	if message == "" {
		return
	}
	p.LastLines = strings.Split(message, "\n")
	p.LinesFrom = "termination message"
}
