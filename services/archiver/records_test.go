package archiver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestViewsBeginWithTheContractsColumns(t *testing.T) {
	r := newRig(t)
	r.start().awaitReady(true)
	for view, want := range map[string]string{
		"tasks":  "id cluster namespace api_version kind name external_id parent_name user_name attempt state cause_code cause_fault cause_summary pods restarts created_at started_at finished_at deleted_at",
		"pods":   "uid task_id cluster namespace name rank node state requests exit_code cause_code restarts created_at scheduled_at started_at finished_at deleted_at",
		"events": "id stream_seq type cluster namespace name task_id time data",
		"nodes":  "cluster name uid ready cordoned state cause_code allocatable created_at deleted_at",
		"alerts": "id cluster namespace task_id rule severity title state pods cause_code opened_at resolved_at resolution",
	} {
		got := r.sql(`SELECT string_agg(column_name, ' ' ORDER BY ordinal_position) FROM information_schema.columns
			WHERE table_schema = 'taskwire' AND table_name = '` + view + `'`)
		if !strings.HasPrefix(got+" ", want+" ") {
			t.Errorf("%s has %s\nwant %s", view, got, want)
		}
	}
	r.want(`SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace`, "0")
}

// inOneBatchAndMany holds that the records do not depend on where batches end.
func inOneBatchAndMany(t *testing.T, story []events.Event, check func(*rig)) {
	t.Parallel()
	t.Run("in one batch", func(t *testing.T) {
		r := newRig(t)
		r.publish(story...)
		r.start()
		r.settle()
		check(r)
	})
	t.Run("one at a time", func(t *testing.T) {
		r := newRig(t)
		r.start()
		for _, e := range story {
			r.publish(e)
			r.settle()
		}
		check(r)
	})
}

func TestRecordsOutliveTheirObjects(t *testing.T) {
	task := *job("train")
	task.User, task.ExternalID, task.Parent = "ada", "42", &events.ObjectRef{Kind: "CronJob", Name: "nightly"}
	task.State, task.CreatedAt, task.StartedAt, task.FinishedAt, task.DeletedAt = events.StateFailed, at(1), at(3), at(5), at(7)
	pod := events.Pod{
		UID: "p", Name: "train-0", State: events.StateFailed, Node: "gpu-1", Rank: new(3), Requests: map[string]float64{"cpu": 0.5},
		ExitCode: new(137), Restarts: 2, CreatedAt: at(1), ScheduledAt: at(2), StartedAt: at(3), FinishedAt: at(4), DeletedAt: at(6),
	}
	inOneBatchAndMany(t, []events.Event{
		taskEvent("train", events.StateRunning),
		podEvent("train", "p", events.StateRunning),
		event(events.TaskDeleted, events.Data{Task: &task, Cause: outOfMemory}),
		event(events.PodDeleted, events.Data{Task: job("train"), Pod: &pod, Cause: outOfMemory}),
	}, func(r *rig) {
		r.want(`SELECT id, cluster, namespace, api_version, kind, name, external_id, parent_name, user_name, attempt, state,
				cause_code, cause_fault, cause_summary, pods, restarts, created_at::time, started_at::time, finished_at::time, deleted_at::time
			FROM taskwire.tasks`,
			"train|prod|ml|batch/v1|Job|train|42|nightly|ada|1|failed|oom_killed|user|Out of memory.|1|2|00:00:01|00:00:03|00:00:05|00:00:07")
		r.want(`SELECT uid, task_id, cluster, namespace, name, rank, node, state, requests, exit_code, cause_code, restarts,
				created_at::time, scheduled_at::time, started_at::time, finished_at::time, deleted_at::time
			FROM taskwire.pods`,
			`p|train|prod|ml|train-0|3|gpu-1|failed|{"cpu": 0.5}|137|oom_killed|2|00:00:01|00:00:02|00:00:03|00:00:04|00:00:06`)
		r.want(`SELECT stream_seq, type, cluster, namespace, name, task_id, data->'cause'->>'exitCode' FROM taskwire.events ORDER BY time`,
			"1|taskwire.task.running|prod|ml|train|train|-",
			"2|taskwire.pod.running|prod|ml|p|train|-",
			"3|taskwire.task.deleted|prod|ml|train|train|137",
			"4|taskwire.pod.deleted|prod|ml|train-0|train|137")
	})
}

func TestTasksFollowTheStreamAndCountTheirPods(t *testing.T) {
	pod := func(taskID, uid string, attempt, restarts int) events.Event {
		e := podEvent(taskID, uid, events.StateRunning)
		e.Data.Task.Attempt, e.Data.Pod.Restarts, e.Data.Cause = attempt, restarts, outOfMemory
		return e
	}
	first, second := taskEvent("retried", events.StateFailed), taskEvent("retried", events.StateSucceeded)
	first.Data.Revision, first.Data.Cause = 9, outOfMemory
	second.Data.Revision, second.Data.Task.Attempt = 1, 2
	noTask := pod("", "b", 0, 5)
	noTask.Data.Task = nil

	inOneBatchAndMany(t, []events.Event{
		pod("retried", "a", 1, 1), first, second, pod("retried", "a", 1, 2), pod("retried", "b", 2, 0), noTask,
		pod("disowned", "c", 1, 1), pod("unseen", "c", 1, 4),
	}, func(r *rig) {
		r.want(`SELECT id, attempt, state, cause_code, pods, restarts FROM taskwire.tasks ORDER BY id`,
			"disowned|1|running|-|0|0", "retried|2|succeeded|-|2|7", "unseen|1|running|-|1|4")
		r.want(`SELECT uid, task_id, attempt FROM taskwire.pods ORDER BY uid`, "a|retried|1", "b|retried|2", "c|unseen|1")
	})
}

func TestNodesAndAlerts(t *testing.T) {
	alert := events.Alert{ID: "a", Name: "train", Rule: "failed", Severity: events.SeverityWarning, Title: "train failed", Pods: 2, OpenedAt: at(1)}
	resolved, other := alert, alert
	resolved.Resolution, resolved.ResolvedAt, other.ID = events.ResolutionRecovered, at(2), "b"
	inOneBatchAndMany(t, []events.Event{
		event(events.NodeAdded, events.Data{Node: &events.Node{UID: "1", Name: "gpu", Ready: true}}),
		event(events.NodeDeleted, events.Data{Node: &events.Node{UID: "1", Name: "gpu", DeletedAt: at(1)}}),
		event(events.NodeAdded, events.Data{Node: &events.Node{UID: "2", Name: "gpu", Ready: true, Allocatable: map[string]float64{"cpu": 8}}}),
		event(events.NodeCordoned, events.Data{Node: &events.Node{UID: "3", Name: "old", Ready: true, Cordoned: true}}),
		event(events.NodeNotReady, events.Data{Node: &events.Node{UID: "4", Name: "lost"}, Cause: &events.Cause{Code: events.CauseNodeLost}}),
		event(events.AlertOpened, events.Data{Task: job("train"), Alert: &alert, Cause: outOfMemory}),
		event(events.AlertResolved, events.Data{Task: job("train"), Alert: &resolved, Cause: outOfMemory}),
		event(events.AlertOpened, events.Data{Alert: &other}),
	}, func(r *rig) {
		r.want(`SELECT cluster, name, uid, ready, cordoned, state, cause_code, allocatable, deleted_at::time FROM taskwire.nodes ORDER BY uid`,
			"prod|gpu|1|f|f|deleted|-|-|00:00:01", `prod|gpu|2|t|f|ready|-|{"cpu": 8}|-`,
			"prod|old|3|t|t|cordoned|-|-|-", "prod|lost|4|f|f|notready|node_lost|-|-")
		r.want(`SELECT id, cluster, namespace, task_id, rule, severity, title, state, pods, cause_code, opened_at::time, resolved_at::time, resolution
			FROM taskwire.alerts ORDER BY id`,
			"a|prod|ml|train|failed|warning|train failed|resolved|2|oom_killed|00:00:01|00:00:02|recovered",
			"b|prod|ml|-|failed|warning|train failed|open|2|-|00:00:01|-|-")
	})
}

func TestUnknownKindsAreKeptButNotHeartbeatsOrPrivateRecords(t *testing.T) {
	r := newRig(t)
	logs := event("taskwire.trace.captured", events.Data{Task: job("train")})
	logs.Subject = "ml/train-0"
	r.publishEdited(logs, `"revision"`, `"trace":{"lines":["boom"],"offset":9007199254740993},"revision"`)
	r.publish(event(events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{Name: "w"}}))
	r.publishRaw("_taskwire.marker", "not JSON")
	r.start()
	r.settle()
	r.want(`SELECT type, name, task_id, data->'trace' FROM taskwire.events`, `taskwire.trace.captured|train-0|train|{"lines": ["boom"], "offset": 9007199254740993}`)
	r.want(`SELECT count(*) FROM taskwire.set_aside`, "0")
}

const partitionOfEachEvent = `SELECT name, split_part(tableoid::regclass::text, '_', 3) FROM taskwire.event_log ORDER BY stream_seq`

func (r *rig) publishAt(name string, when time.Time) {
	r.t.Helper()
	e := podEvent("train", name, events.StateRunning)
	e.Time = when
	r.publish(e)
}

func day(t time.Time) string { return t.UTC().Format("20060102") }

func TestOnlyPlausibleTimesGetPartitions(t *testing.T) {
	r := newRig(t)
	now, lastWeek := time.Now(), time.Now().AddDate(0, 0, -6)
	r.publishAt("now", now)
	r.publishAt("last-week", lastWeek)
	r.publishAt("epoch", time.Unix(0, 0))
	r.publishAt("first", time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))
	r.publishAt("last", time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*3600)))
	a := r.start()
	r.settle()
	r.want(partitionOfEachEvent, "now|"+day(now), "last-week|"+day(lastWeek), "epoch|other", "first|other", "last|other")
	r.want(`SELECT count(*) FROM pg_inherits WHERE inhparent = 'taskwire.event_log_routine'::regclass`, "3")

	task, err := a.client.Task(t.Context(), "train")
	must(t, err)
	var years []int
	for _, e := range task.Timeline {
		years = append(years, e.Time.Year())
	}
	if got, want := fmt.Sprint(years), fmt.Sprint([]int{1, 1970, lastWeek.UTC().Year(), now.UTC().Year(), 9999}); got != want {
		t.Errorf("the timeline's years are %s, want %s", got, want)
	}
}

func TestALongQueryPutsOffAPartitionButNotTheArchive(t *testing.T) {
	r := newRig(t)
	r.start().awaitReady(true)
	conn, err := pgx.Connect(t.Context(), r.database)
	must(t, err)
	_, err = conn.Exec(t.Context(), `BEGIN; SELECT count(*) FROM taskwire.events`)
	must(t, err)
	now := time.Now()
	r.publishAt("during", now)
	r.settle()
	r.want(partitionOfEachEvent, "during|other")

	_, err = conn.Exec(t.Context(), `COMMIT`)
	must(t, err)
	must(t, conn.Close(t.Context()))
	r.publishAt("after", now)
	r.settle()
	r.want(partitionOfEachEvent, "during|"+day(now), "after|"+day(now))
}
