package archiver_test

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

var (
	eventCount  atomic.Int64
	outOfMemory = &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: "Out of memory.", ExitCode: new(137)}
)

// at is some seconds into the year 2020.
func at(seconds int) time.Time { return time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC) }

// event gives data an id of its own, a time after the last one's, and a home.
func event(t events.Type, data events.Data) events.Event {
	n := eventCount.Add(1)
	data.Cluster, data.ObservedAt = "prod", at(0).Add(time.Duration(n)*time.Millisecond)
	if t.Kind() != events.KindNode && t.Kind() != events.KindWatcher {
		data.Namespace = "ml"
	}
	return events.New(fmt.Sprint("event-", n), t, time.Time{}, data)
}

// job is a reference to a task whose name is its id.
func job(id string) *events.Task {
	return &events.Task{
		TaskRef: events.TaskRef{ID: id, APIVersion: "batch/v1", Kind: "Job", Name: id, Attempt: 1},
		State:   events.StateRunning,
	}
}

func taskEvent(id string, state events.State) events.Event {
	task := job(id)
	task.State, task.CreatedAt = state, at(0)
	return event(events.TypeOf(events.KindTask, string(state)), events.Data{Task: task})
}

func podEvent(taskID, uid string, state events.State) events.Event {
	pod := &events.Pod{UID: uid, Name: uid, State: state}
	return event(events.TypeOf(events.KindPod, string(state)), events.Data{Task: job(taskID), Pod: pod})
}

// publishPods publishes one event for each of the pods numbered from up to before end.
func (r *rig) publishPods(taskID string, from, end int) {
	r.t.Helper()
	for i := from; i < end; i++ {
		r.publish(podEvent(taskID, fmt.Sprint(taskID, "-", i), events.StateRunning))
	}
}

// totals is the number of events other than gaps, of pods, and of pods that the tasks count.
const totals = `SELECT (SELECT count(*) FROM taskwire.events WHERE cluster <> '_'), (SELECT count(*) FROM taskwire.pods), sum(pods) FROM taskwire.tasks`
