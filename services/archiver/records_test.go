package archiver_test

// This file tests the rows that events become, as the SQL views show them.

import (
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// People query the views directly, so a view may gain columns at its end but must keep these.
func TestViewsBeginWithThePromisedColumns(t *testing.T) {
	h := newHarness(t)
	h.start().awaitReady()

	for view, want := range map[string]string{
		"tasks": "id cluster namespace api_version kind name external_id parent_name user_name attempt state " +
			"cause_code cause_fault cause_summary pods restarts created_at started_at finished_at deleted_at",
		"pods": "uid task_id cluster namespace name rank node state requests exit_code cause_code restarts " +
			"created_at scheduled_at started_at finished_at deleted_at",
		"interruptions": "task_id cluster namespace attempt number cause_code cause_fault cause_summary cause " +
			"pod rank node interrupted_at resumed_at",
		"events": "id stream_seq type cluster namespace name task_id time data",
		"nodes":  "cluster name uid ready cordoned state cause_code allocatable created_at deleted_at",
		"alerts": "id cluster namespace task_id rule severity title state pods cause_code " +
			"opened_at resolved_at resolution",
	} {
		got := h.sql(`
			SELECT string_agg(column_name, ' ' ORDER BY ordinal_position)
			FROM information_schema.columns
			WHERE table_schema = 'taskwire' AND table_name = '` + view + `'`)
		// The spaces stop a column from matching a longer name.
		if !strings.HasPrefix(got+" ", want+" ") {
			t.Errorf("%s has %s\nwant %s", view, got, want)
		}
	}

	// The archiver creates nothing in the schema "public".
	h.wantRows(`SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace`, "0")
}

func TestRecordsOutliveTheirObjects(t *testing.T) {
	deletedTask := job("train")
	deletedTask.User = "ada"
	deletedTask.ExternalID = "42"
	deletedTask.Parent = &events.ObjectRef{Kind: "CronJob", Name: "nightly"}
	deletedTask.State = events.StateFailed
	deletedTask.CreatedAt = second(1)
	deletedTask.StartedAt = second(3)
	deletedTask.FinishedAt = second(5)
	deletedTask.DeletedAt = second(7)
	deletedPod := &events.Pod{
		UID:         "p",
		Name:        "train-0",
		State:       events.StateFailed,
		Node:        "gpu-1",
		Rank:        new(3),
		Requests:    map[string]float64{"cpu": 0.5},
		ExitCode:    new(137),
		Restarts:    2,
		CreatedAt:   second(1),
		ScheduledAt: second(2),
		StartedAt:   second(3),
		FinishedAt:  second(4),
		DeletedAt:   second(6),
	}
	published := []events.Event{
		taskEvent("train", events.StateRunning),
		podEvent("train", "p", events.StateRunning),
		newEvent(events.TaskDeleted, events.Data{Task: deletedTask, Cause: outOfMemory}),
		newEvent(events.PodDeleted, events.Data{Task: job("train"), Pod: deletedPod, Cause: outOfMemory}),
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		h.wantRows(`
			SELECT id, cluster, namespace, api_version, kind, name, external_id, parent_name, user_name, attempt, state,
				cause_code, cause_fault, cause_summary, pods, restarts,
				created_at::time, started_at::time, finished_at::time, deleted_at::time
			FROM taskwire.tasks`,
			"train|prod|ml|batch/v1|Job|train|42|nightly|ada|1|failed|"+
				"oom_killed|user|Out of memory.|1|2|"+
				"00:00:01|00:00:03|00:00:05|00:00:07",
		)
		h.wantRows(`
			SELECT uid, task_id, cluster, namespace, name, rank, node, state, requests, exit_code, cause_code, restarts,
				created_at::time, scheduled_at::time, started_at::time, finished_at::time, deleted_at::time
			FROM taskwire.pods`,
			`p|train|prod|ml|train-0|3|gpu-1|failed|{"cpu": 0.5}|137|oom_killed|2|`+
				"00:00:01|00:00:02|00:00:03|00:00:04|00:00:06",
		)
		h.wantRows(`
			SELECT stream_seq, type, cluster, namespace, name, task_id, data->'cause'->>'exitCode'
			FROM taskwire.events
			ORDER BY time`,
			"1|taskwire.task.running|prod|ml|train|train|-",
			"2|taskwire.pod.running|prod|ml|p|train|-",
			"3|taskwire.task.deleted|prod|ml|train|train|137",
			"4|taskwire.pod.deleted|prod|ml|train-0|train|137",
		)
	})
}

func TestTasksFollowTheStreamAndCountTheirPods(t *testing.T) {
	restartedPod := func(taskID, uid string, attempt, restarts int) events.Event {
		e := podEvent(taskID, uid, events.StateRunning)
		e.Data.Task.Attempt = attempt
		e.Data.Pod.Restarts = restarts
		e.Data.Cause = outOfMemory
		return e
	}
	// The second attempt has the lower revision. It must still win, because it is later in the stream.
	firstAttempt := taskEvent("retried", events.StateFailed)
	firstAttempt.Data.Revision = 9
	firstAttempt.Data.Cause = outOfMemory
	secondAttempt := taskEvent("retried", events.StateSucceeded)
	secondAttempt.Data.Revision = 1
	secondAttempt.Data.Task.Attempt = 2
	// An event that names no task leaves its pod in the task that it had.
	podWithoutTask := restartedPod("", "b", 0, 5)
	podWithoutTask.Data.Task = nil

	published := []events.Event{
		restartedPod("retried", "a", 1, 1),
		firstAttempt,
		secondAttempt,
		restartedPod("retried", "a", 1, 2),
		restartedPod("retried", "b", 2, 0),
		podWithoutTask,
		// Pod "c" moves from one task to another. Neither has an event of its own.
		restartedPod("disowned", "c", 1, 1),
		restartedPod("unseen", "c", 1, 4),
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		h.wantRows(`SELECT id, attempt, state, cause_code, pods, restarts FROM taskwire.tasks ORDER BY id`,
			"disowned|1|running|-|0|0",
			"retried|2|succeeded|-|2|7",
			"unseen|1|running|-|1|4",
		)
		h.wantRows(`SELECT uid, task_id, attempt FROM taskwire.pods ORDER BY uid`,
			"a|retried|1",
			"b|retried|2",
			"c|unseen|1",
		)
	})
}

func TestNodesAndAlertsAreStoredAsOfTheirLatestEvent(t *testing.T) {
	opened := events.Alert{
		ID:       "a",
		Name:     "train",
		Rule:     "failed",
		Severity: events.SeverityWarning,
		Title:    "train failed",
		Pods:     2,
		OpenedAt: second(1),
	}
	resolved := opened
	resolved.Resolution = events.ResolutionRecovered
	resolved.ResolvedAt = second(2)
	withoutTask := opened
	withoutTask.ID = "b"

	// This node has the name of a deleted one, but another uid, and so gets a row of its own.
	replacement := &events.Node{UID: "2", Name: "gpu", Ready: true, Allocatable: map[string]float64{"cpu": 8}}
	cordoned := &events.Node{UID: "3", Name: "old", Ready: true, Cordoned: true}
	lost := &events.Node{UID: "4", Name: "lost"}
	published := []events.Event{
		newEvent(events.NodeAdded, events.Data{Node: &events.Node{UID: "1", Name: "gpu", Ready: true}}),
		newEvent(events.NodeDeleted, events.Data{Node: &events.Node{UID: "1", Name: "gpu", DeletedAt: second(1)}}),
		newEvent(events.NodeAdded, events.Data{Node: replacement}),
		newEvent(events.NodeCordoned, events.Data{Node: cordoned}),
		newEvent(events.NodeNotReady, events.Data{Node: lost, Cause: &events.Cause{Code: events.CauseNodeLost}}),
		newEvent(events.AlertOpened, events.Data{Task: job("train"), Alert: &opened, Cause: outOfMemory}),
		newEvent(events.AlertResolved, events.Data{Task: job("train"), Alert: &resolved, Cause: outOfMemory}),
		newEvent(events.AlertOpened, events.Data{Alert: &withoutTask}),
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		h.wantRows(`
			SELECT cluster, name, uid, ready, cordoned, state, cause_code, allocatable, deleted_at::time
			FROM taskwire.nodes
			ORDER BY uid`,
			"prod|gpu|1|f|f|deleted|-|-|00:00:01",
			`prod|gpu|2|t|f|ready|-|{"cpu": 8}|-`,
			"prod|old|3|t|t|cordoned|-|-|-",
			"prod|lost|4|f|f|notready|node_lost|-|-",
		)
		h.wantRows(`
			SELECT id, cluster, namespace, task_id, rule, severity, title, state, pods, cause_code,
				opened_at::time, resolved_at::time, resolution
			FROM taskwire.alerts
			ORDER BY id`,
			"a|prod|ml|train|failed|warning|train failed|resolved|2|oom_killed|00:00:01|00:00:02|recovered",
			"b|prod|ml|-|failed|warning|train failed|open|2|-|00:00:01|-|-",
		)
	})
}

func TestUnknownKindsAreKeptButNotHeartbeatsOrPrivateRecords(t *testing.T) {
	h := newHarness(t)
	unknownKind := newEvent("taskwire.trace.captured", events.Data{Task: job("train")})
	unknownKind.Subject = "ml/train-0"
	// The offset is 2^53 + 1, which would be rounded if it passed through a float64.
	h.publishEdited(unknownKind, `"revision"`, `"trace":{"lines":["boom"],"offset":9007199254740993},"revision"`)
	h.publish(heartbeatEvent())
	h.publishRaw("_taskwire.marker", "not JSON")
	h.start()
	h.awaitArchived()

	h.wantRows(`SELECT type, name, task_id, data->'trace' FROM taskwire.events`,
		`taskwire.trace.captured|train-0|train|{"lines": ["boom"], "offset": 9007199254740993}`,
	)
	h.wantRows(`SELECT count(*) FROM taskwire.set_aside`, "0")
}

// A Kubernetes Event may name only its object's uid. The archive finds the task, whether it learns of that object
// before the Event, after it, or in the same batch.
func TestAKubernetesEventGetsItsTaskWhicheverCameFirst(t *testing.T) {
	h := newHarness(t)
	warningAbout := func(uid string) events.Event {
		warning := &events.KubeEvent{Name: uid, Object: events.ObjectRef{UID: uid}}
		return newEvent(events.EventWarning, events.Data{Event: warning})
	}
	h.publish(
		warningAbout("same-batch"),
		podEvent("train", "same-batch", events.StateRunning),
		warningAbout("early"),
		warningAbout("job"),
		warningAbout("never-seen"),
	)
	h.start()
	h.awaitArchived()

	h.publish(
		podEvent("train", "early", events.StateRunning),
		taskEvent("job", events.StateRunning),
		podEvent("train", "late", events.StateFailed),
	)
	h.awaitArchived()
	h.publish(warningAbout("late"))
	h.awaitArchived()

	h.wantRows(`SELECT name, task_id FROM taskwire.events WHERE type = 'taskwire.event.warning' ORDER BY stream_seq`,
		"same-batch|train",
		"early|train",
		"job|job",
		"never-seen|-",
		"late|train",
	)
}

func TestADeletedTaskOrPodCanComeBack(t *testing.T) {
	h := newHarness(t)
	task := taskEvent("train", events.StateUnknown)
	task.Data.Task.DeletedAt = second(5)
	pod := podEvent("train", "p", events.StateUnknown)
	pod.Data.Pod.DeletedAt = second(5)
	h.publish(task, pod)
	h.start()
	h.awaitArchived()

	h.publish(taskEvent("train", events.StateRunning), podEvent("train", "p", events.StateRunning))
	h.awaitArchived()
	h.wantRows(`SELECT t.state, t.deleted_at, t.pods, p.state, p.deleted_at FROM taskwire.tasks t, taskwire.pods p`,
		"running|-|1|running|-",
	)
}
