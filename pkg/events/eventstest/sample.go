package eventstest

import (
	"crypto/rand"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// The objects that every sample is about.
const (
	taskName      = "train"
	podName       = "train-0"
	containerName = "trainer"
	nodeName      = "gpu-1"
	gpuResource   = "nvidia.com/gpu"
	gpuCount      = 8
	// age is how long before the event the task and its pod were created.
	age = time.Hour
)

// Sample returns a valid event of the given type, for a test to change as it
// needs. Each call gives a new event ID and new UIDs.
//
// The event happens now, in the namespace "ml" of the cluster "prod". Its task is
// the Job "train", whose pod "train-0" has held 8 GPUs on the node "gpu-1" for an
// hour. If the pod or the task fails, the cause is that it ran out of memory.
// Other values may change between releases.
func Sample(t events.Type) events.Event {
	now := time.Now().UTC().Truncate(time.Second)
	data := events.Data{
		Cluster:    "prod",
		Namespace:  "ml",
		ObservedAt: now,
		Revision:   1,
		Cause:      sampleCause(t, now),
	}

	switch t.Kind() {
	case events.KindPod:
		data.Task = runningTask()
		data.Pod = samplePod(t, now)
	case events.KindTask:
		data.Task = sampleTask(t, now)
		if t == events.TaskInterrupted {
			data.Task.InterruptionCount = 1
			data.Cause = sampleCause(events.PodFailed, now)
			data.Interruption = &events.Interruption{Number: 1, Cause: data.Cause, PodUID: rand.Text(), At: now}
		}
	case events.KindNode:
		data.Namespace = ""
		data.Node = sampleNode(t, now)
	case events.KindEvent:
		data.Task = runningTask()
		data.Event = sampleKubeEvent(t)
	case events.KindLog:
		data.Task = runningTask()
		data.Log = sampleLog()
	case events.KindService:
		data.Service = sampleService(t)
	case events.KindResource:
		data.Resource = sampleResource()
	case events.KindAlert:
		data.Task = runningTask()
		data.Alert = sampleAlert(t, now, data.Cause)
	case events.KindWatcher:
		data.Namespace = ""
		data.Watcher = sampleWatcher(t, now)
	}
	return events.New(rand.Text(), t, now, data)
}

// stateAfter returns the state that a pod or a task is in after an event of type t.
func stateAfter(t events.Type) events.State {
	switch verb := t.Verb(); verb {
	case "created":
		return events.StatePending
	case "restarted", "interrupted", "updated":
		return events.StateRunning
	case "deleted":
		return events.StateSucceeded
	default:
		return events.State(verb) // Every other verb is also the name of a state.
	}
}

// runningTask returns the short form of the task, which events about its pods carry.
func runningTask() *events.Task {
	return &events.Task{
		TaskRef: events.TaskRef{ID: rand.Text(), APIVersion: "batch/v1", Kind: "Job", Name: taskName, Attempt: 1},
		State:   events.StateRunning,
	}
}

func sampleTask(t events.Type, now time.Time) *events.Task {
	task := runningTask()
	task.State = stateAfter(t)
	task.Pods = &events.PodCounts{Total: 1}
	task.CreatedAt = now.Add(-age)
	if task.State != events.StatePending {
		task.StartedAt = task.CreatedAt
	}
	if task.State.Ended() {
		task.FinishedAt = now
	}
	if t == events.TaskDeleted {
		task.DeletedAt = now
	}
	return task
}

// samplePod takes a pod through the stages of its life, as far as the event's type calls for.
func samplePod(t events.Type, now time.Time) *events.Pod {
	pod := &events.Pod{
		UID:        rand.Text(),
		Name:       podName,
		State:      stateAfter(t),
		Rank:       new(0),
		CreatedAt:  now.Add(-age),
		Requests:   map[string]float64{"cpu": 32, "memory": 64 << 30, gpuResource: gpuCount},
		Containers: []events.Container{{Name: containerName, State: events.ContainerWaiting}},
	}
	if pod.State == events.StatePending || pod.State == events.StateUnschedulable {
		return pod
	}

	pod.Node = nodeName
	pod.ScheduledAt = pod.CreatedAt
	pod.Accelerators = []events.PodAccelerator{{Resource: gpuResource, Devices: gpuCount}}
	if pod.State == events.StateScheduled || pod.State == events.StateStuck {
		return pod
	}

	pod.StartedAt = pod.CreatedAt
	pod.Containers[0].State = events.ContainerRunning
	if !pod.State.Ended() {
		return pod
	}

	pod.FinishedAt = now
	pod.Containers[0].State = events.ContainerTerminated
	if t == events.PodDeleted {
		pod.DeletedAt = now
	}
	return pod
}

func sampleNode(t events.Type, now time.Time) *events.Node {
	node := &events.Node{
		UID:          rand.Text(),
		Name:         nodeName,
		Ready:        t != events.NodeNotReady,
		Cordoned:     t == events.NodeCordoned,
		Accelerators: []events.Accelerator{{Resource: gpuResource, Count: gpuCount, Devices: gpuCount}},
	}
	if t == events.NodeDeleted {
		node.DeletedAt = now
	}
	return node
}

func sampleKubeEvent(t events.Type) *events.KubeEvent {
	event := &events.KubeEvent{
		UID:     rand.Text(),
		Name:    podName + ".1",
		Reason:  "Killing",
		Message: "Stopping container " + containerName,
		Count:   1,
		Object:  events.ObjectRef{APIVersion: "v1", Kind: "Pod", Name: podName},
	}
	if t == events.EventWarning {
		event.Reason = "BackOff"
		event.Message = "Back-off restarting failed container " + containerName
	}
	return event
}

func sampleLog() *events.Log {
	return &events.Log{
		Name:      podName,
		PodUID:    rand.Text(),
		Container: containerName,
		Run:       1,
		Lines:     []string{"step 100", "Killed"},
	}
}

func sampleService(t events.Type) *events.Service {
	service := &events.Service{UID: rand.Text(), Name: "models", Type: "ClusterIP"}
	if t != events.ServiceUnavailable {
		service.Available = true
		service.ReadyEndpoints = 1
	}
	return service
}

func sampleResource() *events.Resource {
	return &events.Resource{
		ObjectRef: events.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings", UID: rand.Text()},
	}
}

func sampleAlert(t events.Type, now time.Time, cause *events.Cause) *events.Alert {
	alert := &events.Alert{
		ID:       rand.Text(),
		Name:     taskName,
		Rule:     "failed",
		Severity: events.SeverityCritical,
		Title:    "Job ml/train: " + cause.Summary,
		Pods:     1,
		OpenedAt: now,
	}
	if t == events.AlertResolved {
		alert.Resolution = events.ResolutionExpired
		alert.ResolvedAt = now
	}
	return alert
}

func sampleWatcher(t events.Type, now time.Time) *events.Watcher {
	watcher := &events.Watcher{Name: "watcher-1"}
	if t == events.WatcherGap {
		watcher.Gap = &events.Gap{
			Resource: "pods",
			Reason:   "The watch lost its place.",
			From:     now.Add(-time.Minute),
			To:       now,
			Seconds:  time.Minute.Seconds(),
		}
	}
	return watcher
}

// sampleCause returns the cause for a type of event that reports trouble, and nil for any other.
func sampleCause(t events.Type, now time.Time) *events.Cause {
	switch t {
	case events.PodFailed, events.PodRestarted, events.TaskFailed,
		events.AlertOpened, events.AlertUpdated, events.AlertResolved:
		return &events.Cause{
			Code:      events.CauseOOMKilled,
			Fault:     events.FaultUser,
			Summary:   "Container trainer ran out of memory (limit 64Gi).",
			At:        now,
			Pod:       podName,
			Node:      nodeName,
			Rank:      new(0),
			Container: containerName,
			ExitCode:  new(137),
		}
	case events.PodUnschedulable:
		return &events.Cause{
			Code:       events.CauseUnschedulable,
			Fault:      events.FaultUnknown,
			Summary:    "No node has 8 free GPUs.",
			At:         now,
			TotalNodes: new(1),
			Reasons: []events.SchedulingReason{
				{Code: "insufficient", Nodes: 1, Resource: gpuResource, Text: "Insufficient " + gpuResource},
			},
		}
	case events.PodStuck:
		return &events.Cause{
			Code:    events.CauseImagePull,
			Fault:   events.FaultUser,
			Summary: "The image cannot be pulled.",
			At:      now,
		}
	case events.NodeNotReady:
		return &events.Cause{
			Code:    events.CauseNodeLost,
			Fault:   events.FaultInfrastructure,
			Summary: "Node gpu-1 stopped responding.",
			At:      now,
			Node:    nodeName,
		}
	}
	return nil
}
