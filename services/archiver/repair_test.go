package archiver_test

// This file tests how the archiver fills in, from the snapshots of watchers and of the notifier, what it could not
// read from the stream.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

// Both queries show whether a record is deleted. That of tasks also gives the number of pods.
const (
	selectTaskStates = `SELECT id, state, deleted_at IS NOT NULL, pods FROM taskwire.tasks ORDER BY id`
	selectPodStates  = `SELECT uid, state, deleted_at IS NOT NULL FROM taskwire.pods ORDER BY uid`
)

func TestAnEmptyDatabaseStartsFromTheSnapshots(t *testing.T) {
	h := newHarness(t)
	// Postgres refuses this rank, which must not keep the rest of the snapshot out.
	refused := podEvent("old", "bad", events.StateRunning)
	refused.Data.Pod.Rank = new(1 << 40)
	objects := []events.Event{refused, nodeEvent("n", second(0), nil), taskEvent("old", events.StateRunning)}
	for i := range 1100 { // This is more than one batch.
		objects = append(objects, podEvent("old", fmt.Sprint("old-", i), events.StateRunning))
	}
	h.storeSnapshot("watcher_prod", objects...)
	h.storeSnapshot("notifier", alertEvent("x", events.AlertOpened))
	// Only these two events stay in the stream. They are newer than the snapshot, which must not overwrite them.
	h.publish(podEvent("old", "old-7", events.StateFailed), podEvent("new", "new-0", events.StateRunning))
	h.expireAllBut(2)

	r := h.start()
	r.awaitMetric("snapshots_applied_total", 2)
	h.wantRows(selectTaskStates, "new|running|f|1", "old|running|f|1100")
	h.wantRows(`SELECT created_at FROM taskwire.tasks WHERE id = 'old'`, "2020-01-01 00:00:00+00")
	h.wantRows(`SELECT uid, state FROM taskwire.pods WHERE state <> 'running'`, "old-7|failed")
	h.wantRows(`SELECT n.state, a.state FROM taskwire.nodes n, taskwire.alerts a`, "ready|open")
	// A snapshot adds no events, and a first start is not a gap.
	h.wantRows(`SELECT count(*) FROM taskwire.events`, "2")
	h.wantRows(`SELECT count(*) FROM taskwire.gaps`, "0")
}

func TestASnapshotIsAppliedEvenIfEveryMessageHasExpired(t *testing.T) {
	h := newHarness(t)
	h.storeSnapshot("watcher_prod", taskEvent("old", events.StateRunning))
	h.expireAllBut(0)

	h.start()
	h.awaitRows(selectTaskStates, "old|running|f|0")
}

func TestADamagedSnapshotGivesWayToTheOneBefore(t *testing.T) {
	h := newHarness(t)
	h.storeSnapshot("watcher_prod", taskEvent("older", events.StateRunning))
	newest := h.storeSnapshot("watcher_prod", taskEvent("newer", events.StateRunning))
	bucket, err := h.js.ObjectStore(t.Context(), journal.SnapshotBucket)
	must(t, err)
	_, err = bucket.PutString(t.Context(), newest, "rubbish")
	must(t, err)

	h.start()
	h.awaitRows(selectTaskStates, "older|running|f|0")
}

func TestAGapIsRepairedOnceEachClusterHasASnapshot(t *testing.T) {
	h := newHarness(t)
	beforeGap := h.start()
	otherCluster := taskEvent("dev", events.StateRunning)
	otherCluster.Data.Cluster = "dev"
	h.publish(
		otherCluster,
		taskEvent("lost", events.StateRunning),
		podEvent("lost", "lost-0", events.StateRunning),
		podEvent("lost", "lost-1", events.StateFailed),
		taskEvent("kept", events.StatePending),
		nodeEvent("n", second(0), nil),
		alertEvent("over", events.AlertOpened),
		alertEvent("still", events.AlertOpened),
	)
	h.awaitArchived()
	beforeGap.stop()

	// The first two of these events expire while no archiver runs.
	h.publish(
		taskEvent("lost", events.StateSucceeded),
		taskEvent("kept", events.StateRunning),
		taskEvent("last", events.StateRunning),
	)
	h.expireAllBut(1)

	// The archive now needs three snapshots: from the watchers of "prod" and "dev", and from the notifier.
	afterGap := h.start()
	h.awaitRows(selectGapEvents, streamGap(journal.Expired))
	afterGap.awaitMetric("repairs_pending", 3)
	afterGap.stop()

	// Two of them arrive, and another archiver carries on. What they do not list must have ended in the gap.
	h.storeSnapshot("watcher_prod", taskEvent("kept", events.StateRunning), taskEvent("last", events.StateRunning))
	h.storeSnapshot("notifier", alertEvent("still", events.AlertOpened))
	h.publish(taskEvent("last", events.StateFailed), taskEvent("newer", events.StateRunning))
	r := h.start()
	r.awaitMetric("snapshots_applied_total", 2)
	r.awaitMetric("repairs_pending", 1)
	h.wantRows(selectTaskStates,
		"dev|running|f|0",
		"kept|running|f|0",
		"last|failed|f|0",
		"lost|unknown|t|2",
		"newer|running|f|0",
	)
	h.wantRows(selectPodStates, "lost-0|unknown|t", "lost-1|failed|t")
	h.wantRows(`SELECT state FROM taskwire.nodes`, "deleted")
	h.wantRows(`SELECT id, state, resolution FROM taskwire.alerts ORDER BY id`, "over|resolved|expired", "still|open|-")
	lost := r.task("lost")
	if lost.State != events.StateUnknown || lost.DeletedAt.IsZero() || lost.Pods[0].State != events.StateUnknown {
		t.Errorf("the API gives %+v", lost)
	}

	// The third snapshot completes the repair. The gap has still been reported only once.
	h.storeSnapshot("watcher_dev")
	r.awaitMetric("repairs_pending", 0)
	h.wantRows(`SELECT state FROM taskwire.tasks WHERE id = 'dev'`, "unknown")
	h.wantRows(selectGapEvents, streamGap(journal.Expired))
}

func TestARestoredStreamIsReportedAndRepaired(t *testing.T) {
	h := newHarness(t)
	restore := h.backUpStreamWith(taskEvent("kept", events.StateRunning))
	r := h.start()
	h.publishPods("undone", 0, 3)
	h.awaitArchived()

	restore()
	h.storeSnapshot("watcher_prod", taskEvent("kept", events.StateRunning))
	h.awaitRows(selectTaskStates, "kept|running|f|0", "undone|unknown|t|3")
	r.awaitMetric("gaps_total stream", 1)
	h.awaitRows(selectGapEvents, streamGap(journal.Restored))
}

// noState is the state of a journal follower that has no use for the records.
type noState struct{}

func (noState) Fold(*events.Event, []byte) error { return nil }

// storeSnapshot becomes the leader of a role, stores a snapshot of the events' objects, and returns its name.
func (h *harness) storeSnapshot(role string, objects ...events.Event) (name string) {
	h.t.Helper()
	ctx := h.t.Context()
	stream, err := journal.Open(ctx, services.NATS{URL: h.nats.URL()}, zerolog.Nop())
	must(h.t, err)
	defer stream.Close()
	before, err := stream.Snapshots(ctx)
	must(h.t, err)

	follower := stream.Follow(journal.Role{Name: role, Events: "taskwire.none.>"}, noState{})
	alwaysPermitted := func() bool { return true }
	writer, err := follower.Lead(ctx, alwaysPermitted)
	must(h.t, err)
	defer writer.Close(ctx, nil)

	// Like a real snapshot, this one has a record with no event, and has each object as an "updated" event.
	records := []record.Record{{Private: "private"}}
	for _, e := range objects {
		e.Type = events.TypeOf(e.Type.Kind(), "updated")
		records = append(records, record.Record{Event: &e})
	}
	writer.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(records) })

	testenv.Eventually(h.t, "a snapshot", func() error {
		after, err := stream.Snapshots(ctx)
		if err != nil {
			return err
		}
		newestFirst := after[role]
		if len(newestFirst) == 0 || slices.Contains(before[role], newestFirst[0]) {
			return errors.New("there is no new one")
		}
		name = newestFirst[0]
		return nil
	})
	return name
}

// backUpStreamWith replaces the NATS server with one whose files it can copy, publishes the events, and takes a
// backup. The function that it returns restarts the server from that backup.
func (h *harness) backUpStreamWith(published ...events.Event) (restore func()) {
	h.t.Helper()
	h.nats.Stop()
	liveDir, backupDir := h.t.TempDir(), h.t.TempDir()
	server := h.startNATSIn(liveDir)
	h.t.Cleanup(func() { server.Stop() })
	h.createStream()
	h.publish(published...)

	server.Stop()
	must(h.t, os.CopyFS(backupDir, os.DirFS(liveDir)))
	server = h.startNATSIn(liveDir)
	return func() {
		server.Stop()
		server = h.startNATSIn(backupDir)
	}
}

// startNATSIn starts a NATS server with its files in dir, at the address of the test's stopped one.
func (h *harness) startNATSIn(dir string) *natsd.Server {
	h.t.Helper()
	cfg := natsd.Config{Dir: dir, Listen: strings.TrimPrefix(h.natsURL, "nats://"), Log: zerolog.Nop()}
	var server *natsd.Server
	testenv.Eventually(h.t, "NATS to start", func() (err error) {
		server, err = natsd.Start(context.Background(), cfg)
		return err
	})
	h.awaitReconnected()
	return server
}
