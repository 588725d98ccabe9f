package archiver_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

const (
	gaps = `SELECT data->'watcher'->'gap'->>'resource', data->'watcher'->'gap'->>'reason' FROM taskwire.events
		WHERE type = 'taskwire.watcher.gap' AND cluster = '_' ORDER BY stored_at`
	taskStates = `SELECT id, state, deleted_at IS NOT NULL, pods FROM taskwire.tasks ORDER BY id`
	podStates  = `SELECT uid, state, deleted_at IS NOT NULL FROM taskwire.pods ORDER BY uid`
)

type noState struct{}

func (noState) Fold(*events.Event, []byte) error { return nil }

// snapshot has a new leader of a role store a snapshot of the objects, and returns its name.
func (r *rig) snapshot(role string, objects ...events.Event) (name string) {
	r.t.Helper()
	ctx := r.t.Context()
	stream, err := journal.Open(ctx, services.NATS{URL: r.nats.URL()}, zerolog.Nop())
	must(r.t, err)
	defer stream.Close()
	before, err := stream.Snapshots(ctx)
	must(r.t, err)
	writer, err := stream.Follow(journal.Role{Name: role, Events: "taskwire.none.>"}, noState{}).Lead(ctx, func() bool { return true })
	must(r.t, err)
	defer writer.Close(ctx, nil)

	records := []record.Record{{Private: "private"}}
	for _, e := range objects {
		e.Type = events.TypeOf(e.Type.Kind(), "updated")
		records = append(records, record.Record{Event: &e})
	}
	writer.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(records) })
	testenv.Eventually(r.t, "a snapshot", func() error {
		after, err := stream.Snapshots(ctx)
		if err != nil || len(after[role]) == 0 || slices.Contains(before[role], after[role][0]) {
			return errors.Join(err, errors.New("there is no new one"))
		}
		name = after[role][0]
		return nil
	})
	return name
}

// expire removes all but the stream's last messages, as retention would.
func (r *rig) expire(keep uint64) {
	r.t.Helper()
	stream, err := r.js.Stream(r.t.Context(), events.Stream)
	must(r.t, err)
	must(r.t, stream.Purge(r.t.Context(), jetstream.WithPurgeKeep(keep)))
}

func TestAnEmptyDatabaseStartsFromTheSnapshots(t *testing.T) {
	r := newRig(t)
	bad := podEvent("old", "bad", events.StateRunning)
	bad.Data.Pod.Rank = new(1 << 40)
	objects := []events.Event{bad, nodeEvent("n", 0, nil), taskEvent("old", events.StateRunning)}
	for i := range 1100 {
		objects = append(objects, podEvent("old", fmt.Sprint("old-", i), events.StateRunning))
	}
	r.snapshot("watcher_prod", objects...)
	r.snapshot("notifier", alertEvent("x", events.AlertOpened))
	r.publish(podEvent("old", "old-7", events.StateFailed), podEvent("new", "new-0", events.StateRunning))
	r.expire(2)

	a := r.start()
	a.awaitMetric("snapshots_applied_total", 2)
	r.want(taskStates, "new|running|f|1", "old|running|f|1100")
	r.want(`SELECT created_at FROM taskwire.tasks WHERE id = 'old'`, "2020-01-01 00:00:00+00")
	r.want(`SELECT uid, state FROM taskwire.pods WHERE state <> 'running'`, "old-7|failed")
	r.want(`SELECT n.state, a.state FROM taskwire.nodes n, taskwire.alerts a`, "ready|open")
	r.want(`SELECT count(*) FROM taskwire.events`, "2")
	r.want(`SELECT count(*) FROM taskwire.gaps`, "0")
}

func TestAStreamThatHasWhollyExpiredStillGivesItsSnapshot(t *testing.T) {
	r := newRig(t)
	r.snapshot("watcher_prod", taskEvent("old", events.StateRunning))
	r.expire(0)
	r.start()
	r.await(taskStates, "old|running|f|0")
}

func TestADamagedSnapshotGivesWayToTheOneBefore(t *testing.T) {
	r := newRig(t)
	r.snapshot("watcher_prod", taskEvent("older", events.StateRunning))
	name := r.snapshot("watcher_prod", taskEvent("newer", events.StateRunning))
	bucket, err := r.js.ObjectStore(t.Context(), journal.SnapshotBucket)
	must(t, err)
	_, err = bucket.PutString(t.Context(), name, "rubbish")
	must(t, err)
	r.start()
	r.await(taskStates, "older|running|f|0")
}

func TestABreakIsRepairedOnceEachClusterHasASnapshot(t *testing.T) {
	r := newRig(t)
	first := r.start()
	elsewhere := taskEvent("dev", events.StateRunning)
	elsewhere.Data.Cluster = "dev"
	r.publish(elsewhere, taskEvent("lost", events.StateRunning), podEvent("lost", "lost-0", events.StateRunning),
		podEvent("lost", "lost-1", events.StateFailed), taskEvent("kept", events.StatePending), nodeEvent("n", 0, nil),
		alertEvent("over", events.AlertOpened), alertEvent("still", events.AlertOpened))
	r.settle()
	first.stop()
	r.publish(taskEvent("lost", events.StateSucceeded), taskEvent("kept", events.StateRunning), taskEvent("last", events.StateRunning))
	r.expire(1)

	second := r.start()
	r.await(gaps, "stream|"+string(journal.Expired))
	second.awaitMetric("repairs_pending", 3)
	second.stop()

	r.snapshot("watcher_prod", taskEvent("kept", events.StateRunning), taskEvent("last", events.StateRunning))
	r.snapshot("notifier", alertEvent("still", events.AlertOpened))
	r.publish(taskEvent("last", events.StateFailed), taskEvent("newer", events.StateRunning))
	third := r.start()
	third.awaitMetric("snapshots_applied_total", 2)
	third.awaitMetric("repairs_pending", 1)
	r.want(taskStates, "dev|running|f|0", "kept|running|f|0", "last|failed|f|0", "lost|unknown|t|2", "newer|running|f|0")
	r.want(podStates, "lost-0|unknown|t", "lost-1|failed|t")
	r.want(`SELECT state FROM taskwire.nodes`, "deleted")
	r.want(`SELECT id, state, resolution FROM taskwire.alerts ORDER BY id`, "over|resolved|expired", "still|open|-")
	lost, err := third.client.Task(t.Context(), "lost")
	must(t, err)
	if lost.State != events.StateUnknown || lost.DeletedAt.IsZero() || lost.Pods[0].State != events.StateUnknown {
		t.Errorf("the API gives %+v", lost)
	}

	r.snapshot("watcher_dev")
	third.awaitMetric("repairs_pending", 0)
	r.want(`SELECT state FROM taskwire.tasks WHERE id = 'dev'`, "unknown")
	r.want(gaps, "stream|"+string(journal.Expired))
}

func TestARestoredStreamIsReportedAndRepaired(t *testing.T) {
	r := newRig(t)
	restore := r.backUpStream(func() { r.publish(taskEvent("kept", events.StateRunning)) })
	a := r.start()
	r.publishPods("undone", 0, 3)
	r.settle()
	restore()
	r.snapshot("watcher_prod", taskEvent("kept", events.StateRunning))
	r.await(taskStates, "kept|running|f|0\nundone|unknown|t|3")
	a.awaitMetric("gaps_total stream", 1)
	r.await(gaps, "stream|"+string(journal.Restored))
}

// backUpStream moves the rig to a NATS server whose files it can copy, and then
// calls fill. restore takes the server back to what fill left.
func (r *rig) backUpStream(fill func()) (restore func()) {
	r.t.Helper()
	r.nats.Stop()
	live, backup := r.t.TempDir(), r.t.TempDir()
	var server *natsd.Server
	start := func(dir string) {
		testenv.Eventually(r.t, "NATS to start", func() (err error) {
			server, err = natsd.Start(context.Background(), natsd.Config{Dir: dir, Listen: strings.TrimPrefix(r.natsURL, "nats://"), Log: zerolog.Nop()})
			return err
		})
		testenv.Eventually(r.t, "the rig to reconnect", func() error {
			_, err := r.js.AccountInfo(r.t.Context())
			return err
		})
	}
	start(live)
	r.t.Cleanup(func() { server.Stop() })
	r.createStream()
	fill()
	server.Stop()
	must(r.t, os.CopyFS(backup, os.DirFS(live)))
	start(live)
	return func() {
		server.Stop()
		start(backup)
	}
}

// backUpDatabase copies the database's files, as a base backup would.
func (r *rig) backUpDatabase() (restore func()) {
	r.t.Helper()
	name := r.config().Database
	r.admin(`CREATE DATABASE ` + name + `_backup TEMPLATE ` + name)
	return func() {
		r.admin(`DROP DATABASE ` + name + ` WITH (FORCE)`)
		r.admin(`ALTER DATABASE ` + name + `_backup RENAME TO ` + name)
	}
}

func TestADatabaseRestoredUnderRunningArchiversIsReportedOnce(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.publishPods("train", 0, 3)
	r.settle()
	first.stop()
	restore := r.backUpDatabase()

	replicas := []*replica{r.start(), r.start()}
	r.publishPods("train", 3, 9)
	r.settle()
	testenv.Eventually(t, "a replica to know of the writes", func() error {
		if replicas[0].metric("events_written_total")+replicas[1].metric("events_written_total") != 6 {
			return errors.New("none does")
		}
		return nil
	})
	restore()
	r.await(gaps, "database|the database was restored from a backup")
	r.want(totals, "9|9|9")
	r.want(`SELECT count(*) FROM taskwire.gaps`, "1")
}

func TestADatabaseRestoredWhileNoArchiverRanIsReportedAtStart(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.publishPods("train", 0, 3)
	r.settle()
	first.stop()
	restore := r.backUpDatabase()
	second := r.start()
	r.publishPods("train", 3, 9)
	r.settle()
	second.stop()
	r.want(`SELECT count(*) FROM taskwire.gaps`, "0")

	restore()
	third := r.start()
	r.await(gaps, "database|the database was restored from a backup")
	r.await(totals, "9|9|9")
	third.awaitMetric("gaps_total database", 1)
}
