package testenv

import (
	"errors"
	"os/exec"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

func TestNATSKeepsItsPortAndStoreAcrossARestart(t *testing.T) {
	server := NATS(t)
	url := server.URL()
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(url, nats.NoReconnect())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		if err != nil {
			t.Fatal(err)
		}
		return js
	}
	if _, err := connect().CreateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT"}); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	if _, err := nats.Connect(url); err == nil {
		t.Fatal("connected to a stopped server")
	}
	server.Start()
	if _, err := connect().Stream(t.Context(), "KEPT"); err != nil {
		t.Fatalf("after the restart: %v", err)
	}
}

func TestEachPostgresDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		conn, err := pgx.Connect(t.Context(), Postgres(t))
		if err != nil {
			t.Fatal(err)
		}
		// This would fail the second time if the databases were the same. The connection is left open, to show that
		// the database is dropped all the same.
		if _, err := conn.Exec(t.Context(), "CREATE TABLE once (n int)"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLogDropsLinesAfterItsTest(t *testing.T) {
	spy := &logSpy{}
	var log zerolog.Logger
	t.Run("owner", func(t *testing.T) {
		spy.TB = t
		log = Log(spy)
		log.Info().Msg("in time")
	})
	log.Info().Msg("too late")
	if spy.lines != 1 {
		t.Errorf("logged %d lines, want 1", spy.lines)
	}
}

// logSpy counts the calls of Log.
type logSpy struct {
	testing.TB
	lines int
}

func (s *logSpy) Log(...any) { s.lines++ }

func TestProcessReportsOutputAndExitCode(t *testing.T) {
	const script = `
		trap 'echo bye >&2; exit 3' TERM
		echo hello
		while :; do sleep 0.1; done`
	p := StartCmd(t, exec.Command("sh", "-c", script))
	Eventually(t, "the greeting", func() error {
		if p.Stdout() != "hello\n" {
			return errors.New("stdout is " + p.Stdout())
		}
		return nil
	})
	if code := p.Stop(); code != 3 || p.Stderr() != "bye\n" {
		t.Errorf("got exit code %d and stderr %q, want 3 and bye", code, p.Stderr())
	}
}

func TestChildGetsToolLocationsButNoSettings(t *testing.T) {
	wantInherited := map[string]bool{
		"TASKWIRE_TOOLS":        true,
		"TASKWIRE_POSTGRES_BIN": true,
		"TASKWIRE_NATS_URL":     false,
		"KUBECONFIG":            false,
	}
	for name := range wantInherited {
		t.Setenv(name, "/set")
	}
	env := cleanEnv(t.TempDir())
	for name, want := range wantInherited {
		if got := slices.Contains(env, name+"=/set"); got != want {
			t.Errorf("%s inherited: %t, want %t", name, got, want)
		}
	}
}
