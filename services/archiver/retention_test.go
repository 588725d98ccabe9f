package archiver_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// shortestRetention keeps what has ended for a nanosecond. Zero would mean the defaults.
var shortestRetention = archiver.Retention{Events: time.Nanosecond, Pods: time.Nanosecond, Tasks: time.Nanosecond}

// selectContents sums up the archive in one row, as "events / pods / tasks / nodes / alerts". An event is given as its
// type without "taskwire.", and an empty list as "-".
const selectContents = `
SELECT concat_ws(' / ',
	(SELECT coalesce(string_agg(substr(type, 10), ' ' ORDER BY stream_seq), '-') FROM taskwire.events),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.pods),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.tasks),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.nodes),
	(SELECT coalesce(string_agg(id, ' ' ORDER BY id), '-') FROM taskwire.alerts))`

// countBookkeepingRows counts what the archiver keeps for its own use. It leaves out the usage of a pod that is still
// waiting and has no GPUs, which is in a row at the end of time.
const countBookkeepingRows = `
SELECT count(*) FROM (
	SELECT FROM taskwire.event_ids
	UNION ALL
	SELECT FROM taskwire.failed_attempts
	UNION ALL
	SELECT FROM taskwire.container_runs
	UNION ALL
	SELECT FROM taskwire.task_usage WHERE NOT is_live
	UNION ALL
	SELECT FROM taskwire.node_capacities WHERE deleted_at IS NOT NULL
	UNION ALL
	SELECT FROM taskwire.usage_steps WHERE start < taskwire.seconds('infinity') OR gpu <> 0 OR waiting = 0
) kept`

// pruneAfterDays applies the default retention as it will be some days from now.
func (h *harness) pruneAfterDays(days int) {
	h.t.Helper()
	now := time.Now()
	h.prune(store.Cutoffs{
		Events: now.AddDate(0, 0, days-7),
		Pods:   now.AddDate(0, 0, days-90),
		Tasks:  now.AddDate(0, 0, days-400),
	})
}

func TestEachKindOfRecordIsKeptForItsRetention(t *testing.T) {
	h := newHarness(t)
	now := time.Now().Truncate(time.Second).Add(-time.Minute)
	// This event gets a partition for its day. The others are dated 2020, and so get none.
	livePod := podEvent("site", "live", events.StateRunning)
	livePod.Time = now

	deadPod := podEvent("train", "dead", events.StateFailed)
	deadPod.Data.Pod.Requests = map[string]float64{gpuResource: 2}
	deadPod.Data.Pod.ScheduledAt = now.Add(-time.Hour)
	deadPod.Data.Pod.FinishedAt = now
	deadPod.Data.Pod.DeletedAt = now
	failedTask := taskEvent("train", events.StateFailed)
	failedTask.Data.Task.DeletedAt = now
	failedTask.Data.Cause = &events.Cause{Code: events.CauseOOMKilled, Pod: "dead"}
	deletedNode := nodeEvent("gone", second(0), nil)
	deletedNode.Type = events.NodeDeleted
	deletedNode.Data.Node.DeletedAt = now
	resolvedAlert := alertEvent("over", events.AlertResolved)
	resolvedAlert.Data.Alert.ResolvedAt = now
	h.publish(
		livePod,
		podEvent("train", "dead", events.StateRunning),
		deadPod,
		logEvent("train", "dead"),
		logEvent("train", "bystander"),
		failedTask,
		nodeEvent("here", second(1), nil),
		nodeEvent("here", second(2), nil),
		deletedNode,
		resolvedAlert,
		alertEvent("open", events.AlertOpened),
	)
	r := h.start()
	h.awaitArchived()

	const (
		routineEvents = "pod.running pod.running "
		troubleEvents = "pod.failed log.captured log.captured task.failed " +
			"node.updated node.updated node.deleted alert.resolved alert.opened"
		allRecords = " / dead live / site train / gone here / open over"
	)
	h.pruneAfterDays(6)
	h.wantRows(selectContents, routineEvents+troubleEvents+allRecords)

	// After 7 days the routine events go, with their day's partition.
	h.pruneAfterDays(89)
	h.wantRows(selectContents, troubleEvents+allRecords)
	h.wantRows(countRoutinePartitions, "1")

	// After 90 days the pods, nodes and alerts that have ended go. Two events stay: the log of the pod that the task
	// blames, and the latest state of the node that still exists.
	h.pruneAfterDays(399)
	h.wantRows(selectContents, "log.captured node.updated / live / site train / here / open")
	task := r.task("train")
	if task.Cause.Code != events.CauseOOMKilled || task.PodsOmitted != 1 {
		t.Errorf("without its pods, the task is %+v", task)
	}
	wantOneLog(t, task, "bye from dead")
	if got := r.usage(api.UsageQuery{}).Total.GPUHours; got != 2 {
		t.Errorf("without its pods, the task has %v GPU-hours, want 2", got)
	}

	// After 400 days the task goes too, with its log and its usage.
	h.pruneAfterDays(402)
	h.wantRows(selectContents, "node.updated / live / site / here / open")
	h.wantRows(countBookkeepingRows, "0")
	if notes := r.usage(api.UsageQuery{}).Notes; len(notes) != 1 || !strings.Contains(notes[0], "keeps no usage") {
		t.Errorf("a window that retention has emptied has the notes %q", notes)
	}
}

func TestARunningArchiverPrunes(t *testing.T) {
	h := newHarness(t)
	deleted := taskEvent("train", events.StateSucceeded)
	deleted.Data.Task.DeletedAt = second(5)
	h.publish(deleted, taskEvent("site", events.StateRunning))

	// Unlike the harness's archivers, this one leaves Config.Env at its defaults.
	cfg := archiver.Config{
		NATS:        services.NATS{URL: h.natsURL},
		DatabaseURL: h.databaseURL,
		Retention:   shortestRetention,
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- archiver.Run(ctx, cfg) }()
	defer func() {
		cancel()
		must(t, <-done)
	}()

	h.awaitRows(selectContents, "- / - / site / - / -")
}

func TestRetentionsThatAreNegativeOrOutOfOrderAreRefused(t *testing.T) {
	for retention, wantInError := range map[archiver.Retention]string{
		{Events: -1}:                 "negative",
		{Pods: time.Hour}:            "--keep-events is longer",
		{Tasks: 30 * 24 * time.Hour}: "--keep-pods is longer",
	} {
		err := archiver.Config{Retention: retention}.Validate()
		if !usage.Is(err) || !strings.Contains(err.Error(), wantInError) {
			t.Errorf("%+v gave %v", retention, err)
		}
	}
}
