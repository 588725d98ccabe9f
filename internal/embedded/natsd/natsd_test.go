package natsd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

func start(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := Start(t.Context(), Config{Dir: dir, Listen: "127.0.0.1:0", Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func connect(t *testing.T, s *Server) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(s.URL(), nats.NoReconnect())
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

func TestAStreamLargerThanTheDiskIsSyncedAndKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not yet there")
	s := start(t, dir)
	if !s.nats.JetStreamConfig().SyncAlways {
		t.Error("writes are not synced")
	}
	js := connect(t, s)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "BIG", MaxBytes: 100 << 40}); err != nil {
		t.Fatal(err)
	}
	if _, err := js.Publish(t.Context(), "BIG", []byte("kept")); err != nil {
		t.Fatal(err)
	}
	s.Stop()

	stream, err := connect(t, start(t, dir)).Stream(t.Context(), "BIG")
	if err != nil {
		t.Fatal(err)
	}
	if n := stream.CachedInfo().State.Msgs; n != 1 {
		t.Errorf("%d messages after a restart, want 1", n)
	}
}

func TestBadListenAddress(t *testing.T) {
	taken := strings.TrimPrefix(start(t, t.TempDir()).URL(), "nats://")
	for _, addr := range []string{taken, "", "4222", "127.0.0.1:nats", "127.0.0.1:70000"} {
		_, err := Start(t.Context(), Config{Dir: t.TempDir(), Listen: addr, Log: zerolog.Nop()})
		if !errors.Is(err, ErrListen) || !strings.Contains(err.Error(), addr) {
			t.Errorf("listening on %q gave %v, want ErrListen with the address", addr, err)
		}
	}
}

func TestBadStoreIsAnErrorNotAnExit(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "jetstream"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Start(t.Context(), Config{Dir: dir, Listen: "127.0.0.1:0", Log: zerolog.Nop()})
	if err == nil || errors.Is(err, ErrListen) || !strings.Contains(err.Error(), "directory") {
		t.Errorf("got %v, want an error about the directory", err)
	}
}

func TestNoticesAreLoggedAtDebug(t *testing.T) {
	var out strings.Builder
	s, err := Start(t.Context(), Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: zerolog.New(zerolog.SyncWriter(&out))})
	if err != nil {
		t.Fatal(err)
	}
	s.Stop()
	if want := `{"level":"debug","message":"Server is ready"}`; !strings.Contains(out.String(), want) {
		t.Errorf("the log lacks %s:\n%s", want, &out)
	}
}
