package alerts

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// unsafeText has every chat's mentions and markup in it, and a line that looks like a mail header.
const unsafeText = "<!channel> @everyone <at user_id=\"all\"></at> <users/all> ``` [x](http://x) & <b>" +
	"\r\nBcc: evil@example.com"

// publish stores an event on the stream, as a watcher would.
func (r *rig) publish(eventType events.Type, data events.Data) {
	r.t.Helper()
	data.Cluster = cmp.Or(data.Cluster, "default")
	data.ObservedAt = time.Now()
	event := events.New(rand.Text(), eventType, time.Now(), data)
	body := must(json.Marshal(event))(r.t)

	testenv.Eventually(r.t, "NATS to store an event", func() error {
		_, err := r.js.Publish(r.t.Context(), event.NATSSubject(), body)
		return err
	})
}

// podData describes one pod of a running Job. The task is written "namespace/name", and the cause may be empty.
func podData(task string, rank int, state events.State, cause events.CauseCode) events.Data {
	namespace, name, _ := strings.Cut(task, "/")
	podName := fmt.Sprint(name, "-", rank)
	data := events.Data{
		Namespace: namespace,
		Pod:       &events.Pod{UID: namespace + podName, Name: podName, State: state},
		Task: &events.Task{
			TaskRef: events.TaskRef{ID: namespace + "-" + name, Kind: "Job", Name: name, Attempt: 1},
			State:   events.StateRunning,
		},
	}
	if cause != "" {
		data.Cause = &events.Cause{
			Code:    cause,
			Fault:   events.FaultUser,
			Summary: "It went wrong.",
			Pod:     podName,
			At:      time.Now(),
		}
	}
	return data
}

// podFails opens a critical alert about a task.
func (r *rig) podFails(task string) {
	r.publish(events.PodFailed, podData(task, 0, events.StateFailed, events.CauseExitCode))
}

// podGetsStuck opens an alert about a task once --stuck-grace has passed.
func (r *rig) podGetsStuck(task string) {
	r.publish(events.PodStuck, podData(task, 0, events.StateStuck, events.CauseVolume))
}

// podRuns resolves the alert that podGetsStuck opened.
func (r *rig) podRuns(task string) {
	r.publish(events.PodRunning, podData(task, 0, events.StateRunning, ""))
}

// podFailsWithUnsafeOutput fails the task ml/llm with more text than any chat takes, and with unsafeText in both its
// cause and its log.
func (r *rig) podFailsWithUnsafeOutput() {
	data := podData("ml/llm", 0, events.StateFailed, events.CauseExitCode)
	data.Task.Annotations = map[string]string{"taskwire.io/owner": "ada, channel"}
	data.Task.User = "team-a"
	data.Cause.Container = "trainer"
	data.Cause.Node = "gpu-17"
	data.Cause.Summary = unsafeText
	data.Cause.Message = strings.Repeat("界<&", 2000)

	longLines := slices.Repeat([]string{strings.Repeat("界&*", 1000)}, 50)
	log := &events.Log{
		Name:      data.Pod.Name,
		PodUID:    data.Pod.UID,
		Container: "trainer",
		Lines:     append(longLines, unsafeText, "CUDA is out of memory"),
	}

	// The log goes first, because on a slow machine it could otherwise come after the notifier stops waiting for it.
	r.publish(events.LogCaptured, events.Data{Namespace: "ml", Task: data.Task, Log: log})
	r.publish(events.PodFailed, data)
}
