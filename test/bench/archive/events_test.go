//go:build bench

package archive_test

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func digest(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return sum[:]
}

func uid(parts ...any) string {
	b := digest(parts...)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// story is the events of the nth training job, from its creation to its deletion.
// One in twelve fails.
func story(n, pods int, began time.Time) []events.Event {
	var all []events.Event
	var cause *events.Cause
	now := began.UTC().Truncate(time.Second)
	labels := map[string]string{"team": fmt.Sprint("team-", n%50), "app.kubernetes.io/name": "trainer", "kueue.x-k8s.io/queue-name": "research"}
	task := events.Task{
		TaskRef: events.TaskRef{ID: uid("task", n), APIVersion: "batch/v1", Kind: "Job", Name: fmt.Sprint("train-resnet-", n), Attempt: 1, User: fmt.Sprint("user-", n%100)},
		State:   events.StatePending, Labels: labels, CreatedAt: now,
	}
	tell := func(t events.Type, data events.Data) {
		data.Cluster, data.Namespace, data.ObservedAt, data.Revision = "prod", labels["team"], now, uint64(len(all)+1) //nolint:gosec // It is a length.
		if data.Task = new(task); t.Kind() != events.KindTask {
			data.Task = &events.Task{TaskRef: task.TaskRef, State: task.State, Labels: labels}
		}
		all = append(all, events.New(fmt.Sprintf("%x", digest(n, len(all))[:16]), t, now, data))
	}
	members := make([]events.Pod, pods)
	step := func(t events.Type, after time.Duration, change func(*events.Pod)) {
		now = now.Add(after)
		for i := range members {
			change(&members[i])
			tell(t, events.Data{Pod: new(members[i]), Cause: cause})
		}
	}
	container := func(state events.ContainerState, exit *events.Exit) []events.Container {
		return []events.Container{{Name: "trainer", Image: "registry.example.com/research/trainer:2026.11.3-cuda12", State: state, MemoryLimit: 64 << 30, Exit: exit}}
	}
	for i := range members {
		members[i] = events.Pod{
			UID: uid("pod", n, i), Name: fmt.Sprintf("%s-%d-%x", task.Name, i, digest(n, i)[:3]), Rank: new(i), Labels: labels, RestartPolicy: "Never",
			Requests: map[string]float64{"cpu": 8, "memory": 64 << 30, "nvidia.com/gpu": 2}, Containers: container(events.ContainerWaiting, nil),
		}
	}

	tell(events.TaskCreated, events.Data{})
	step(events.PodCreated, 0, func(p *events.Pod) { p.State, p.Phase, p.CreatedAt = events.StatePending, "Pending", now })
	step(events.PodScheduled, 5*time.Second, func(p *events.Pod) {
		p.State, p.Node, p.ScheduledAt = events.StateScheduled, fmt.Sprint("gpu-", (n+*p.Rank)%500), now
	})
	step(events.PodRunning, 20*time.Second, func(p *events.Pod) {
		p.State, p.Phase, p.StartedAt, p.Containers = events.StateRunning, "Running", now, container(events.ContainerRunning, nil)
	})
	task.State, task.StartedAt, task.Pods = events.StateRunning, now, &events.PodCounts{Total: pods, Running: pods}
	tell(events.TaskRunning, events.Data{})
	end, code := events.StateSucceeded, 0
	if n%12 == 0 {
		end, code = events.StateFailed, 137
		tell(events.EventWarning, events.Data{Event: &events.KubeEvent{
			UID: uid("event", n), Name: members[0].Name + ".18f3a", Reason: "Unhealthy", Count: 1, Node: members[0].Node, Reporter: "kubelet",
			Message: "Liveness probe failed: dial tcp 10.4.2.17:8080: connect: connection refused", Object: events.ObjectRef{Kind: "Pod", Name: members[0].Name, UID: members[0].UID},
		}})
		cause = &events.Cause{
			Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: "Container trainer ran out of memory (limit 64Gi).",
			At: now, Pod: members[0].Name, Node: members[0].Node, Rank: new(0), Container: "trainer", ExitCode: &code, Reason: "OOMKilled",
		}
	}
	step(events.TypeOf(events.KindPod, string(end)), 10*time.Minute, func(p *events.Pod) {
		p.State, p.FinishedAt, p.ExitCode = end, now, &code
		p.Containers = container(events.ContainerTerminated, &events.Exit{Run: 1, Code: &code, Reason: "Completed", StartedAt: p.StartedAt, FinishedAt: now})
	})
	task.State, task.FinishedAt = end, now
	tell(events.TypeOf(events.KindTask, string(end)), events.Data{Cause: cause})
	step(events.PodDeleted, time.Minute, func(p *events.Pod) { p.DeletedAt = now })
	task.DeletedAt = now
	tell(events.TaskDeleted, events.Data{Cause: cause})
	return all
}
