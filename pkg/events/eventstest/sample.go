package eventstest

import (
	"crypto/rand"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Sample returns an event of a type, for a test to change as it needs. Each call
// gives another id and other UIDs.
//
// It happens now, in the namespace "ml" of the cluster "prod". Its task is the
// Job "train", whose pod "train-0" has held 8 GPUs on the node "gpu-1" for an
// hour. What fails has run out of memory. Other values may change between releases.
func Sample(t events.Type) events.Event {
	now := time.Now().UTC().Truncate(time.Second)
	task := &events.Task{
		TaskRef: events.TaskRef{ID: rand.Text(), APIVersion: "batch/v1", Kind: "Job", Name: "train", Attempt: 1},
		State:   events.StateRunning,
	}
	d := events.Data{Cluster: "prod", Namespace: "ml", ObservedAt: now, Revision: 1, Cause: cause(t, now)}
	switch t.Kind() {
	case events.KindPod:
		d.Task, d.Pod = task, pod(t, now)
	case events.KindTask:
		d.Task = task
		task.State, task.CreatedAt, task.Pods = state(t), now.Add(-time.Hour), &events.PodCounts{Total: 1}
		task.StartedAt = when(task.State != events.StatePending, task.CreatedAt)
		task.FinishedAt, task.DeletedAt = when(task.State.Ended(), now), when(t == events.TaskDeleted, now)
	case events.KindNode:
		d.Namespace, d.Node = "", &events.Node{
			UID: rand.Text(), Name: "gpu-1", Ready: t != events.NodeNotReady, Cordoned: t == events.NodeCordoned,
			Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}}, DeletedAt: when(t == events.NodeDeleted, now),
		}
	case events.KindEvent:
		d.Task, d.Event = task, &events.KubeEvent{
			UID: rand.Text(), Name: "train-0.1", Reason: "Killing", Message: "Stopping container trainer", Count: 1,
			Object: events.ObjectRef{APIVersion: "v1", Kind: "Pod", Name: "train-0"},
		}
		if t == events.EventWarning {
			d.Event.Reason, d.Event.Message = "BackOff", "Back-off restarting failed container trainer"
		}
	case events.KindLog:
		d.Task, d.Log = task, &events.Log{Name: "train-0", PodUID: rand.Text(), Container: "trainer", Run: 1, Lines: []string{"step 100", "Killed"}}
	case events.KindService:
		d.Service = &events.Service{UID: rand.Text(), Name: "models", Type: "ClusterIP"}
		if t != events.ServiceUnavailable {
			d.Service.Available, d.Service.ReadyEndpoints = true, 1
		}
	case events.KindResource:
		d.Resource = &events.Resource{ObjectRef: events.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings", UID: rand.Text()}}
	case events.KindAlert:
		d.Task, d.Alert = task, &events.Alert{
			ID: rand.Text(), Name: "train", Rule: "failed", Severity: events.SeverityCritical,
			Title: "Job ml/train: " + d.Cause.Summary, Pods: 1, OpenedAt: now,
		}
		if t == events.AlertResolved {
			d.Alert.Resolution, d.Alert.ResolvedAt = events.ResolutionExpired, now
		}
	case events.KindWatcher:
		d.Namespace, d.Watcher = "", &events.Watcher{Name: "watcher-1"}
		if t == events.WatcherGap {
			d.Watcher.Gap = &events.Gap{Resource: "pods", Reason: "The watch lost its place.", From: now.Add(-time.Minute), To: now, Seconds: 60}
		}
	}
	return events.New(rand.Text(), t, now, d)
}

func pod(t events.Type, now time.Time) *events.Pod {
	began := now.Add(-time.Hour)
	p := &events.Pod{
		UID: rand.Text(), Name: "train-0", State: state(t), Rank: new(0), CreatedAt: began,
		Requests:   map[string]float64{"cpu": 32, "memory": 64 << 30, "nvidia.com/gpu": 8},
		Containers: []events.Container{{Name: "trainer", State: events.ContainerWaiting}},
	}
	if p.State == events.StatePending || p.State == events.StateUnschedulable {
		return p
	}
	p.Node, p.ScheduledAt = "gpu-1", began
	if p.State == events.StateScheduled || p.State == events.StateStuck {
		return p
	}
	p.StartedAt, p.Containers[0].State = began, events.ContainerRunning
	if p.State.Ended() {
		p.FinishedAt, p.DeletedAt, p.Containers[0].State = now, when(t == events.PodDeleted, now), events.ContainerTerminated
	}
	return p
}

func state(t events.Type) events.State {
	switch verb := t.Verb(); verb {
	case "created":
		return events.StatePending
	case "restarted", "updated":
		return events.StateRunning
	case "deleted":
		return events.StateSucceeded
	default:
		return events.State(verb)
	}
}

func cause(t events.Type, now time.Time) *events.Cause {
	switch t {
	case events.PodFailed, events.PodRestarted, events.TaskFailed, events.AlertOpened, events.AlertUpdated, events.AlertResolved:
		return &events.Cause{
			Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: "Container trainer ran out of memory (limit 64Gi).",
			At: now, Pod: "train-0", Node: "gpu-1", Rank: new(0), Container: "trainer", ExitCode: new(137),
		}
	case events.PodUnschedulable:
		return &events.Cause{
			Code: events.CauseUnschedulable, Fault: events.FaultUnknown, Summary: "No node has 8 free GPUs.", At: now, TotalNodes: new(1),
			Reasons: []events.SchedulingReason{{Code: "insufficient", Nodes: 1, Resource: "nvidia.com/gpu", Text: "Insufficient nvidia.com/gpu"}},
		}
	case events.PodStuck:
		return &events.Cause{Code: events.CauseImagePull, Fault: events.FaultUser, Summary: "The image cannot be pulled.", At: now}
	case events.NodeNotReady:
		return &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, Summary: "Node gpu-1 stopped responding.", At: now, Node: "gpu-1"}
	}
	return nil
}

func when(happened bool, at time.Time) time.Time {
	if happened {
		return at
	}
	return time.Time{}
}
