package archiver_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

func (r *rig) prune(cutoffs store.Cutoffs) map[string]int64 {
	r.t.Helper()
	db, err := store.Open(r.database, zerolog.Nop())
	must(r.t, err)
	defer db.Close()
	removed, err := db.Prune(r.t.Context(), cutoffs)
	must(r.t, err)
	return removed
}

// pruneAfter applies the default retention as it will be some days from now.
func (r *rig) pruneAfter(days int) {
	r.t.Helper()
	now := time.Now()
	r.prune(store.Cutoffs{Events: now.AddDate(0, 0, days-7), Pods: now.AddDate(0, 0, days-90), Tasks: now.AddDate(0, 0, days-400)})
}

const remains = `SELECT concat_ws(' / ',
	(SELECT coalesce(string_agg(substr(type, 10), ' ' ORDER BY stream_seq), '-') FROM taskwire.events),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.pods),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.tasks),
	(SELECT coalesce(string_agg(name, ' ' ORDER BY name), '-') FROM taskwire.nodes),
	(SELECT coalesce(string_agg(id, ' ' ORDER BY id), '-') FROM taskwire.alerts))`

func TestEachThingIsKeptForItsTime(t *testing.T) {
	r := newRig(t)
	now := time.Now().Truncate(time.Second).Add(-time.Minute)
	live, pod, task := podEvent("site", "live", events.StateRunning), podEvent("train", "dead", events.StateFailed), taskEvent("train", events.StateFailed)
	live.Time = now // The others are dated 2020, and so share a partition.
	p := pod.Data.Pod
	p.Requests, p.ScheduledAt, p.FinishedAt, p.DeletedAt = map[string]float64{"nvidia.com/gpu": 2}, now.Add(-time.Hour), now, now
	task.Data.Task.DeletedAt, task.Data.Cause = now, &events.Cause{Code: events.CauseOOMKilled, Pod: "dead"}
	log := func(pod string) events.Event {
		return event(events.LogCaptured, events.Data{Task: job("train"), Log: &events.Log{Name: pod, PodUID: pod, Lines: []string{"bye from " + pod}}})
	}
	gone, resolved := nodeEvent("gone", 0, nil), alertEvent("over", events.AlertResolved)
	gone.Type, gone.Data.Node.DeletedAt, resolved.Data.Alert.ResolvedAt = events.NodeDeleted, now, now
	r.publish(live, podEvent("train", "dead", events.StateRunning), pod, log("dead"), log("bystander"), task,
		nodeEvent("here", 1, nil), nodeEvent("here", 2, nil), gone, resolved, alertEvent("open", events.AlertOpened))
	a := r.start()
	r.settle()
	gpuHours := func() float64 { return a.usage(api.UsageQuery{}).Total.GPUHours }

	const trouble = "pod.failed log.captured log.captured task.failed node.updated node.updated node.deleted alert.resolved alert.opened"
	const records = " / dead live / site train / gone here / open over"
	r.pruneAfter(6)
	r.want(remains, "pod.running pod.running "+trouble+records)
	r.pruneAfter(89)
	r.want(remains, trouble+records)
	r.want(`SELECT count(*) FROM pg_inherits WHERE inhparent = 'taskwire.event_log_routine'::regclass`, "1")

	r.pruneAfter(399)
	r.want(remains, "log.captured node.updated / live / site train / here / open")
	got, err := a.client.Task(t.Context(), "train")
	must(t, err)
	if got.Cause.Code != events.CauseOOMKilled || got.PodsOmitted != 1 || len(got.Logs) != 1 || got.Logs[0].Data.Log.Lines[0] != "bye from dead" || gpuHours() != 2 {
		t.Errorf("without its pods, the task is %+v and has %v GPU-hours", got, gpuHours())
	}

	r.pruneAfter(402)
	r.want(remains, "node.updated / live / site / here / open")
	r.want(`SELECT count(*) FROM (SELECT FROM taskwire.event_ids UNION ALL SELECT FROM taskwire.failed_attempts UNION ALL
		SELECT FROM taskwire.usage_steps WHERE start < taskwire.seconds('infinity') OR gpu <> 0 OR waiting = 0) kept`, "0")
}

func TestARunningArchiverPrunes(t *testing.T) {
	r := newRig(t)
	task := taskEvent("train", events.StateSucceeded)
	task.Data.Task.DeletedAt = at(5)
	r.publish(task, taskEvent("site", events.StateRunning))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- archiver.Run(ctx, archiver.Config{
			NATS: services.NATS{URL: r.natsURL}, DatabaseURL: r.database, Retention: archiver.Retention{Events: 1, Pods: 1, Tasks: 1},
		})
	}()
	defer func() {
		cancel()
		must(t, <-done)
	}()
	r.await(remains, "- / - / site / - / -")
}

func TestRetentionsOutOfOrderAreRefused(t *testing.T) {
	for keep, flag := range map[archiver.Retention]string{
		{Events: -1}: "negative", {Pods: time.Hour}: "--keep-events is longer", {Tasks: 30 * 24 * time.Hour}: "--keep-pods is longer",
	} {
		if err := (archiver.Config{Retention: keep}).Validate(); !usage.Is(err) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%+v gave %v", keep, err)
		}
	}
}
