package testenv

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
)

// databaseCount gives each database a name of its own.
var databaseCount atomic.Int64

// Postgres returns the URL of a new, empty database. The tests of one process
// share a server, so only the first call is slow.
func Postgres(t testing.TB) string {
	t.Helper()
	server, err := sharedPostgres()
	if err != nil {
		t.Fatalf("no Postgres; run `make test`, which installs it: %v", err)
	}

	name := fmt.Sprintf("test_%d", databaseCount.Add(1))
	if err := execSQL(server.URL(), "CREATE DATABASE "+name); err != nil {
		t.Fatalf("create a database: %v", err)
	}
	t.Cleanup(func() {
		if err := execSQL(server.URL(), "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop the database: %v", err)
		}
	})

	databaseURL, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	databaseURL.Path = "/" + name
	return databaseURL.String()
}

// sharedPostgres starts the server on its first call. Nothing stops the server: it shuts down when this process ends.
var sharedPostgres = sync.OnceValues(func() (*postgres.Server, error) {
	dir, err := sharedTempDir()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	server, err := postgres.Start(ctx, postgres.Config{Dir: filepath.Join(dir, "postgres"), Log: zerolog.Nop()})
	if err != nil {
		return nil, err
	}
	// No test needs its data to survive a power cut, and they run faster without fsync.
	return server, execSQL(server.URL(), "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
})

// execSQL runs statements on a connection of its own.
func execSQL(databaseURL string, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
