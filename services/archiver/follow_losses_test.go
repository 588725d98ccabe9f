package archiver_test

// This file tests that a follower never misses anything in silence, and is not alarmed when it has missed nothing.

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAFollowerGoesOnAcrossARecreatedStream(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	live := r.follow("")
	repeated := podEvent("train", "b", events.StateRunning)
	h.publishNamed("a")
	live.want("a")
	inOldStream := live.cursor
	h.publish(repeated)
	h.awaitArchived()

	h.recreateStream()
	h.publish(repeated)
	h.publishNamed("c d")
	live.want("b <gap>")
	afterGap := live.cursor
	live.want("c d")

	restarted := h.start()
	restarted.resume(inOldStream, "").want("b <gap> c d")
	restarted.resume(afterGap, "").want("c d")
	restarted.follow("after=0").want("c d")
}

func TestAFollowerGoesOnAcrossARestoredStream(t *testing.T) {
	h := newHarness(t)
	h.publishNamed("a")
	backup := h.nats.Copy()
	h.awaitReconnected()
	before := h.start()
	h.publishNamed("b c")
	h.awaitArchived()
	before.stop()

	// The next events take the sequences of b and c.
	h.nats.RestoreFrom(backup)
	h.awaitReconnected()
	h.publishNamed("d e f")
	r := h.start()
	h.awaitArchived()
	r.follow("after=0").want("a b c <gap> d e f")
}

func TestFollowersHearOfGapsAndOfRepairsThatChangeSomething(t *testing.T) {
	h := newHarness(t)
	known := taskEvent("known", events.StateRunning)
	knownPod := podEvent("known", "known-0", events.StateRunning)
	h.publish(known, knownPod)
	r := h.start()
	h.awaitArchived()
	listed := r.presentCursor()

	// This snapshot has nothing new. The archiver is restarted, because it then looks for snapshots at once.
	r.stop()
	h.storeSnapshot("watcher_prod", known, knownPod)
	r = h.start()
	h.awaitRows(`SELECT applied > 0 FROM taskwire.repairs`, "t")
	h.publishNamed("a")
	live := r.resume(listed, "namespace=ml")
	live.want("a")

	// This one brings an alert that no event has told of.
	r.stop()
	h.storeSnapshot("notifier", alertEvent("unheard", events.AlertOpened))
	r = h.start()
	live = r.resume(live.cursor, "namespace=ml")
	live.want("<repair>")

	r.stop()
	h.publishNamed("expired b")
	h.expireAllBut(1)
	r = h.start()
	live = r.resume(live.cursor, "namespace=ml")
	live.want("<gap> b")
	h.storeSnapshot("watcher_prod", known)
	live.want("<repair>")

	// A list from after the repair has a cursor from after it too.
	reloaded := r.resume(r.presentCursor(), "")
	h.publishNamed("c")
	reloaded.want("c")
}

func TestRetentionOvertakesOnlyThoseWhoWouldHaveHadTheEvents(t *testing.T) {
	// The first kind of routine events is deleted row by row, and the second goes with its day's partition.
	for name, when := range map[string]time.Time{"old times": second(0), "recent times": time.Now()} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			r := h.start()
			h.publish(inNamespace("quiet", taskEvent("idle", events.StateRunning)))
			h.awaitArchived()
			old := r.presentCursor()
			h.publish(podEventAt("routine", when))
			h.awaitArchived()
			afterRoutine := r.presentCursor()
			h.publish(
				gpuPod{task: "train", uid: "trouble"}.failed(),
				inNamespace("quiet", gpuPod{task: "idle", uid: "rare"}.failed()),
			)
			h.awaitArchived()

			h.pruneAfterDays(10)
			for _, query := range []string{"", "namespace=ml", "task=train", "type=taskwire.pod.running"} {
				r.resume(old, query).wantRefusal(http.StatusGone, "retention")
			}
			r.follow("after=1").wantRefusal(http.StatusGone, "retention")
			r.resume(afterRoutine, "").want("trouble rare")
			r.resume(old, "type=taskwire.pod.failed").want("trouble rare")
			r.resume(old, "namespace=quiet").want("rare")
			r.resume(old, "task=idle").want("rare")

			h.pruneAfterDays(100)
			r.resume(afterRoutine, "type=taskwire.pod.failed").wantRefusal(http.StatusGone, "retention")
			quiet, current := r.resume(old, "type=taskwire.pod.succeeded"), r.resume(r.presentCursor(), "")
			h.publish(podEvent("train", "new", events.StateSucceeded))
			quiet.want("new")
			current.want("new")
		})
	}
}

func TestARestoredDatabaseOvertakesTheCursorsAfterItsBackup(t *testing.T) {
	h := newHarness(t)
	beforeBackup := h.start()
	h.publishNamed("a")
	h.awaitArchived()
	inBackup := beforeBackup.presentCursor()
	beforeBackup.stop()
	restore := h.backUpDatabase()

	afterBackup := h.start()
	h.publishNamed("b c")
	h.awaitArchived()
	lost := afterBackup.presentCursor()
	afterBackup.stop()

	restore()
	r := h.start()
	h.awaitRows(selectGapEvents, restoredDatabaseGap)
	r.resume(lost, "").wantRefusal(http.StatusGone, "restore")
	r.resume(inBackup, "").want("<gap> b c")
	r.follow(fmt.Sprint("after=", h.lastSeq+100)).wantRefusal(http.StatusGone, "does not reach")

	h.sql(`DROP SCHEMA taskwire CASCADE`)
	h.awaitArchived()
	r.resume(inBackup, "").wantRefusal(http.StatusGone, "restore")
}

// insertLogOfVersion2 stores two events of the present stream, and one of the stream before it.
const insertLogOfVersion2 = `
INSERT INTO taskwire.read_position (stream, stream_seq, stamp, whole_since) VALUES ('present', 9, 1e9, 1);
INSERT INTO taskwire.event_log (id, tier, stream, stream_seq, stored_at, type, subject, cluster, time, data)
SELECT name, 'routine', stream, seq, 'epoch', 'taskwire.pod.running', name, 'prod', 'epoch',
	json_build_object('pod', json_build_object('name', name))
FROM (VALUES ('a', 'present', 5), ('b', 'present', 7), ('older', 'earlier', 6)) events (name, stream, seq)`

func TestAnUpgradedArchiveCanBeFollowedFromItsOldestEvent(t *testing.T) {
	h := newHarness(t)
	h.migrateToVersion(2)
	h.sql(insertLogOfVersion2)
	r := h.start()
	r.awaitReady()

	// Nobody noted whether retention has removed anything before sequence 5.
	r.follow("after=2").wantRefusal(http.StatusGone, "begins after")
	fromOldest := r.follow("after=4")
	h.publishNamed("c")
	fromOldest.want("a b <gap> c")
}

func TestAnOpenStreamIsToldWhenItsCursorIsOvertaken(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	live := r.follow("")
	h.publishNamed("a")
	live.want("a")

	h.sql(`TRUNCATE taskwire.event_log, taskwire.event_ids, taskwire.read_position`)
	live.want("<Gone> <end>")
}

// The archiver sees no gap then, since its position and the stream agree.
func TestRestoringTheDatabaseAndTheStreamTogetherOvertakesACursor(t *testing.T) {
	h := newHarness(t)
	beforeBackup := h.start()
	h.publishNamed("a")
	h.awaitArchived()
	beforeBackup.stop()
	restoreDatabase, streamBackup := h.backUpDatabase(), h.nats.Copy()
	h.awaitReconnected()

	afterBackup := h.start()
	h.publishNamed("b")
	h.awaitArchived()
	lost := afterBackup.presentCursor()
	afterBackup.stop()

	restoreDatabase()
	h.nats.RestoreFrom(streamBackup)
	h.awaitReconnected()
	h.publishNamed("c d")
	r := h.start()
	h.awaitArchived()
	r.resume(lost, "").wantRefusal(http.StatusGone, "restore")
}
