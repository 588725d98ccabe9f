package archiver_test

// This file tests an archiver that has work and makes no progress, and errors that trying again would not end.

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// startImpatient starts an archiver whose work is stalled after a second without progress.
func (h *harness) startImpatient() *replica {
	return h.startWith(archiver.Config{Env: services.Env{StallAfter: time.Second}, DatabaseURL: h.databaseURL})
}

// migrate creates the schema, and archives one pod of the task "first". It leaves no archiver running.
func (h *harness) migrate() {
	h.t.Helper()
	r := h.start()
	h.publishPods("first", 0, 1)
	h.awaitArchived()
	r.stop()
}

// beforeEachRow has Postgres run PL/pgSQL before it inserts or updates a row of a table.
func (h *harness) beforeEachRow(table, statements string) {
	h.t.Helper()
	h.sql(fmt.Sprintf(`
		CREATE FUNCTION before_%[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[2]s; RETURN NEW; END $$;
		CREATE TRIGGER test BEFORE INSERT OR UPDATE ON taskwire.%[1]s FOR EACH ROW EXECUTE FUNCTION before_%[1]s()`,
		table, statements))
}

func (r *replica) awaitNotReadyBecause(reason string) {
	r.t.Helper()
	testenv.Eventually(r.t, "the readiness check to say "+reason, func() error {
		if got := fmt.Sprint(r.checkReadiness()); !strings.Contains(got, reason) {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
}

func TestAnArchiverThatIsBehindAndIsSentNothingIsStalled(t *testing.T) {
	h := newHarness(t)
	r := h.startImpatient()
	h.publishPods("train", 0, 1)
	h.awaitArchived()

	// A consumer that is paused gives its reader no error.
	stream, err := h.js.Stream(t.Context(), events.Stream)
	must(t, err)
	consumer := <-stream.ConsumerNames(t.Context()).Name()
	_, err = stream.PauseConsumer(t.Context(), consumer, time.Now().Add(time.Hour))
	must(t, err)
	h.publishPods("train", 1, 4)

	r.awaitMetric("stalled ingest", 1)
	r.awaitNotReadyBecause("3 messages wait")
	r.awaitLog("ingest is stalled")

	_, err = stream.ResumeConsumer(t.Context(), consumer)
	must(t, err)
	h.awaitRows(selectTotals, "4|4|4")
	r.awaitMetric("stalled ingest", 0)
	r.awaitReady()
}

func TestAFullDatabaseIsNamedAndLosesNothing(t *testing.T) {
	h := newHarness(t)
	h.migrate()
	h.beforeEachRow("pod_records", `RAISE disk_full`)
	h.publishPods("train", 0, 3)

	r := h.startImpatient()
	r.awaitMetric("stalled ingest", 1)
	r.awaitNotReadyBecause("cannot write to Postgres (SQLSTATE 53100)")

	h.sql(`DROP FUNCTION before_pod_records CASCADE`)
	h.awaitRows(selectTotals, "4|4|4")
	r.awaitReady()
}

func TestARepairThatKeepsFailingIsAStallThatLeavesTheAPIInService(t *testing.T) {
	h := newHarness(t)
	h.migrate()
	h.beforeEachRow("repairs", `RAISE 'not today'`)
	h.storeSnapshot("watcher_prod", taskEvent("old", events.StateRunning))

	r := h.startImpatient()
	r.awaitMetric("stalled repair", 1)
	r.awaitLog("repair is stalled")
	r.awaitReady()

	h.sql(`DROP FUNCTION before_repairs CASCADE`)
	r.awaitMetric("snapshots_applied_total", 1)
	r.awaitMetric("stalled repair", 0)
}

func TestABatchThatAlwaysTimesOutIsWrittenInParts(t *testing.T) {
	h := newHarness(t)
	h.migrate()
	h.beforeEachRow("read_position", `IF NEW.stream_seq - OLD.stream_seq > 10 THEN RAISE query_canceled; END IF`)
	h.publishPods("train", 0, 40)

	h.start()
	h.awaitRows(selectTotals, "41|41|41")
	h.wantRows(`SELECT count(*) FROM taskwire.set_aside`, "0")
}

func TestEachOfManyRefusedMessagesCostsTwoTransactions(t *testing.T) {
	const refused = 64
	h := newHarness(t)
	h.migrate()
	// A sequence is not rolled back, so it counts the transactions that failed too.
	h.sql(`CREATE SEQUENCE public.tries`)
	h.beforeEachRow("read_position", `PERFORM nextval('public.tries')`)
	h.beforeEachRow("pod_records", `IF NEW.name LIKE 'bad-%' THEN RAISE check_violation; END IF`)
	h.publishPods("bad", 0, refused)
	h.publishPods("train", 0, 2)

	h.start()
	h.awaitArchived()
	h.wantRows(selectTotals, "3|3|3")
	h.wantRows(`SELECT count(*) FROM taskwire.set_aside`, strconv.Itoa(refused))
	const toFindTheFirstAndStoreTheRest = 16
	tries, err := strconv.Atoi(h.sql(`SELECT last_value FROM public.tries`))
	must(t, err)
	if tries > 2*refused+toFindTheFirstAndStoreTheRest {
		t.Errorf("%d refused messages took %d transactions", refused, tries)
	}
}

func TestAMessageThatWouldChangeARowTwiceIsSetAside(t *testing.T) {
	h := newHarness(t)
	h.migrate()
	h.beforeEachRow("pod_records", `IF NEW.name = 'train-1' THEN RAISE cardinality_violation; END IF`)
	h.publishPods("train", 0, 3)

	h.start()
	h.awaitRows(selectTotals, "3|3|3")
	h.wantRows(`SELECT stream_seq FROM taskwire.set_aside`, "3")
}

func TestASnapshotThatPostgresKeepsRefusingEndsNoRecord(t *testing.T) {
	h := newHarness(t)
	h.migrate()
	h.beforeEachRow("pod_records", `IF NEW.state = 'running' THEN RAISE check_violation; END IF`)
	objects := []events.Event{podEvent("first", "first-0", events.StateRunning)}
	for i := range 150 {
		objects = append(objects, podEvent("first", fmt.Sprint("other-", i), events.StateRunning))
	}
	h.storeSnapshot("watcher_prod", objects...)

	r := h.start()
	testenv.Eventually(t, "the snapshot to be dealt with", func() error {
		if r.log.count("passed over a snapshot")+r.log.count("applied a snapshot") == 0 {
			return fmt.Errorf("%d objects have been left out", r.log.count("left an object"))
		}
		return nil
	})
	h.wantRows(selectPodStates, "first-0|running|f")
	r.awaitMetric("repairs_pending", 1)
}
