package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// hostileText would be a formula in a spreadsheet, and would retitle and clear a terminal.
	hostileText = "=1+1\x1b]0;title\a\x1b[2J, \"quoted\"\nsecond line"

	// batchTasks is more than one page of the API.
	batchTasks = api.MaxLimit + 5
)

// publishHistory publishes the past of the cluster "prod", which the commands in terminal_test.go ask about:
//   - In batch, many Jobs succeeded at the time began, and pods held GPUs on three days some weeks before.
//   - ml/llm held 4 of the 8 GPUs of the node gpu-1 for two hours from then, and ran out of memory.
//   - vision/serve has held 1 of them for the last half hour.
//
// That makes five pods, and the last event is about one of them.
func publishHistory(t *testing.T, natsURL string, began time.Time) {
	h := &history{t: t, js: must(jetstream.New(connectNATS(t, natsURL)))(t)}
	servingSince := time.Now().Add(-30 * time.Minute)

	h.succeededJobs(began)
	h.watcherAndNode(began)
	h.formerNodes(began)
	h.oldPods(began)
	h.failedTraining(began)
	h.runningDeployment(servingSince)
}

// history publishes made-up events, in place of a watcher and a notifier.
type history struct {
	t         *testing.T
	js        jetstream.JetStream
	published int
}

func (h *history) publish(at time.Time, namespace string, eventType events.Type, data events.Data) {
	h.t.Helper()
	data.Cluster = cmp.Or(data.Cluster, "prod")
	data.Namespace = namespace
	data.ObservedAt = at

	h.published++
	event := events.New(fmt.Sprint("event-", h.published), eventType, at, data)
	body := must(json.Marshal(event))(h.t)
	must(h.js.Publish(h.t.Context(), event.NATSSubject(), body))(h.t)
}

func (h *history) succeededJobs(at time.Time) {
	for i := range batchTasks {
		task := runningTask("Job", fmt.Sprint("filler-", i), "", at)
		task.State = events.StateSucceeded
		task.FinishedAt = at
		h.publish(at, "batch", events.TaskSucceeded, events.Data{Task: task})
	}
}

func (h *history) watcherAndNode(at time.Time) {
	h.publish(at, "", events.WatcherElected, events.Data{Watcher: &events.Watcher{Name: "w"}})

	node := &events.Node{
		UID:          "n",
		Name:         "gpu-1",
		Ready:        true,
		CreatedAt:    at,
		Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}},
	}
	h.publish(at, "", events.NodeAdded, events.Data{Node: node})
}

// oldPods publishes a pod for each of three days. Each holds more GPUs than the one before, so sorting the days by
// usage, largest first, would reverse them.
func (h *history) oldPods(began time.Time) {
	firstDay := began.AddDate(0, 0, -20)
	for day := range 3 {
		scheduledAt := firstDay.AddDate(0, 0, day)
		pod := runningPod(fmt.Sprint("old-", day), float64(day+1), scheduledAt)
		pod.State = events.StateSucceeded
		pod.Node = "gone"
		pod.FinishedAt = scheduledAt.Add(time.Minute)
		h.publish(pod.FinishedAt, "batch", events.PodSucceeded, events.Data{Pod: pod})
	}
}

// failedTraining publishes ml/llm, with hostile text in its warning, cause, log and alert.
func (h *history) failedTraining(began time.Time) {
	ended := began.Add(2 * time.Hour)
	task := runningTask("PyTorchJob", "llm", "ann", began.Add(time.Second))
	pod := runningPod("llm-0", 4, began)
	h.publish(began, "ml", events.PodRunning, events.Data{Task: task, Pod: pod})

	warning := &events.KubeEvent{
		UID:     "a",
		Reason:  "FailedMount",
		Message: hostileText,
		Object:  events.ObjectRef{Kind: "Pod", Name: "llm-0"},
	}
	h.publish(ended, "ml", events.EventWarning, events.Data{Task: task, Event: warning})

	pod.State = events.StateFailed
	pod.FinishedAt = ended
	task.State = events.StateFailed
	task.FinishedAt = ended
	cause := &events.Cause{
		Code:      events.CauseOOMKilled,
		Fault:     events.FaultUser,
		Summary:   hostileText,
		Pod:       "llm-0",
		Container: "main",
	}
	h.publish(ended, "ml", events.PodFailed, events.Data{Task: task, Pod: pod, Cause: cause})

	log := &events.Log{
		Name:      "llm-0",
		PodUID:    "llm-0",
		Container: "main",
		Run:       1,
		Lines:     []string{hostileText, "Killed"},
	}
	h.publish(ended, "ml", events.LogCaptured, events.Data{Task: task, Log: log})
	h.publish(ended, "ml", events.TaskFailed, events.Data{Task: task, Cause: cause})

	alert := &events.Alert{ID: "a", Name: "llm", Severity: "warning", Title: hostileText, OpenedAt: ended}
	h.publish(ended, "ml", events.AlertOpened, events.Data{Task: task, Cause: cause, Alert: alert})
}

// runningDeployment publishes vision/serve, whose user's name is the hostile text.
func (h *history) runningDeployment(since time.Time) {
	task := runningTask("Deployment", "serve", hostileText, since)
	h.publish(since, "vision", events.TaskRunning, events.Data{Task: task})

	warning := &events.KubeEvent{
		UID:     "b",
		Reason:  "Unhealthy",
		Message: "Probe failed",
		Object:  events.ObjectRef{Kind: "Pod", Name: "serve-0"},
	}
	h.publish(since, "vision", events.EventWarning, events.Data{Task: task, Event: warning})
	h.publish(since, "vision", events.PodRunning, events.Data{Task: task, Pod: runningPod("serve-0", 1, since)})
}

func runningTask(kind, name, user string, since time.Time) *events.Task {
	return &events.Task{
		TaskRef:   events.TaskRef{ID: "id-" + name, Kind: kind, Name: name, Attempt: 1, User: user},
		State:     events.StateRunning,
		CreatedAt: since,
		StartedAt: since,
		Labels:    map[string]string{"app": name},
	}
}

func runningPod(name string, gpus float64, since time.Time) *events.Pod {
	return &events.Pod{
		UID:         name,
		Name:        name,
		State:       events.StateRunning,
		Node:        "gpu-1",
		Requests:    map[string]float64{"nvidia.com/gpu": gpus},
		CreatedAt:   since,
		ScheduledAt: since,
	}
}
