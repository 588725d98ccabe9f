//go:build bench

package archive_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// archive is a full database with an archiver in front of it.
type archive struct {
	*database
	url          string
	tasks, nodes int
}

// openArchive has scale times 100,000 tasks, 500 nodes and 1,000,000 events, in the
// same ninety days. With TASKWIRE_BENCH_DIR set, it keeps them there for the next run.
func openArchive(t *testing.T, scale int) *archive {
	dir := filepath.Join(cmp.Or(os.Getenv("TASKWIRE_BENCH_DIR"), t.TempDir()), fmt.Sprint("archive-", scale))
	a := &archive{database: startDatabase(t, dir), tasks: 100_000 * scale, nodes: 500 * scale}
	nats := testenv.NATS(t)
	if !one[bool](a.database, `SELECT to_regclass('loaded') IS NOT NULL`) {
		a.exec(`DROP SCHEMA IF EXISTS public, taskwire CASCADE; CREATE SCHEMA public`)
		migrator, _ := a.archiver(nats)
		migrator.Stop()
		a.load()
	}
	t.Log(one[string](a.database, `SELECT format('%s tasks, %s pods and %s events in %s, on Postgres %s', tasks, pods, events,
		pg_size_pretty(pg_database_size(current_database())), current_setting('server_version')) FROM loaded`))
	_, a.url = a.archiver(nats)
	return a
}

// load writes rows as the archiver would, but by SQL, and builds the indexes afterwards.
// Usage is rolled up by the archive's own triggers.
func (a *archive) load() {
	began := time.Now()
	a.configure("fsync = off", "full_page_writes = off", "wal_level = minimal", "max_wal_senders = 0", "autovacuum = off", "jit = off",
		"shared_buffers = '1GB'", "work_mem = '256MB'", "maintenance_work_mem = '1GB'", "max_parallel_maintenance_workers = 0", "max_parallel_workers_per_gather = 0")
	a.exec(`CREATE TABLE samples (type text PRIMARY KEY, data jsonb)`)
	for _, e := range append(story(1, 1, began), story(0, 1, began)...) {
		data, err := json.Marshal(e.Data)
		must(a.t, err)
		a.exec(`INSERT INTO samples VALUES ($1, $2) ON CONFLICT DO NOTHING`, string(e.Type), string(data))
	}
	const spare = ` FROM pg_index i JOIN pg_class c ON c.oid = indexrelid WHERE relnamespace = 'taskwire'::regnamespace AND NOT indisunique AND NOT relispartition`
	indexes := one[[]string](a.database, `SELECT array_agg(replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON '))`+spare)
	a.exec(one[string](a.database, `SELECT 'DROP INDEX ' || string_agg(indexrelid::regclass::text, ', ')`+spare))
	// It would parse every document, and no query depends on it.
	a.exec(`ALTER TABLE taskwire.event_log DROP CONSTRAINT data_fits_jsonb`)

	sizes := strings.NewReplacer("$TASKS", fmt.Sprint(a.tasks), "$NODES", fmt.Sprint(a.nodes), "$EVENTS", fmt.Sprint(10*a.tasks))
	// A table that is truncated in the transaction that fills it needs no log.
	for _, part := range [][2]string{{"records.sql", "taskwire.task_records, taskwire.pod_records"}, {"events.sql", "taskwire.event_log"}} {
		script, err := os.ReadFile(filepath.Join("testdata", part[0]))
		must(a.t, err)
		a.exec("TRUNCATE " + part[1] + ";" + sizes.Replace(string(script)))
		a.t.Logf("%s is in after %s", part[0], time.Since(began).Round(time.Second))
	}
	for _, index := range indexes {
		a.exec(index)
	}
	a.exec(`VACUUM ANALYZE`)
	a.exec(`DROP TABLE plan; CREATE TABLE loaded AS SELECT now() AS at, (SELECT count(*) FROM taskwire.tasks) AS tasks,
		(SELECT count(*) FROM taskwire.pods) AS pods, (SELECT count(*) FROM taskwire.events) AS events`)
	a.configure()
	a.t.Logf("loaded in %s", time.Since(began).Round(time.Second))
}
