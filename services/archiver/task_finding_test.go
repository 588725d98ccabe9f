package archiver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestTasksCanBeListedByWhenTheyEnded(t *testing.T) {
	h := newHarness(t)
	stopped := taskEvent("stopped", events.StateStopped)
	stopped.Data.Task.DeletedAt = hour(50)
	h.publish(
		failedTaskEvent("long", hour(0), hour(90), outOfMemory),
		failedTaskEvent("tie-a", hour(70), hour(80), nil),
		failedTaskEvent("tie-b", hour(60), hour(80), outOfMemory),
		failedTaskEvent("short", hour(71), hour(72), nil),
		stopped,
		taskEvent("running", events.StateRunning),
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.TasksPath, "id", map[string]string{
		"sort=ended":                            "long tie-b tie-a short stopped",
		"sort=ended&state=failed":               "long tie-b tie-a short",
		"sort=ended&q=memory":                   "long tie-b",
		"sort=ended&since=" + rfc3339(hour(75)): "long tie-b tie-a",
		"sort=created&state=failed":             "short tie-a tie-b long",
	})
	if got := r.taskIDs(api.TaskQuery{Sort: api.SortByEnd, Limit: 1}); fmt.Sprint(got) != "[long]" {
		t.Errorf("the client lists %v first", got)
	}
}

func TestTasksAreFoundByTheirCausesAndTheirPodsNames(t *testing.T) {
	h := newHarness(t)
	cannotPull := &events.Cause{Code: events.CauseImagePull, Reason: "ErrImagePull"}
	gpuIsFull := &events.Cause{Code: events.CauseExitCode, Signature: "cuda_oom"}
	labelled := failedTaskEvent("etl", hour(3), hour(9), outOfMemory)
	labelled.Data.Task.Labels = map[string]string{"team": "data"}
	theirPod := podEvent("pull", "theirs", events.StateRunning)
	theirPod.Data.Namespace = "secret"
	h.publish(
		failedTaskEvent("worker-x7k2p-copy", hour(4), hour(9), nil),
		labelled,
		failedTaskEvent("worker-x7k2p-old", hour(2), hour(9), gpuIsFull),
		failedTaskEvent("pull", hour(1), hour(9), cannotPull),
		podEvent("etl", "worker-x7k2p", events.StateFailed),
		theirPod,
	)
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.TasksPath, "id", map[string]string{
		"q=oom":                               "etl worker-x7k2p-old",
		"q=OOMKilled":                         "etl",
		"q=ErrImagePull":                      "pull",
		"q=cuda_oom":                          "worker-x7k2p-old",
		"q=worker-x7k2p":                      "worker-x7k2p-copy etl worker-x7k2p-old",
		"q=+pod/Worker-x7k2p+":                "etl",
		"q=worker-x7k2p&selector=team%3Ddata": "etl",
		"q=worker-x7k2p&selector=!team":       "worker-x7k2p-copy worker-x7k2p-old",
		"q=worker-x7k2p&state=running":        "",
		"q=theirs":                            "pull",
	})

	limited := newDirectAPI(t, h.databaseURL).withScope([]string{"ml"})
	if _, body := limited.get(api.TasksPath + "?q=theirs"); !strings.Contains(body, `"items":[]`) {
		t.Errorf("a pod outside the scope finds %s", body)
	}
}

func TestAnUpgradeMakesOlderCausesSearchable(t *testing.T) {
	h := newHarness(t)
	h.migrateToVersion(2)
	h.sql(`
INSERT INTO taskwire.task_records (
	id, cluster, namespace, kind, name, attempt, state, cause_code, cause, listed_at, task, stamp, placeholder, terms
)
SELECT id, 'prod', 'ml', 'Job', id, 1, 'failed', code, cause::jsonb, '2020-01-01', '{}', 0, false, id::tsvector
FROM (VALUES
	('a', 'oom_killed', '{}'),
	('b', 'exit_code', '{"reason": "ContainerCannotRun", "signature": "gpu_ecc"}'),
	('c', NULL, NULL)
) tasks (id, code, cause)`)
	h.publish(heartbeatEvent())
	r := h.start()
	r.awaitReady()
	h.awaitArchived()

	r.wantLists(api.TasksPath, "id", map[string]string{
		"q=OOMKilled":          "a",
		"q=ContainerCannotRun": "b",
		"q=b+gpu_ecc":          "b",
	})
}

func TestAnEmptyListSaysIfItsFilterIsNotKnown(t *testing.T) {
	h := newHarness(t)
	h.publish(failedTaskEvent("future", hour(0), hour(1), &events.Cause{Code: "sunspots"}))
	r := h.start()
	h.awaitArchived()

	for target, wantStart := range map[string]string{
		api.TasksPath + "?cause=oom":                 `No cause has the code "oom". Did you mean oom_killed?`,
		api.TasksPath + "?cause=bad_luck":            `No cause has the code "bad_luck". The codes are oom_killed, `,
		api.EventsPath + "?type=taskwire.event.warn": `No event has the type "taskwire.event.warn". The verbs of event`,
		api.EventsPath + "?type=taskwire.job.failed": `No event has the type "taskwire.job.failed". The kinds are pod`,
		api.TasksPath + "?cause=oom_killed":          "",
		api.TasksPath + "?cause=sunspots":            "", // A newer watcher's code finds its tasks.
	} {
		var got api.List[any]
		r.get(target, &got)
		if !strings.HasPrefix(got.Hint, wantStart) || (got.Hint == "") != (wantStart == "") {
			t.Errorf("%s has the hint %q, want %q", target, got.Hint, wantStart)
		}
	}
}

func TestAnEventThatCameBeforeItsPodNamesItsTask(t *testing.T) {
	earlyWarning := func(namespace string) events.Event {
		e := newEvent(events.EventWarning, events.Data{
			Event: &events.KubeEvent{Name: "mount", Object: events.ObjectRef{Kind: "Pod", UID: "p"}},
		})
		e.Data.Namespace = namespace
		return e
	}
	published := []events.Event{earlyWarning("ml"), earlyWarning("web"), podEvent("train", "p", events.StateRunning)}

	inOneBatchAndInMany(t, published, func(h *harness) {
		caller := newDirectAPI(h.t, h.databaseURL)
		const task = `"task": {"id": "train", "kind": "Job", "name": "train", "attempt": 1}`
		if _, body := caller.get(api.SearchPath + "?namespace=ml"); !strings.Contains(body, task) {
			h.t.Errorf("the Event names no task: %s", body)
		}
		if _, body := caller.get(api.SearchPath + "?namespace=web"); strings.Contains(body, "train") {
			h.t.Errorf("an Event of another namespace names the task: %s", body)
		}
	})
}
