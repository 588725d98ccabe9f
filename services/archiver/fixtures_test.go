package archiver_test

// This file builds the events that the tests publish. Unless a test changes them, they are from the cluster "prod"
// and the namespace "ml", and are dated early on 1 January 2020.

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const gpuResource = "nvidia.com/gpu"

// outOfMemory is shared by parallel tests, which must not change it.
var outOfMemory = &events.Cause{
	Code:     events.CauseOOMKilled,
	Fault:    events.FaultUser,
	Summary:  "Out of memory.",
	ExitCode: new(137),
}

// eventCount numbers the events of all tests.
var eventCount atomic.Int64

// second returns the time n seconds after the start of 2020.
func second(n int) time.Time { return time.Date(2020, 1, 1, 0, 0, n, 0, time.UTC) }

// hour returns the time n hours after the start of 2020.
func hour(n int) time.Time { return second(3600 * n) }

func rfc3339(t time.Time) string { return t.Format(time.RFC3339) }

// newEvent returns an event with an id of its own, dated later than every event built before it.
func newEvent(eventType events.Type, data events.Data) events.Event {
	n := eventCount.Add(1)
	data.Cluster = "prod"
	data.ObservedAt = second(0).Add(time.Duration(n) * time.Millisecond)
	isClusterWide := eventType.Kind() == events.KindNode || eventType.Kind() == events.KindWatcher
	if !isClusterWide {
		data.Namespace = "ml"
	}
	return events.New(fmt.Sprint("event-", n), eventType, time.Time{}, data)
}

// job returns a running Job whose name is its id.
func job(id string) *events.Task {
	return &events.Task{
		TaskRef: events.TaskRef{ID: id, APIVersion: "batch/v1", Kind: "Job", Name: id, Attempt: 1},
		State:   events.StateRunning,
	}
}

// taskEvent says that a Job, created at the start of 2020, has reached a state.
func taskEvent(id string, state events.State) events.Event {
	task := job(id)
	task.State = state
	task.CreatedAt = second(0)
	return newEvent(events.TypeOf(events.KindTask, string(state)), events.Data{Task: task})
}

func failedTaskEvent(id string, createdAt, finishedAt time.Time, cause *events.Cause) events.Event {
	e := taskEvent(id, events.StateFailed)
	e.Data.Task.CreatedAt = createdAt
	e.Data.Task.FinishedAt = finishedAt
	e.Data.Cause = cause
	return e
}

// podEvent says that a pod, whose name is its uid, has reached a state.
func podEvent(taskID, uid string, state events.State) events.Event {
	pod := &events.Pod{UID: uid, Name: uid, State: state}
	return newEvent(events.TypeOf(events.KindPod, string(state)), events.Data{Task: job(taskID), Pod: pod})
}

func podEventOnNode(taskID, uid, node string, state events.State) events.Event {
	e := podEvent(taskID, uid, state)
	e.Data.Pod.Node = node
	return e
}

// podEventAt is the event of a running pod of the task "train", with a chosen time.
func podEventAt(uid string, when time.Time) events.Event {
	e := podEvent("train", uid, events.StateRunning)
	e.Time = when
	return e
}

// podRequests also asks for two resources that usage must count neither as GPUs nor as CPUs.
func podRequests(gpus, cpus float64) map[string]float64 {
	return map[string]float64{gpuResource: gpus, "cpu": cpus, "memory": 1 << 30, "rdma/hca": 1}
}

// gpuPod describes a pod that was scheduled as soon as it was created, and holds one CPU and some GPUs on a node.
type gpuPod struct {
	task, uid, node string
	gpus            float64
	// from is when the pod was scheduled, and until is when it finished, if it has.
	from, until time.Time
}

func (p gpuPod) running() events.Event { return p.event(events.StateRunning) }

// failed says that the pod ran out of memory.
func (p gpuPod) failed() events.Event {
	e := p.event(events.StateFailed)
	e.Data.Cause = outOfMemory
	return e
}

func (p gpuPod) event(state events.State) events.Event {
	e := podEventOnNode(p.task, p.uid, p.node, state)
	e.Data.Pod.Requests = podRequests(p.gpus, 1)
	e.Data.Pod.CreatedAt = p.from
	e.Data.Pod.ScheduledAt = p.from
	e.Data.Pod.FinishedAt = p.until
	return e
}

// logEvent carries a pod's last log line, which is "bye from" and the pod's uid.
func logEvent(taskID, podUID string) events.Event {
	log := &events.Log{Name: podUID, PodUID: podUID, Lines: []string{"bye from " + podUID}}
	return newEvent(events.LogCaptured, events.Data{Task: job(taskID), Log: log})
}

// warningEvent carries a Kubernetes Event of the type Warning, about a task's pod number 0.
func warningEvent(taskID, reason, message string) events.Event {
	warning := &events.KubeEvent{
		Name:    reason,
		Reason:  reason,
		Message: message,
		Object:  events.ObjectRef{Kind: "Pod", Name: taskID + "-0"},
	}
	return newEvent(events.EventWarning, events.Data{Task: job(taskID), Event: warning})
}

// nodeEvent gives a node's state at some time. The node is ready unless there is a cause.
// A node with a longer name was created later, and so comes earlier in lists.
func nodeEvent(name string, when time.Time, cause *events.Cause) events.Event {
	node := &events.Node{UID: name, Name: name, Ready: cause == nil, CreatedAt: second(len(name))}
	e := newEvent(events.NodeUpdated, events.Data{Node: node, Cause: cause})
	e.Time = when
	return e
}

// gpuNodeEvent is nodeEvent for a node with eight GPUs.
func gpuNodeEvent(name string, when time.Time, cause *events.Cause) events.Event {
	e := nodeEvent(name, when, cause)
	e.Data.Node.Accelerators = []events.Accelerator{{Resource: gpuResource, Count: 8}}
	return e
}

// alertEvent is about an alert on the task "train".
func alertEvent(id string, eventType events.Type) events.Event {
	return newEvent(eventType, events.Data{Task: job("train"), Alert: &events.Alert{ID: id, Name: "train"}})
}

func heartbeatEvent() events.Event {
	return newEvent(events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{Name: "w"}})
}
