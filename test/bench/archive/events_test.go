//go:build bench

package archive_test

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// failEvery makes one Job in so many run out of memory.
	failEvery   = 12
	memoryLimit = 64 << 30
)

// jobEvents returns the events of the training Job with the given number, from its creation to its deletion.
func jobEvents(number, pods int, createdAt time.Time) []events.Event {
	job := newSimulatedJob(number, pods, createdAt)
	job.create()
	job.schedule()
	job.run()
	if number%failEvery == 0 {
		job.runOutOfMemory()
	} else {
		job.finish(events.StateSucceeded, 0)
	}
	job.delete()
	return job.emitted
}

// simulatedJob takes a Job through its life, and collects the events that the watcher would publish.
type simulatedJob struct {
	number int
	now    time.Time
	task   events.Task
	pods   []events.Pod
	// cause is nil until the Job fails.
	cause   *events.Cause
	emitted []events.Event
}

func newSimulatedJob(number, pods int, createdAt time.Time) *simulatedJob {
	job := &simulatedJob{number: number, now: createdAt.UTC().Truncate(time.Second)}
	labels := map[string]string{
		"team":                      fmt.Sprint("team-", number%50),
		"app.kubernetes.io/name":    "trainer",
		"kueue.x-k8s.io/queue-name": "research",
	}
	job.task = events.Task{
		TaskRef: events.TaskRef{
			ID:         uidOf("task", number),
			APIVersion: "batch/v1",
			Kind:       "Job",
			Name:       fmt.Sprint("train-resnet-", number),
			Attempt:    1,
			User:       fmt.Sprint("user-", number%100),
		},
		State:     events.StatePending,
		Labels:    labels,
		CreatedAt: job.now,
	}

	for rank := range pods {
		job.pods = append(job.pods, events.Pod{
			UID:           uidOf("pod", number, rank),
			Name:          fmt.Sprintf("%s-%d-%x", job.task.Name, rank, hashOf(number, rank)[:3]),
			Rank:          new(rank),
			Labels:        labels,
			RestartPolicy: "Never",
			Requests:      map[string]float64{"cpu": 8, "memory": memoryLimit, "nvidia.com/gpu": 2},
			Containers:    containers(events.ContainerWaiting, nil),
		})
	}
	return job
}

func (j *simulatedJob) create() {
	j.emit(events.TaskCreated, events.Data{})
	j.changePods(events.PodCreated, func(pod *events.Pod) {
		pod.State = events.StatePending
		pod.Phase = "Pending"
		pod.CreatedAt = j.now
	})
}

func (j *simulatedJob) schedule() {
	const nodes = 500
	j.now = j.now.Add(5 * time.Second)
	j.changePods(events.PodScheduled, func(pod *events.Pod) {
		pod.State = events.StateScheduled
		pod.Node = fmt.Sprint("gpu-", (j.number+*pod.Rank)%nodes)
		pod.ScheduledAt = j.now
	})
}

func (j *simulatedJob) run() {
	j.now = j.now.Add(20 * time.Second)
	j.changePods(events.PodRunning, func(pod *events.Pod) {
		pod.State = events.StateRunning
		pod.Phase = "Running"
		pod.StartedAt = j.now
		pod.Containers = containers(events.ContainerRunning, nil)
	})

	j.task.State = events.StateRunning
	j.task.StartedAt = j.now
	j.task.Pods = &events.PodCounts{Total: len(j.pods), Running: len(j.pods)}
	j.emit(events.TaskRunning, events.Data{})
}

// runOutOfMemory emits a warning about the first pod, and then fails the Job with that pod as its cause.
func (j *simulatedJob) runOutOfMemory() {
	const exitCode = 137
	first := j.pods[0]
	j.emit(events.EventWarning, events.Data{Event: &events.KubeEvent{
		UID:      uidOf("event", j.number),
		Name:     first.Name + ".18f3a",
		Reason:   "Unhealthy",
		Count:    1,
		Node:     first.Node,
		Reporter: "kubelet",
		Message:  "Liveness probe failed: dial tcp 10.4.2.17:8080: connect: connection refused",
		Object:   events.ObjectRef{Kind: "Pod", Name: first.Name, UID: first.UID},
	}})

	j.cause = &events.Cause{
		Code:      events.CauseOOMKilled,
		Fault:     events.FaultUser,
		Summary:   "Container trainer ran out of memory (limit 64Gi).",
		At:        j.now,
		Pod:       first.Name,
		Node:      first.Node,
		Rank:      new(0),
		Container: "trainer",
		ExitCode:  new(exitCode),
		Reason:    "OOMKilled",
	}
	j.finish(events.StateFailed, exitCode)
}

func (j *simulatedJob) finish(outcome events.State, exitCode int) {
	j.now = j.now.Add(10 * time.Minute)
	j.changePods(events.TypeOf(events.KindPod, string(outcome)), func(pod *events.Pod) {
		pod.State = outcome
		pod.FinishedAt = j.now
		pod.ExitCode = &exitCode
		pod.Containers = containers(events.ContainerTerminated, &events.Exit{
			Run:        1,
			Code:       &exitCode,
			Reason:     "Completed",
			StartedAt:  pod.StartedAt,
			FinishedAt: j.now,
		})
	})

	j.task.State = outcome
	j.task.FinishedAt = j.now
	j.emit(events.TypeOf(events.KindTask, string(outcome)), events.Data{Cause: j.cause})
}

func (j *simulatedJob) delete() {
	j.now = j.now.Add(time.Minute)
	j.changePods(events.PodDeleted, func(pod *events.Pod) { pod.DeletedAt = j.now })

	j.task.DeletedAt = j.now
	j.emit(events.TaskDeleted, events.Data{Cause: j.cause})
}

// changePods changes each pod, and emits an event with a copy of it.
func (j *simulatedJob) changePods(eventType events.Type, change func(*events.Pod)) {
	for i := range j.pods {
		change(&j.pods[i])
		j.emit(eventType, events.Data{Pod: new(j.pods[i]), Cause: j.cause})
	}
}

// emit adds to data what every event has, and appends the event. Only a task's own events carry the whole task.
func (j *simulatedJob) emit(eventType events.Type, data events.Data) {
	index := len(j.emitted)
	data.Cluster = "prod"
	data.Namespace = j.task.Labels["team"]
	data.ObservedAt = j.now
	data.Revision = uint64(index + 1) //nolint:gosec // It is a length.
	if eventType.Kind() == events.KindTask {
		data.Task = new(j.task)
	} else {
		data.Task = &events.Task{TaskRef: j.task.TaskRef, State: j.task.State, Labels: j.task.Labels}
	}

	id := fmt.Sprintf("%x", hashOf(j.number, index)[:16])
	j.emitted = append(j.emitted, events.New(id, eventType, j.now, data))
}

// containers returns a pod's containers, of which there is just one.
func containers(state events.ContainerState, exit *events.Exit) []events.Container {
	return []events.Container{{
		Name:        "trainer",
		Image:       "registry.example.com/research/trainer:2026.11.3-cuda12",
		State:       state,
		MemoryLimit: memoryLimit,
		Exit:        exit,
	}}
}

// hashOf returns bytes that look random, and are the same in every run.
func hashOf(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return sum[:]
}

func uidOf(parts ...any) string { return formatUUID(hashOf(parts...)) }
