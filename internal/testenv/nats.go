package testenv

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
)

// NATSServer is a nats-server with JetStream that a test can stop and start.
type NATSServer struct {
	t      testing.TB
	config natsd.Config
	server *natsd.Server
}

// NATS starts a server with an empty store.
func NATS(t testing.TB) *NATSServer {
	t.Helper()
	n := &NATSServer{t: t, config: natsd.Config{
		Dir:    t.TempDir(),
		Listen: FreeAddr(t),
		Log:    Log(t).Level(zerolog.WarnLevel),
	}}
	t.Cleanup(n.Stop)
	n.Start()
	return n
}

// URL is the same across restarts.
func (n *NATSServer) URL() string { return "nats://" + n.config.Listen }

// Start starts a stopped server again, with the same port and store.
func (n *NATSServer) Start() {
	n.t.Helper()
	if n.server != nil {
		return
	}
	Eventually(n.t, "NATS to start", func() (err error) {
		n.server, err = natsd.Start(context.Background(), n.config)
		if errors.Is(err, natsd.ErrListen) {
			return err // a fork elsewhere in the test can hold the port for a moment
		}
		return backoff.Permanent(err)
	})
}

// Stop stops the server and keeps its store.
func (n *NATSServer) Stop() {
	if n.server != nil {
		n.server.Stop()
		n.server = nil
	}
}

// Copy starts another server from a backup of this one, which restarts for it.
func (n *NATSServer) Copy() *NATSServer {
	n.t.Helper()
	other := &NATSServer{t: n.t, config: n.config}
	other.config.Dir, other.config.Listen = n.t.TempDir(), FreeAddr(n.t)
	n.t.Cleanup(other.Stop)
	n.Stop()
	if err := os.CopyFS(other.config.Dir, os.DirFS(n.config.Dir)); err != nil {
		n.t.Fatal(err)
	}
	n.Start()
	other.Start()
	return other
}

// RestoreFrom restarts the server with the store of a copy, which stops.
func (n *NATSServer) RestoreFrom(backup *NATSServer) {
	n.t.Helper()
	backup.Stop()
	n.Stop()
	n.config.Dir = backup.config.Dir
	n.t.Cleanup(n.Stop) // Before that directory is removed.
	n.Start()
}
