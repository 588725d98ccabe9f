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

// ownerDirVariable makes the test binary act as a process that starts a server in that
// directory, prints its URL, and waits to be killed.
const ownerDirVariable = "OWN_POSTGRES_IN"

func TestMain(m *testing.M) {
	dir := os.Getenv(ownerDirVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	server, err := postgres.Start(context.Background(), postgres.Config{Dir: dir, Log: zerolog.Nop()})
	if err != nil {
		panic(err)
	}
	fmt.Print(server.URL())
	<-server.Done()
}

func startServer(t *testing.T, dir string) *postgres.Server {
	t.Helper()
	server, err := postgres.Start(t.Context(), postgres.Config{Dir: dir, Log: testenv.Log(t)})
	must(t, err)
	t.Cleanup(server.Stop)
	return server
}

// expectStartToFail checks that Start fails, with an error that contains each of want.
func expectStartToFail(ctx context.Context, t *testing.T, dir string, want ...string) {
	t.Helper()
	server, err := postgres.Start(ctx, postgres.Config{Dir: dir, Log: zerolog.Nop()})
	if err == nil {
		server.Stop()
		t.Fatal("the server started")
	}
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}

// query returns the first value of the statement's last row, if there is one.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())

	var value string
	rows, _ := conn.Query(t.Context(), sql)
	_, err = pgx.ForEachRow(rows, []any{&value}, func() error { return nil })
	must(t, err)
	return value
}

func serverPID(t *testing.T, dir string) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
	must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	must(t, err)
	return pid
}

// writeFile creates an executable file, and the directories above it.
func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDataOutlastsStopsAndCrashes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b+&") // These characters need escapes in a URL.
	writeFile(t, filepath.Join(dir, "data.new", "PG_VERSION"), "left by an interrupted initdb")
	server := startServer(t, dir)
	got := query(t, server.URL(), `
		SELECT concat_ws('|', current_database(), getdatabaseencoding(), current_setting('listen_addresses'))`)
	if want := "taskwire|UTF8|"; got != want {
		t.Errorf("database, encoding and TCP addresses are %q, want %q", got, want)
	}
	query(t, server.URL(), "CREATE TABLE kept AS SELECT 'yes' AS answer")

	// First a clean stop.
	server.Stop()
	select {
	case <-server.Done():
	default:
		t.Fatal("Done is open after Stop")
	}

	// Then a crash.
	server = startServer(t, dir)
	must(t, syscall.Kill(serverPID(t, dir), syscall.SIGKILL))
	<-server.Done()
	server.Stop()

	if got := query(t, startServer(t, dir).URL(), "SELECT answer FROM kept"); got != "yes" {
		t.Errorf("read %q back", got)
	}
}

func TestARestartAfterACrashKeepsTheURL(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a,b") // The comma sends the socket to a temporary directory.
	server := startServer(t, dir)
	url := server.URL()
	query(t, url, "CREATE TABLE kept AS SELECT 'yes' AS answer")

	must(t, syscall.Kill(serverPID(t, dir), syscall.SIGKILL))
	<-server.Failed()
	must(t, server.Restart(t.Context()))

	if got := query(t, url, "SELECT answer FROM kept"); got != "yes" {
		t.Errorf("read %q back", got)
	}
}

func TestAPathTooLongForASocketUsesATemporaryDirectory(t *testing.T) {
	server := startServer(t, filepath.Join(t.TempDir(), strings.Repeat("long ", 30)+"path"))
	socketDir := query(t, server.URL(), "SHOW unix_socket_directories")
	server.Stop()
	if _, err := os.Stat(socketDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is left behind (%v)", socketDir, err)
	}
}

func TestTheServerEndsWithItsOwner(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), ownerDirVariable+"="+dir)
	owner := testenv.StartCmd(t, cmd)
	testenv.Eventually(t, "the server's URL", func() error {
		if owner.Stdout() == "" {
			return errors.New("nothing printed")
		}
		return nil
	})

	// While the owner lives, a second server cannot start in its directory.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	expectStartToFail(ctx, t, dir, dir, "in use")
	query(t, owner.Stdout(), "CREATE TABLE kept AS SELECT 'yes' AS answer")

	// Start gets the lock only when every process of the old server is gone.
	owner.Kill()
	if got := query(t, startServer(t, dir).URL(), "SELECT answer FROM kept"); got != "yes" {
		t.Errorf("read %q back", got)
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	t.Run("no binaries", func(t *testing.T) {
		t.Setenv("TASKWIRE_POSTGRES_BIN", t.TempDir())
		expectStartToFail(t.Context(), t, t.TempDir(), "15 or later", "TASKWIRE_POSTGRES_BIN")
	})
	t.Run("old binaries", func(t *testing.T) {
		bin := t.TempDir()
		writeFile(t, filepath.Join(bin, "postgres"), "#!/bin/sh\necho 'postgres (PostgreSQL) 14.9'\n")
		writeFile(t, filepath.Join(bin, "initdb"), "")
		t.Setenv("TASKWIRE_POSTGRES_BIN", bin)
		expectStartToFail(t.Context(), t, t.TempDir(), "15 or later", "only 14")
	})
	t.Run("data of another version", func(t *testing.T) {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, "data", "PG_VERSION"), "99\n")
		expectStartToFail(t.Context(), t, dir, "needs the PostgreSQL 99 server")
	})
	t.Run("something else in the data's place", func(t *testing.T) {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, "data", "notes"), "")
		expectStartToFail(t.Context(), t, dir, "not a Postgres data directory")
	})
	t.Run("a server that exits", func(t *testing.T) {
		dir := t.TempDir()
		startServer(t, dir).Stop()
		writeFile(t, filepath.Join(dir, "data", "postgresql.auto.conf"), "no_such_setting = 1\n")
		expectStartToFail(t.Context(), t, dir, "did not start", "no_such_setting")
	})
}
