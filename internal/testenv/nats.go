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
	server *natsd.Server // It is nil while the server is stopped.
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

// URL returns the server's URL, which stays the same across restarts.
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
			// A process that the test has just forked holds a copy of the old listener until it calls exec.
			return err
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

// Copy starts a second server with a copy of this one's store. This server is stopped while its store is copied.
func (n *NATSServer) Copy() *NATSServer {
	n.t.Helper()
	other := &NATSServer{t: n.t, config: n.config}
	other.config.Dir = n.t.TempDir()
	other.config.Listen = FreeAddr(n.t)
	n.t.Cleanup(other.Stop)

	n.Stop()
	if err := os.CopyFS(other.config.Dir, os.DirFS(n.config.Dir)); err != nil {
		n.t.Fatal(err)
	}
	n.Start()
	other.Start()
	return other
}

// RestoreFrom stops backup, a server that Copy returned, and restarts this server with backup's store.
func (n *NATSServer) RestoreFrom(backup *NATSServer) {
	n.t.Helper()
	backup.Stop()
	n.Stop()
	n.config.Dir = backup.config.Dir
	// Cleanups run last to first, so this one stops the server before the backup's directory is removed.
	n.t.Cleanup(n.Stop)
	n.Start()
}
