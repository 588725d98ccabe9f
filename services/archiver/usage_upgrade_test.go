package archiver_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/taskwire/taskwire/pkg/events"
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
