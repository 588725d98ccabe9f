//go:build bench

package archive_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The size of an archive of scale 1, besides its number of tasks.
const (
	baseNodes     = 500
	eventsPerTask = 10
)

// dataset says what an archive of scale 1 holds.
type dataset struct {
	name  string
	tasks int
	// hasRestartedTask adds the tasks of testdata/restarts.sql and testdata/huge.sql.
	hasRestartedTask bool
}

var (
	manyTasks = dataset{name: "archive", tasks: 100_000}
	// manyRestarts has few other tasks, so that it loads quickly.
	manyRestarts = dataset{name: "restarts", tasks: 5000, hasRestartedTask: true}
)

// bulkLoadSettings give up safety for speed. They hold only while an archive is being loaded.
var bulkLoadSettings = []string{
	"fsync = off",
	"full_page_writes = off",
	"wal_level = minimal",
	"max_wal_senders = 0",
	"autovacuum = off",
	"jit = off",
	"shared_buffers = '1GB'",
	"work_mem = '256MB'",
	"maintenance_work_mem = '1GB'",
	"max_parallel_maintenance_workers = 0",
	"max_parallel_workers_per_gather = 0",
}

// archive is a full database with an archiver in front of it.
type archive struct {
	db *database
	// url is the archiver's.
	url          string
	tasks, nodes int
}

// openArchive returns an archive with scale times the dataset's tasks, nodes and events. At any scale they
// span ninety days. If TASKWIRE_BENCH_DIR is set, the database is kept there, and the next run need not load it.
func openArchive(t *testing.T, data dataset, scale int) *archive {
	parent := cmp.Or(os.Getenv("TASKWIRE_BENCH_DIR"), t.TempDir())
	db := startDatabase(t, filepath.Join(parent, fmt.Sprint(data.name, "-", scale)))
	a := &archive{db: db, tasks: data.tasks * scale, nodes: baseNodes * scale}
	nats := testenv.NATS(t)

	// The table "loaded" is created last, so a load that was interrupted starts again from nothing.
	isLoaded := queryValue[bool](db, `SELECT to_regclass('loaded') IS NOT NULL`)
	if !isLoaded {
		db.exec(`DROP SCHEMA IF EXISTS public, taskwire CASCADE; CREATE SCHEMA public`)
		db.migrate(nats)
		a.load(t, data)
		a.findEvidence(t, nats)
	}
	t.Log(queryValue[string](db, `
		SELECT format(
			'%s tasks, %s pods and %s events in %s, on Postgres %s',
			tasks, pods, events, pg_size_pretty(pg_database_size(current_database())), current_setting('server_version')
		)
		FROM loaded`))

	_, a.url = db.startArchiver(nats)
	return a
}

// load writes the rows that the archiver would, but with the SQL in testdata, and builds the indexes afterwards.
// The archive's own triggers roll up the usage.
func (a *archive) load(t *testing.T, data dataset) {
	began := time.Now()
	elapsed := func() time.Duration { return time.Since(began).Round(time.Second) }

	a.db.restartWith(bulkLoadSettings...)
	a.insertSamples(t, began)
	indexDefinitions := a.dropSecondaryIndexes()
	// This constraint would parse every document, and no query depends on it.
	a.db.exec(`ALTER TABLE taskwire.event_log DROP CONSTRAINT data_fits_jsonb`)

	a.runScript(t, "records.sql", "taskwire.task_records, taskwire.pod_records")
	t.Logf("records.sql is in after %s", elapsed())
	a.runScript(t, "events.sql", "taskwire.event_log")
	t.Logf("events.sql is in after %s", elapsed())
	if data.hasRestartedTask {
		a.runScript(t, "restarts.sql", "taskwire.interruption_records")
		t.Logf("restarts.sql is in after %s", elapsed())
		a.runScript(t, "huge.sql", "")
	}

	a.runScript(t, "order.sql", "")

	for _, definition := range indexDefinitions {
		a.db.exec(definition)
	}
	a.db.exec(`VACUUM ANALYZE`)
	a.db.exec(`
		DROP TABLE plan;
		CREATE TABLE loaded AS
		SELECT now() AS at,
			(SELECT count(*) FROM taskwire.tasks) AS tasks,
			(SELECT count(*) FROM taskwire.pods) AS pods,
			(SELECT count(*) FROM taskwire.events) AS events`)

	a.db.restartWith() // The queries are measured with the default settings.
	t.Logf("loaded in %s", elapsed())
}

// findEvidence has an archiver work out the evidence against nodes from the records, as it does after an upgrade.
func (a *archive) findEvidence(t *testing.T, nats *testenv.NATSServer) {
	a.db.exec(`INSERT INTO taskwire.evidence_backfill DEFAULT VALUES`)
	began := time.Now()
	archiver := testenv.Start(t, "archiver",
		"--nats-url", nats.URL(), "--database-url", a.db.server.URL(), "--listen", testenv.FreeAddr(t))
	defer archiver.Stop()

	for range time.Tick(100 * time.Millisecond) {
		if !queryValue[bool](a.db, `SELECT EXISTS (SELECT FROM taskwire.evidence_backfill)`) {
			break
		}
		if time.Since(began) > 20*time.Minute {
			t.Fatal("the archiver has not found the evidence")
		}
	}
	t.Logf("the evidence is in after %s", time.Since(began).Round(time.Second))
	a.db.exec(`VACUUM ANALYZE taskwire.node_evidence, taskwire.node_work`)
}

// insertSamples stores one event of each type, from which the scripts make their documents. The events are those of
// a Job that succeeds, and then those that only a failing Job has.
func (a *archive) insertSamples(t *testing.T, createdAt time.Time) {
	succeeding := jobEvents(1, 1, createdAt)
	failing := jobEvents(0, 1, createdAt)

	a.db.exec(`CREATE TABLE samples (type text PRIMARY KEY, data jsonb)`)
	for _, event := range slices.Concat(succeeding, failing) {
		data, err := json.Marshal(event.Data)
		must(t, err)
		a.db.exec(`INSERT INTO samples VALUES ($1, $2) ON CONFLICT DO NOTHING`, string(event.Type), string(data))
	}
}

// dropSecondaryIndexes drops the indexes that are not unique, and returns the statements that create them again.
func (a *archive) dropSecondaryIndexes() []string {
	// A partition's index is dropped and created with that of its parent.
	const fromIndexes = `
		FROM pg_index
		JOIN pg_class ON pg_class.oid = indexrelid
		WHERE relnamespace = 'taskwire'::regnamespace AND NOT indisunique AND NOT relispartition`
	// With ONLY, the index would not be built on the partitions.
	const selectDefinitions = `SELECT array_agg(replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON '))`
	const selectDrop = `SELECT 'DROP INDEX ' || string_agg(indexrelid::regclass::text, ', ')`

	definitions := queryValue[[]string](a.db, selectDefinitions+fromIndexes)
	a.db.exec(queryValue[string](a.db, selectDrop+fromIndexes))
	return definitions
}

// runScript runs a file of testdata with the archive's sizes filled in. It first truncates any given tables, because
// Postgres writes no WAL for a table that is truncated in the transaction that fills it.
func (a *archive) runScript(t *testing.T, file, tables string) {
	script, err := os.ReadFile(filepath.Join("testdata", file))
	must(t, err)

	sizes := strings.NewReplacer(
		"$TASKS", fmt.Sprint(a.tasks),
		"$NODES", fmt.Sprint(a.nodes),
		"$EVENTS", fmt.Sprint(eventsPerTask*a.tasks),
	)
	statements := sizes.Replace(string(script))
	if tables != "" {
		statements = "TRUNCATE " + tables + ";" + statements
	}
	a.db.exec(statements)
}
