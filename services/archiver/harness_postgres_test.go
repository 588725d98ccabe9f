package archiver_test

// This file has the harness's methods for reading and changing the test's database.

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// password is put in database URLs, so that tests can check that no error shows it.
const password = "hunter2"

// selectTotals counts the events, the pods, and the pods according to their tasks' own counts.
// It leaves out the archiver's gap events, whose cluster is "_".
const selectTotals = `
SELECT
	(SELECT count(*) FROM taskwire.events WHERE cluster <> '_'),
	(SELECT count(*) FROM taskwire.pods),
	sum(pods)
FROM taskwire.tasks`

// selectGapEvents lists the gap events that archivers have published, and have then archived like any other.
const selectGapEvents = `
SELECT data->'watcher'->'gap'->>'resource', data->'watcher'->'gap'->>'reason'
FROM taskwire.events
WHERE type = 'taskwire.watcher.gap' AND cluster = '_'
ORDER BY stored_at`

// countRoutinePartitions counts the partitions for routine events: one for each day, and event_log_other.
const countRoutinePartitions = `
SELECT count(*) FROM pg_inherits WHERE inhparent = 'taskwire.event_log_routine'::regclass`

// queryText runs SQL on a new connection, and returns the last statement's rows as `psql -At` prints them: one on
// each line, with "|" between the columns. NULL is "-", and times are in UTC.
func queryText(ctx context.Context, databaseURL, sql string) (string, error) {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.PgConn().Exec(ctx, "SET timezone = 'UTC'; "+sql).ReadAll()
	if err != nil {
		return "", err
	}

	var lines []string
	for _, row := range results[len(results)-1].Rows {
		for i := range row {
			if row[i] == nil {
				row[i] = []byte("-")
			}
		}
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

// sql runs statements in the test's database, and returns the rows as queryText does.
func (h *harness) sql(sql string) string {
	h.t.Helper()
	rows, err := queryText(h.t.Context(), h.databaseURL, sql)
	must(h.t, err)
	return rows
}

// wantRows checks that a query returns exactly these rows.
func (h *harness) wantRows(sql string, rows ...string) {
	h.t.Helper()
	got, want := h.sql(sql), strings.Join(rows, "\n")
	if got != want {
		h.t.Errorf("%s\ngot:\n%s\nwant:\n%s", sql, got, want)
	}
}

// awaitRows waits until a query returns exactly these rows. It retries errors too, since the schema may not exist yet.
func (h *harness) awaitRows(sql string, rows ...string) {
	h.t.Helper()
	want := strings.Join(rows, "\n")
	testenv.Eventually(h.t, sql, func() error {
		got, err := queryText(h.t.Context(), h.databaseURL, sql)
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

// adminSQL runs one statement in the server's "postgres" database, from where the test's own can be dropped or copied.
func (h *harness) adminSQL(sql string) {
	h.t.Helper()
	cfg := h.connConfig()
	cfg.Database = "postgres"
	conn, err := pgx.ConnectConfig(h.t.Context(), cfg)
	must(h.t, err)
	defer func() { _ = conn.Close(h.t.Context()) }()
	_, err = conn.Exec(h.t.Context(), sql)
	must(h.t, err)
}

// dropDatabase drops the test's database, even if archivers are connected to it.
func (h *harness) dropDatabase() {
	h.t.Helper()
	h.adminSQL(`DROP DATABASE ` + h.databaseName() + ` WITH (FORCE)`)
}

// createDatabase creates the test's database again, after dropDatabase.
func (h *harness) createDatabase() {
	h.t.Helper()
	h.adminSQL(`CREATE DATABASE ` + h.databaseName())
}

func (h *harness) connConfig() *pgx.ConnConfig {
	h.t.Helper()
	cfg, err := pgx.ParseConfig(h.databaseURL)
	must(h.t, err)
	return cfg
}

// databaseName is unique to the test. Tests can share a server, so they also use it in the names of their roles.
func (h *harness) databaseName() string { return h.connConfig().Database }

// databaseURLFor returns a URL for the test's Postgres server with another user or database.
func (h *harness) databaseURLFor(user, database string) string {
	cfg := h.connConfig()
	return fmt.Sprintf("postgres://%s:%s@/%s?host=%s&port=%d", user, password, database, cfg.Host, cfg.Port)
}

// prune runs one pass of retention, and returns how many rows of each kind it removed.
func (h *harness) prune(cutoffs store.Cutoffs) map[string]int64 {
	h.t.Helper()
	db, err := store.Open(h.databaseURL, zerolog.Nop())
	must(h.t, err)
	defer db.Close()
	removed, err := db.Prune(h.t.Context(), cutoffs)
	must(h.t, err)
	return removed
}
