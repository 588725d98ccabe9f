//go:build bench

// Package archive_test measures the archiver: how fast it answers from a large
// archive, and how fast it catches up. docs/performance.md has the method.
package archive_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// database is a Postgres of its own, with the settings that initdb gives it.
type database struct {
	t      *testing.T
	dir    string
	server *postgres.Server
	conn   *pgx.Conn
}

func startDatabase(t *testing.T, dir string) *database {
	d := &database{t: t, dir: dir}
	d.start()
	t.Cleanup(func() { d.server.Stop() })
	return d
}

func (d *database) start() {
	var err error
	d.server, err = postgres.Start(d.t.Context(), postgres.Config{Dir: d.dir, Log: zerolog.Nop()})
	must(d.t, err)
	d.conn, err = pgx.Connect(d.t.Context(), d.server.URL())
	must(d.t, err)
}

// configure restarts the server with these settings and no others.
func (d *database) configure(settings ...string) {
	d.exec("ALTER SYSTEM RESET ALL")
	for _, setting := range settings {
		d.exec("ALTER SYSTEM SET " + setting)
	}
	d.exec("CHECKPOINT")
	d.server.Stop()
	d.start()
}

func (d *database) exec(sql string, args ...any) {
	d.t.Helper()
	if _, err := d.conn.Exec(d.t.Context(), sql, args...); err != nil {
		d.t.Fatalf("%.200s: %v", sql, err)
	}
}

func one[T any](d *database, sql string, args ...any) (value T) {
	d.t.Helper()
	must(d.t, d.conn.QueryRow(d.t.Context(), sql, args...).Scan(&value))
	return value
}

// archiver starts one, and returns it with its URL once it is ready.
func (d *database) archiver(nats *testenv.NATSServer) (*testenv.Process, string) {
	address := testenv.FreeAddr(d.t)
	process := testenv.Start(d.t, "archiver", "--nats-url", nats.URL(), "--database-url", d.server.URL(), "--listen", address)
	testenv.Eventually(d.t, "the archiver to be ready", func() error {
		_, err := get("http://" + address + "/readyz")
		return err
	})
	return process, "http://" + address
}

func get(url string) ([]byte, error) {
	resp, err := http.Get(url) //nolint:gosec // It is the test's own server.
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body := make([]byte, max(resp.ContentLength, 0))
	_, err = io.ReadFull(resp.Body, body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.New(url + ": " + string(body))
	}
	return body, err
}

func percentile[T time.Duration | float64](all []T, p int) T {
	return slices.Sorted(slices.Values(all))[max((len(all)*p+99)/100-1, 0)]
}
