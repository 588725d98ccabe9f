package archiver_test

// This file tests that an old event changes nothing when it is published again, and that a watcher which has lost its
// state or has a wrong clock is still believed.

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const countSetAside = `SELECT count(*) FROM taskwire.set_aside`

// versioned gives an event a revision and a time of observation. Other fixtures have no revision, and so are always
// taken in the stream's order.
func versioned(e events.Event, revision uint64, observedAt time.Time) events.Event {
	e.Data.Revision = revision
	e.Data.ObservedAt = observedAt
	return e
}

// eventfulDay returns events that fill every table: a Job is interrupted, fails and is deleted, a node is lost and
// returns, and an alert opens and resolves.
func eventfulDay() []events.Event {
	w := newWatchedJob(corev1.RestartPolicyNever, "30m")
	w.at(2, 0).drainNodeOf(0)
	w.exit(exitBySIGTERM, 0)
	w.at(3, 0).startPods(0)
	w.at(5, 0).exit(exitOutOfMemory, 0, 1)
	w.end(batchv1.JobFailed, "BackoffLimitExceeded")
	w.at(6, 0).observeDeletion(w.job.DeepCopy())
	for _, pod := range w.pods {
		w.observeDeletion(pod.DeepCopy())
	}

	lost := &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, At: hour(7)}
	return append(w.eventsOfTheDay(),
		versioned(gpuNodeEvent("gpu-0", hour(0), nil), 1, hour(0)),
		versioned(gpuNodeEvent("gpu-0", hour(7), lost), 2, hour(7)),
		versioned(gpuNodeEvent("gpu-0", hour(8), nil), 3, hour(8)),
		versioned(alertEvent("a", events.AlertOpened), 1, hour(5)),
		versioned(alertEvent("a", events.AlertResolved), 2, hour(6)),
		versioned(warningEvent("train", "BackOff", "again"), 1, hour(5)),
	)
}

// selectComparedTables leaves out the bookkeeping that moves with any message. It also leaves out the steps of usage,
// whose empty rows depend on where batches end.
const selectComparedTables = `
SELECT relname
FROM pg_class
WHERE relnamespace = 'taskwire'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
	AND relname NOT IN (
		'read_position', 'segments', 'event_ids', 'set_aside', 'schema_versions', 'fleet_reporter', 'usage_steps'
	)`

// contents returns, by table, all that the archive knows.
func (h *harness) contents(r *replica) map[string]string {
	h.t.Helper()
	report := r.usage(api.UsageQuery{Since: rfc3339(hour(0)), Until: rfc3339(hour(24)), By: "cause"})
	contents := map[string]string{"usage": fmt.Sprint(report.Total.GPUHours, report.Total.LostGPUHours)}
	for _, table := range strings.Fields(h.sql(selectComparedTables)) {
		contents[table] = h.sql(`SELECT to_jsonb(t) - 'revision' - 'noted_at' FROM taskwire.` + table + ` t ORDER BY 1`)
	}
	return contents
}

func (h *harness) wantContents(when string, r *replica, want map[string]string) {
	h.t.Helper()
	for table, got := range h.contents(r) {
		if got != want[table] {
			h.t.Errorf("%s, %s has\n%.600s\nwant\n%.600s", when, table, got, want[table])
		}
	}
}

func newestFirst(published []events.Event) []events.Event {
	reversed := slices.Clone(published)
	slices.Reverse(reversed)
	return reversed
}

func TestRepublishedEventsChangeNothing(t *testing.T) {
	h := newHarness(t)
	day := eventfulDay()
	h.publish(day...)
	r := h.start()
	h.awaitArchived()
	want := h.contents(r)
	for _, table := range []string{"interruption_records", "node_evidence", "node_work", "failed_attempts"} {
		if want[table] == "" {
			t.Fatalf("the events leave %s empty", table)
		}
	}

	h.publish(newestFirst(day)...)
	h.awaitArchived()
	h.wantContents("in later batches", r, want)

	r.stop()
	h.sql(`DROP SCHEMA taskwire CASCADE`)
	r = h.start()
	h.awaitArchived()
	h.wantContents("in the same batch", r, want)
	h.wantRows(countSetAside, "0")
}

func TestRepublishedEventsChangeNothingAfterRetention(t *testing.T) {
	t.Parallel()
	for name, days := range map[string]int{"of routine events": 30, "of pods": 100, "of tasks": 500} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			day := eventfulDay()
			h.publish(day...)
			r := h.start()
			h.awaitArchived()
			h.pruneAfterDays(days)
			want := h.contents(r)

			h.publish(newestFirst(day)...)
			h.awaitArchived()
			h.wantContents("after retention", r, want)

			h.publish(versioned(podEvent("new", "new", events.StateRunning), 1, time.Now()))
			h.awaitRows(`SELECT state FROM taskwire.pods WHERE uid = 'new'`, "running")
		})
	}
}

func TestRepublishedEventsChangeNoRecordOfAnEarlierRelease(t *testing.T) {
	h := newHarness(t)
	running := versioned(podEvent("train", "p", events.StateRunning), 1, hour(1))
	h.publish(running, podEvent("train", "p", events.StateFailed))
	h.start()
	h.awaitArchived()
	h.sql(`UPDATE taskwire.pod_records SET object_revision = 0, observed_micros = 0`) // An upgrade leaves them so.

	h.publish(running)
	h.awaitArchived()
	h.wantRows(selectPodStates, "p|failed|f")
}

// Some pods run and fail while the archiver is away. It knew "kept" and "gone", and only "kept" is in the snapshot.
func TestEventsLostInAGapChangeNothingWhenRepublished(t *testing.T) {
	t.Parallel()
	var missed []events.Event
	for _, uid := range []string{"kept", "gone", "unseen"} {
		missed = append(missed, versioned(podEvent("train", uid, events.StateRunning), 2, hour(2)))
	}
	missed = append(missed, versioned(podEvent("train", "brief", events.StatePending), 1, hour(2)))

	loseEvents := func(h *harness) {
		beforeGap := h.start()
		h.publish(
			versioned(podEvent("train", "kept", events.StatePending), 1, hour(1)),
			versioned(podEvent("train", "gone", events.StatePending), 1, hour(1)),
		)
		h.awaitArchived()
		beforeGap.stop()
		h.publish(missed...)
		h.expireAllBut(0)
		h.storeSnapshot("watcher_prod", versioned(podEvent("train", "kept", events.StateFailed), 3, hour(3)))
	}

	t.Run("after the repair", func(t *testing.T) {
		h := newHarness(t)
		loseEvents(h)
		h.start().awaitMetric("snapshots_applied_total", 1)
		h.publish(missed...)
		h.awaitArchived()
		h.wantRows(selectPodStates, "gone|unknown|t", "kept|failed|f")
		h.wantRows(`SELECT count(*) FROM taskwire.events WHERE cluster = 'prod'`, "2")
		h.wantRows(countSetAside, "4")

		// A watcher that has lost its state finds the pod again. Its clock is behind that of NATS.
		h.publish(versioned(podEvent("train", "gone", events.StateRunning), 1, hour(4)))
		h.awaitArchived()
		h.wantRows(selectPodStates, "gone|running|f", "kept|failed|f")
	})
	t.Run("before the repair", func(t *testing.T) {
		h := newHarness(t)
		loseEvents(h)
		h.publish(missed...)
		h.publish(versioned(podEvent("train", "new", events.StateRunning), 1, hour(4)))
		h.start().awaitMetric("snapshots_applied_total", 1)
		h.wantRows(selectPodStates,
			"brief|unknown|t", "gone|unknown|t", "kept|failed|f", "new|running|f", "unseen|unknown|t")
	})
}

func TestTheNewestEventWinsWhateverWentBackwards(t *testing.T) {
	type version struct {
		revision   uint64
		observedAt time.Time
	}
	// The last version of each pod is its newest.
	versionsByPod := map[string][]version{
		"the watcher lost its state":   {{8, hour(1)}, {9, hour(2)}, {1, hour(3)}, {2, hour(3)}},
		"the stream was restored":      {{4, hour(1)}, {5, hour(2)}, {5, hour(3)}},
		"a new leader's clock is slow": {{1, hour(5)}, {2, hour(6)}, {3, hour(1)}},
	}

	var published []events.Event
	for uid, versions := range versionsByPod {
		for i, v := range versions {
			state := events.StateRunning
			if i == len(versions)-1 {
				state = events.StateFailed
			}
			published = append(published, versioned(podEvent("train", uid, state), v.revision, v.observedAt))
		}
	}

	inOneBatchAndInMany(t, append(published, newestFirst(published)...), func(h *harness) {
		h.wantRows(`SELECT uid FROM taskwire.pods WHERE state <> 'failed'`)
		h.wantRows(selectTotals, fmt.Sprint(len(published), "|3|3"))
	})
}

func TestAnEventFromTheFutureHoldsUpNoLaterOne(t *testing.T) {
	h := newHarness(t)
	fromTheFuture := versioned(podEvent("train", "p", events.StateRunning), 7, time.Now().AddDate(3, 0, 0))
	h.publish(fromTheFuture)
	h.publish(versioned(podEvent("train", "p", events.StateFailed), 1, time.Now().Add(time.Millisecond)))
	h.publish(fromTheFuture)
	h.start()
	h.awaitArchived()
	h.wantRows(selectPodStates, "p|failed|f")
}

// A program that makes its events with eventstest.Sample gives them all the revision 1, and a time in whole seconds.
func TestEventsOfTheSameVersionAreTakenInOrder(t *testing.T) {
	running := versioned(podEvent("train", "p", events.StateRunning), 1, hour(1))
	failed := versioned(podEvent("train", "p", events.StateFailed), 1, hour(1))
	inOneBatchAndInMany(t, []events.Event{running, failed, running}, func(h *harness) {
		h.wantRows(selectPodStates, "p|failed|f")
	})
}
