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

const anyFreePort = "127.0.0.1:0"

func startServer(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Start(t.Context(), Config{Dir: dir, Listen: anyFreePort, Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

func connect(t *testing.T, server *Server) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(server.URL(), nats.NoReconnect())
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
	server := startServer(t, dir)
	if !server.nats.JetStreamConfig().SyncAlways {
		t.Error("writes are not synced")
	}

	js := connect(t, server)
	const hundredTebibytes = 100 << 40
	big := jetstream.StreamConfig{Name: "BIG", MaxBytes: hundredTebibytes}
	if _, err := js.CreateStream(t.Context(), big); err != nil {
		t.Fatal(err)
	}
	if _, err := js.Publish(t.Context(), "BIG", []byte("kept")); err != nil {
		t.Fatal(err)
	}
	server.Stop()

	restarted := startServer(t, dir)
	stream, err := connect(t, restarted).Stream(t.Context(), "BIG")
	if err != nil {
		t.Fatal(err)
	}
	if n := stream.CachedInfo().State.Msgs; n != 1 {
		t.Errorf("%d messages after a restart, want 1", n)
	}
}

func TestABadListenAddressIsNamedInTheError(t *testing.T) {
	taken := strings.TrimPrefix(startServer(t, t.TempDir()).URL(), "nats://")
	for _, address := range []string{taken, "", "4222", "127.0.0.1:nats", "127.0.0.1:70000"} {
		_, err := Start(t.Context(), Config{Dir: t.TempDir(), Listen: address, Log: zerolog.Nop()})
		if !errors.Is(err, ErrListen) || !strings.Contains(err.Error(), address) {
			t.Errorf("listening on %q gave %v, want ErrListen with the address", address, err)
		}
	}
}

func TestABadStoreIsAnErrorNotAnExit(t *testing.T) {
	// A file stands where the server wants its directory.
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "jetstream"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Start(t.Context(), Config{Dir: dir, Listen: anyFreePort, Log: zerolog.Nop()})
	if err == nil || errors.Is(err, ErrListen) || !strings.Contains(err.Error(), "directory") {
		t.Errorf("got %v, want an error about the directory", err)
	}
}

func TestNoticesAreLoggedAtDebug(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(zerolog.SyncWriter(&out))
	server, err := Start(t.Context(), Config{Dir: t.TempDir(), Listen: anyFreePort, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	server.Stop()
	if want := `{"level":"debug","message":"Server is ready"}`; !strings.Contains(out.String(), want) {
		t.Errorf("the log lacks %s:\n%s", want, &out)
	}
}
