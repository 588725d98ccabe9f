package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// test/e2e runs `wait` against a real archiver. These tests script the orders of events that it cannot.

var waitBegan = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// archiveMoment is what a scripted archiver answers during one poll. Times are seconds after waitBegan.
type archiveMoment struct {
	now, heard int
	tasks      []api.Task
	// status, if set, is answered by a proxy in the archiver's place.
	status int
}

// startScriptedArchiver moves on to the next moment with each list of tasks, and stays at the last.
func startScriptedArchiver(t *testing.T, moments ...archiveMoment) string {
	var mu sync.Mutex
	next := 0
	var current archiveMoment
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		upcoming := moments[min(next, len(moments)-1)]
		var answer any
		switch {
		case upcoming.status != 0:
			next++
			w.WriteHeader(upcoming.status)
		case r.URL.Path == api.OverviewPath:
			cluster := api.ClusterStatus{Cluster: "prod", HeardAt: afterBegan(upcoming.heard), Fresh: true}
			answer = api.Overview{Until: afterBegan(upcoming.now), Clusters: []api.ClusterStatus{cluster}}
		case r.URL.Path == api.TasksPath:
			next++
			current = upcoming
			answer = api.List[api.Task]{Items: append([]api.Task{}, current.tasks...)}
		default:
			isAsked := func(task api.Task) bool { return strings.HasSuffix(r.URL.Path, "/"+task.ID) }
			task := current.tasks[slices.IndexFunc(current.tasks, isAsked)]
			answer = api.TaskDetail{Task: task, Timeline: []api.Event{}}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func afterBegan(seconds int) time.Time { return waitBegan.Add(time.Duration(seconds) * time.Second) }

// trainJob is a Job ml/train. It has a cause if it is given a fault.
func trainJob(id string, created int, state events.State, fault events.Fault) api.Task {
	task := api.Task{Cluster: "prod", Namespace: "ml"}
	task.TaskRef = events.TaskRef{ID: id, Kind: "Job", Name: "train", Attempt: 1}
	task.CreatedAt = afterBegan(created)
	task.State = state
	if fault != "" {
		task.Cause = &events.Cause{Code: events.CauseEvicted, Fault: fault, Summary: "Why " + id + " failed."}
	}
	return task
}

func TestWaitAnswersForTheRightTaskAtTheRightTime(t *testing.T) {
	only := func(tasks ...api.Task) []api.Task { return tasks }
	old := trainJob("old", -600, events.StateSucceeded, "")
	oldDeleted := old
	oldDeleted.DeletedAt = afterBegan(-1)
	oldRunning := trainJob("old", -600, events.StateRunning, "")
	oldStopped := trainJob("old", -600, events.StateStopped, "")
	sameSecond := trainJob("old", 0, events.StateStopped, "")
	sameSecond.DeletedAt = afterBegan(0)
	elsewhere := old
	elsewhere.Namespace = "vision"

	evicted := trainJob("new", 0, events.StateFailed, events.FaultInfrastructure)
	retrying := trainJob("new", 0, events.StateRunning, events.FaultUser)
	exited := trainJob("new", 0, events.StateFailed, events.FaultUser)
	exited.Cause.Code = events.CauseExitCode
	reading := exited
	reading.ReadingLogs = true

	for name, test := range map[string]struct {
		args    string
		moments []archiveMoment
		status  int
		says    string
	}{
		"an id needs no watcher": {"old", []archiveMoment{{heard: -500, tasks: only(old)}}, 0, "It succeeded."},
		"an unknown fault": {
			"new -o json",
			[]archiveMoment{{tasks: only(trainJob("new", 0, events.StateFailed, events.FaultUnknown))}},
			10, `"fault":"unknown"`,
		},
		"an unknown end": {
			"new", []archiveMoment{{tasks: only(trainJob("new", 0, events.StateUnknown, ""))}}, 12, "not seen",
		},
		"the archive is behind": {"train", []archiveMoment{
			{heard: -5, tasks: only(old)},
			{now: 60, heard: -4, tasks: only(old)},
			{now: 61, heard: 3, tasks: only(oldDeleted)},
			{now: 62, heard: 60, tasks: only(evicted, oldDeleted)},
		}, 11, "Why new failed."},
		"the earlier task is replaced while it runs": {"train", []archiveMoment{
			{tasks: only(oldRunning)},
			{now: 4, heard: 4, tasks: only(oldStopped)},
			{now: 5, heard: 5, tasks: only(evicted, oldStopped)},
		}, 11, "Why new failed."},
		"both were created in one second": {"train", []archiveMoment{
			{tasks: only(sameSecond)}, {now: 20, heard: 20, tasks: only(sameSecond, evicted)},
		}, 11, "Why new failed."},
		"no other task follows": {"train", []archiveMoment{
			{tasks: only(oldDeleted)}, {now: 20, heard: 20, tasks: only(oldDeleted)},
		}, 0, "It succeeded."},
		"a later task takes the name of the one that was waited for": {"train", []archiveMoment{
			{tasks: only(oldRunning)},
			{now: 4, heard: 4, tasks: only(oldRunning)},
			{now: 9, heard: 9, tasks: only(evicted, oldStopped)},
		}, 12, "deleted it"},
		"earlier tasks are ruled out": {"train --created-after 2026-01-01T03:00:00.7Z", []archiveMoment{
			{tasks: only(old)},
			{now: 60, heard: 60, tasks: only(old)},
			{now: 61, heard: 61, tasks: only(evicted, old)},
		}, 11, "Why new failed."},
		"a retry, and logs that come late": {"new", []archiveMoment{
			{tasks: only(retrying)}, {tasks: only(reading)}, {tasks: only(exited)}, {tasks: only(evicted)},
		}, 11, "Why new failed."},
		"the archiver is away": {"new", []archiveMoment{
			{status: http.StatusBadGateway},
			{status: http.StatusNotFound},
			{},
			{status: http.StatusNotFound},
			{tasks: only(evicted)},
		}, 11, "502 Bad Gateway"},
		"another server":   {"new", []archiveMoment{{status: http.StatusNotFound}}, 1, "set --server"},
		"two namespaces":   {"train", []archiveMoment{{tasks: only(old, elsewhere)}}, 1, "prod:vision/train"},
		"a time-out":       {"new --timeout 3s", []archiveMoment{{tasks: only(retrying)}}, 1, "it is running"},
		"a bare number":    {"new --timeout 30", nil, 2, "--timeout"},
		"a negative limit": {"new --timeout -1s", nil, 2, "--timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startScriptedArchiver(t, test.moments...)
			result := run(strings.Fields("wait --timeout 1m --server " + server + " " + test.args)...)
			if result.status != test.status || !strings.Contains(result.stdout+result.stderr, test.says) {
				t.Errorf("want status %d and %q, but %s", test.status, test.says, result)
			}
		})
	}
}
