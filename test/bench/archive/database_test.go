//go:build bench

package archive_test

import (
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/testenv"
)

// database is a Postgres server of the benchmark's own, with the settings that initdb gives it, and a connection.
type database struct {
	t      *testing.T
	dir    string
	server *postgres.Server
	conn   *pgx.Conn
}

func startDatabase(t *testing.T, dir string) *database {
	db := &database{t: t, dir: dir}
	db.start()
	t.Cleanup(func() { db.server.Stop() })
	return db
}

func (db *database) start() {
	var err error
	db.server, err = postgres.Start(db.t.Context(), postgres.Config{Dir: db.dir, Log: zerolog.Nop()})
	must(db.t, err)
	db.conn, err = pgx.Connect(db.t.Context(), db.server.URL())
	must(db.t, err)
}

// restartWith restarts the server with these settings. All others go back to their defaults.
func (db *database) restartWith(settings ...string) {
	db.exec("ALTER SYSTEM RESET ALL")
	for _, setting := range settings {
		db.exec("ALTER SYSTEM SET " + setting)
	}
	db.exec("CHECKPOINT")

	db.server.Stop()
	db.start()
}

func (db *database) exec(sql string, args ...any) {
	db.t.Helper()
	if _, err := db.conn.Exec(db.t.Context(), sql, args...); err != nil {
		db.t.Fatalf("%.200s: %v", sql, err)
	}
}

// queryValue runs a query that returns one row of one column.
func queryValue[T any](db *database, sql string, args ...any) T {
	db.t.Helper()
	var value T
	must(db.t, db.conn.QueryRow(db.t.Context(), sql, args...).Scan(&value))
	return value
}

// startArchiver starts an archiver on this database. It returns the process and its URL once it is ready.
func (db *database) startArchiver(nats *testenv.NATSServer) (*testenv.Process, string) {
	address := testenv.FreeAddr(db.t)
	process := testenv.Start(db.t, "archiver",
		"--nats-url", nats.URL(),
		"--database-url", db.server.URL(),
		"--listen", address,
		"--prices", filepath.Join("testdata", "prices.yaml"),
	)

	url := "http://" + address
	testenv.Eventually(db.t, "the archiver to be ready", func() error {
		_, err := get(url + "/readyz")
		return err
	})
	return process, url
}

// migrate runs an archiver just long enough to create the schema and the stream.
func (db *database) migrate(nats *testenv.NATSServer) {
	archiver, _ := db.startArchiver(nats)
	archiver.Stop()
}
