package archiver_test

// This file tests that the archiver reports a gap when the stream or the database loses data, and that it refills
// the database from the stream. Repairs from snapshots are in repair_test.go.

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// restoredDatabaseGap is a row of selectGapEvents.
const restoredDatabaseGap = "database|the database was restored from a backup"

// streamGap returns the row of selectGapEvents for a gap in the stream.
func streamGap(reason journal.Discontinuity) string { return "stream|" + string(reason) }

func TestARecreatedStreamRepeatsNoEvent(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	repeated := podEvent("train", "p", events.StateRunning)
	h.publish(repeated, repeated)
	h.publishPods("train", 0, 3)
	h.awaitArchived()

	h.recreateStream()
	// The event must be known by its id, even though its new time would put it in another partition.
	repeated.Time = time.Now()
	h.publish(repeated, podEvent("train", "p", events.StateFailed))
	h.awaitArchived()

	h.wantRows(selectTotals, "5|4|4")
	h.wantRows(`SELECT state FROM taskwire.pods WHERE uid = 'p'`, "failed")
	r.awaitMetric("gaps_total stream", 1)
	h.awaitRows(selectGapEvents, streamGap(journal.Replaced))
	r.awaitLog("the archive may lack events: the stream was deleted")
}

func TestEventsThatExpireBeforeTheyAreArchivedAreReported(t *testing.T) {
	h := newHarness(t)
	stopped := h.start()
	h.publishPods("train", 0, 2)
	h.awaitArchived()
	stopped.stop()
	h.publishPods("train", 2, 6)
	h.expireAllBut(1)

	restarted := h.start()
	h.awaitArchived()
	h.wantRows(selectTotals, "3|3|3")
	restarted.awaitMetric("gaps_total stream", 1)
}

func TestAnEmptiedDatabaseRefillsWhileRunning(t *testing.T) {
	t.Parallel()
	for name, emptyDatabase := range map[string]func(*harness){
		"tables truncated": func(h *harness) {
			h.sql(`
				TRUNCATE taskwire.read_position, taskwire.task_records, taskwire.pod_records,
					taskwire.event_ids, taskwire.event_log`)
		},
		"schema dropped": func(h *harness) {
			h.sql(`DROP SCHEMA taskwire CASCADE`)
		},
		"database dropped": func(h *harness) {
			h.dropDatabase()
			h.createDatabase()
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.start()
			h.publishPods("train", 0, 20)
			h.awaitArchived()

			emptyDatabase(h)
			h.awaitRows(selectTotals, "20|20|20")
			h.awaitRows(selectGapEvents, "database|the database was emptied")
		})
	}
}

func TestADatabaseRestoredUnderRunningArchiversIsReportedOnce(t *testing.T) {
	h := newHarness(t)
	beforeBackup := h.start()
	h.publishPods("train", 0, 3)
	h.awaitArchived()
	beforeBackup.stop()
	restore := h.backUpDatabase()

	// Either replica may be the first to reach the restored database, so both must know how far the archive had come.
	// The writer knows once it has counted its events, and the second reads the position before it is ready.
	writer := h.start()
	h.publishPods("train", 3, 9)
	writer.awaitMetric("events_written_total", 6)
	h.start().awaitReady()

	restore()
	h.awaitRows(selectGapEvents, restoredDatabaseGap)
	h.wantRows(selectTotals, "9|9|9")
	h.wantRows(`SELECT count(*) FROM taskwire.gaps`, "1")
}

func TestADatabaseRestoredWhileNoArchiverRanIsReportedAtStart(t *testing.T) {
	h := newHarness(t)
	beforeBackup := h.start()
	h.publishPods("train", 0, 3)
	h.awaitArchived()
	beforeBackup.stop()
	restore := h.backUpDatabase()

	afterBackup := h.start()
	h.publishPods("train", 3, 9)
	h.awaitArchived()
	afterBackup.stop()
	h.wantRows(`SELECT count(*) FROM taskwire.gaps`, "0")

	restore()
	afterRestore := h.start()
	h.awaitRows(selectGapEvents, restoredDatabaseGap)
	h.awaitRows(selectTotals, "9|9|9")
	afterRestore.awaitMetric("gaps_total database", 1)
}

// backUpDatabase copies the whole database, as a base backup would. Nothing may be connected to it meanwhile.
// The function that it returns replaces the database with that copy.
func (h *harness) backUpDatabase() (restore func()) {
	h.t.Helper()
	name := h.databaseName()
	backup := name + "_backup"
	h.adminSQL(`CREATE DATABASE ` + backup + ` TEMPLATE ` + name)
	return func() {
		h.dropDatabase()
		h.adminSQL(`ALTER DATABASE ` + backup + ` RENAME TO ` + name)
	}
}
