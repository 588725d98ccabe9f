package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/testenv"
)

// TestMain doubles as a process that owns a server, prints its URL and waits to be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("OWN_POSTGRES_IN")
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := postgres.Start(context.Background(), postgres.Config{Dir: dir, Log: zerolog.Nop()})
	if err != nil {
		panic(err)
	}
	fmt.Print(s.URL())
	<-s.Done()
}

func start(t *testing.T, dir string) *postgres.Server {
	t.Helper()
	s, err := postgres.Start(t.Context(), postgres.Config{Dir: dir, Log: testenv.Log(t)})
	check(t, err)
	t.Cleanup(s.Stop)
	return s
}

func startFails(ctx context.Context, t *testing.T, dir string, want ...string) {
	t.Helper()
	s, err := postgres.Start(ctx, postgres.Config{Dir: dir, Log: zerolog.Nop()})
	if err == nil {
		s.Stop()
		t.Fatal("the server started")
	}
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}

// query returns the first value of the statement's last row, if there is one.
func query(t *testing.T, url, sql string) (value string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), sql)
	_, err = pgx.ForEachRow(rows, []any{&value}, func() error { return nil })
	check(t, err)
	return value
}

func serverPID(t *testing.T, dir string) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
	check(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	check(t, err)
	return pid
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o700))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDataOutlastsStopsAndCrashes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b+&")
	write(t, filepath.Join(dir, "data.new", "PG_VERSION"), "left by an interrupted initdb")
	s := start(t, dir)
	got := query(t, s.URL(), "SELECT concat_ws('|', current_database(), getdatabaseencoding(), current_setting('listen_addresses'))")
	if want := "taskwire|UTF8|"; got != want {
		t.Errorf("database, encoding and TCP addresses are %q, want %q", got, want)
	}
	query(t, s.URL(), "CREATE TABLE kept AS SELECT 'yes' AS answer")

	s.Stop()
	select {
	case <-s.Done():
	default:
		t.Fatal("Done is open after Stop")
	}

	s = start(t, dir)
	check(t, syscall.Kill(serverPID(t, dir), syscall.SIGKILL))
	<-s.Done()
	s.Stop()

	if got := query(t, start(t, dir).URL(), "SELECT answer FROM kept"); got != "yes" {
		t.Errorf("read %q back", got)
	}
}

func TestAPathTooLongForASocket(t *testing.T) {
	s := start(t, filepath.Join(t.TempDir(), strings.Repeat("long ", 30)+"path"))
	socketDir := query(t, s.URL(), "SHOW unix_socket_directories")
	s.Stop()
	if _, err := os.Stat(socketDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is left behind (%v)", socketDir, err)
	}
}

func TestTheServerEndsWithItsOwner(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "OWN_POSTGRES_IN="+dir)
	owner := testenv.StartCmd(t, cmd)
	testenv.Eventually(t, "the server's URL", func() error {
		if owner.Stdout() == "" {
			return errors.New("nothing printed")
		}
		return nil
	})

	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	startFails(ctx, t, dir, dir, "in use")
	query(t, owner.Stdout(), "CREATE TABLE kept AS SELECT 'yes' AS answer")

	// Start gets the lock only when every process of the old server is gone.
	owner.Kill()
	if got := query(t, start(t, dir).URL(), "SELECT answer FROM kept"); got != "yes" {
		t.Errorf("read %q back", got)
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	t.Run("no binaries", func(t *testing.T) {
		t.Setenv("TASKWIRE_POSTGRES_BIN", t.TempDir())
		startFails(t.Context(), t, t.TempDir(), "15 or later", "TASKWIRE_POSTGRES_BIN")
	})
	t.Run("old binaries", func(t *testing.T) {
		bin := t.TempDir()
		write(t, filepath.Join(bin, "postgres"), "#!/bin/sh\necho 'postgres (PostgreSQL) 14.9'\n")
		write(t, filepath.Join(bin, "initdb"), "")
		t.Setenv("TASKWIRE_POSTGRES_BIN", bin)
		startFails(t.Context(), t, t.TempDir(), "15 or later", "only 14")
	})
	t.Run("data of another version", func(t *testing.T) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "data", "PG_VERSION"), "99\n")
		startFails(t.Context(), t, dir, "needs the PostgreSQL 99 server")
	})
	t.Run("something else in the data's place", func(t *testing.T) {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "data", "notes"), "")
		startFails(t.Context(), t, dir, "not a Postgres data directory")
	})
	t.Run("a server that exits", func(t *testing.T) {
		dir := t.TempDir()
		start(t, dir).Stop()
		write(t, filepath.Join(dir, "data", "postgresql.auto.conf"), "no_such_setting = 1\n")
		startFails(t.Context(), t, dir, "did not start", "no_such_setting")
	})
}
