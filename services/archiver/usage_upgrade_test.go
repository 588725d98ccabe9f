package archiver_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// migrateToVersion gives the test's database the schema of an earlier release.
func (h *harness) migrateToVersion(version int64) {
	h.t.Helper()
	h.sql(`CREATE SCHEMA taskwire`)
	db := stdlib.OpenDB(*h.connConfig())
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("internal/store/migrations"),
		goose.WithTableName("taskwire.schema_versions"), goose.WithDisableGlobalRegistry(true))
	must(h.t, err)
	_, err = provider.UpTo(h.t.Context(), version)
	must(h.t, err)
}

// insertRecordsOfVersion2 stores two tasks as the release without interruptions did. Each pod held 8 GPUs from hour 0.
// The task "ended" failed at hour 5. The task "train" is between two runs: one pod was preempted at hour 2, and its
// owner then stopped the other.
const insertRecordsOfVersion2 = `
INSERT INTO taskwire.task_records (
	id, cluster, namespace, kind, name, attempt, state, finished_at, listed_at, task, stamp, placeholder, terms
)
SELECT id, 'prod', 'ml', 'Job', id, 1, state, finished_at, '2020-01-01', '{}', 0, false, ''
FROM (VALUES
	('ended', 'failed', timestamptz '2020-01-01 05:00'),
	('train', 'running', NULL)
) tasks (id, state, finished_at);

INSERT INTO taskwire.failed_attempts VALUES ('ended', 1, 'oom_killed', 'user', 0);

INSERT INTO taskwire.pod_records (
	uid, name, task_id, state, cause_code, cause_fault, root_code, root_fault, finished_at,
	attempt, cluster, namespace, kind, long_running, restarts, created_at, scheduled_at,
	milli_gpus, milli_cpus, pod, stamp
)
SELECT uid, uid, task_id, state, cause_code, cause_fault, root_code, root_fault, finished_at::timestamptz,
	1, 'prod', 'ml', 'Job', false, 0, '2020-01-01', '2020-01-01',
	8000, 1000, '{}', 0
FROM (VALUES
	('last', 'ended', 'failed', 'oom_killed', 'user', 'oom_killed', 'user', '2020-01-01 05:00'),
	('root', 'train', 'failed', 'preempted', 'infrastructure', NULL, NULL, '2020-01-01 02:00'),
	('victim', 'train', 'stopped', NULL, NULL, NULL, NULL, '2020-01-01 03:00')
) pods (uid, task_id, state, cause_code, cause_fault, root_code, root_fault, finished_at)`

func TestAnUpgradeKeepsTheFiguresOfOlderRows(t *testing.T) {
	h := newHarness(t)
	h.migrateToVersion(2)
	h.sql(insertRecordsOfVersion2)
	r := h.start()
	r.awaitReady()
	const asStored = "oom_killed user 40, kept 24, preempted infrastructure 16"
	r.wantGPUHours("after the upgrade", asStored)

	// The old failure is reported again when its objects are deleted. Checkpoints do not reach back to it.
	taskDeleted := failedTaskEvent("ended", hour(0), hour(5), outOfMemory)
	taskDeleted.Data.Task.Annotations = map[string]string{events.CheckpointAnnotation: "30m"}
	h.publish(taskDeleted, gpuPod{task: "ended", uid: "last", gpus: 8, from: hour(0), until: hour(5)}.failed())
	h.awaitArchived()
	r.wantGPUHours("after more events of the old failure", asStored)

	// An interruption that is reported after the upgrade finds its victim among the older rows.
	interruption := interruptionBy(1, "root", events.CausePreempted, hour(2))
	interruption.Cause.Fault = events.FaultInfrastructure
	h.publish(interruptionEvent(events.TaskInterrupted, interruption))
	h.awaitArchived()
	r.wantGPUHours("after the interruption", "oom_killed user 40, preempted infrastructure 40")
}

// insertRecordsOfVersion5 stores what the release without models and labels did. Each pod held 2 GPUs for 10 hours.
// Retention has removed the pod "pruned", and the seconds before hour 24. The pod "straddling" began before that.
const insertRecordsOfVersion5 = `
INSERT INTO taskwire.node_records (cluster, name, uid, id, ready, cordoned, created_at, stamp, node)
VALUES ('prod', 'n', 'n', 'n', true, false, '2019-01-01', 0,
	'{"accelerators": [{"resource": "nvidia.com/gpu", "count": 8, "model": "H100"}]}');

INSERT INTO taskwire.task_records (
	id, cluster, namespace, kind, name, attempt, state, listed_at, task, stamp, placeholder, terms
)
VALUES ('train', 'prod', 'ml', 'Job', 'train', 1, 'running', '2020-01-01',
	'{"labels": {"team": "vision"}}', 0, false, '');

INSERT INTO taskwire.interruption_records (
	task_id, number, attempt, cluster, namespace, cause_code, cause_fault, cause_at, interrupted_at, interruption, stamp
)
VALUES ('train', 1, 1, 'prod', 'ml', 'preempted', 'infrastructure', '2020-01-02 05:00Z', '2020-01-02 05:00Z', '{}', 0);

INSERT INTO taskwire.pod_records (
	uid, name, node, state, created_at, scheduled_at, finished_at,
	task_id, attempt, cluster, namespace, kind, long_running, restarts, milli_gpus, milli_cpus, pod, stamp
)
SELECT uid, uid, node, state, began, began, CASE WHEN state <> 'running' THEN began + interval '10 hours' END,
	'train', 1, 'prod', 'ml', 'Job', false, 0, 2000, 0, '{"requests": {"nvidia.com/gpu": 2}}', 0
FROM (VALUES
	('pruned', 'n', 'succeeded', timestamptz '2020-01-01 01:00Z'),
	('straddling', 'n', 'failed', '2020-01-01 19:00Z'),
	('elsewhere', 'a node that has gone', 'succeeded', '2020-01-03 00:00Z'),
	('live', 'n', 'running', '2020-01-31 14:00Z')
) pods (uid, node, state, began);

DELETE FROM taskwire.pod_records WHERE uid = 'pruned';
UPDATE taskwire.usage_horizon SET horizon = '2020-01-01 12:00Z', exact_from = taskwire.seconds('2020-01-02 00:00Z');
DELETE FROM taskwire.usage_steps WHERE width < 86400 AND start < taskwire.seconds('2020-01-02 00:00Z')`

func TestAnUpgradeGivesOldUsageWhatItsRecordsStillTell(t *testing.T) {
	h := newHarness(t)
	h.migrateToVersion(5)
	h.sql(insertRecordsOfVersion5)
	r := h.start()
	r.awaitReady()

	describe := func(h api.Hours) string { return fmt.Sprint(h.GPUHours, h.LostGPUHours, h.Interruptions) }
	check := func() {
		t.Helper()
		const total = "total 80 20 1"
		r.wantFigures(january("namespace"), describe, "ml 80 20 1", total)
		r.wantFigures(january("label:team,model"), describe, "H100 vision 40 20 1", "20 0 0", "vision 20 0 0", total)
		r.wantFigures(january("task"), describe, "ml train 60 20 1", "ml 20 0 0", total)
	}
	check()
	report := r.usage(january("task"))
	if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "A row with no task") {
		t.Errorf("the notes are %q", report.Notes)
	}

	// Retention may have removed nodes of the first day, so the capacity is known only from the second.
	secondDay := r.usage(api.UsageQuery{Since: "2020-01-02", Until: "2020-01-03"})
	got := figure(report.Total.CapacityGPUHours) + " " + figure(secondDay.Total.CapacityGPUHours)
	if got != "none 192" {
		t.Errorf("the capacity of the month and of its second day is %s", got)
	}

	h.prune(store.Cutoffs{Events: hour(0), Pods: hour(24), Tasks: hour(0)})
	check()
}
