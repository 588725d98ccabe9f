package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
)

const streamName = "TASKWIRE"

// Without no_advertise, clients learn the real addresses and go round the proxies.
const natsConfig = `
server_name: %s
listen: %q
jetstream { store_dir: %q, max_file_store: 64GB }
cluster { name: chaos, listen: %q, routes: ["nats://%s"], no_advertise: true }
`

// NATS is a cluster of three servers, and a connection to it that no proxy disturbs.
type NATS struct {
	Servers []*Process

	addresses []string
	js        jetstream.JetStream
}

func startNATS(t *testing.T, logs string) *NATS {
	dir := t.TempDir()
	program := filepath.Join(dir, "nats-server")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("build nats-server: %v\n%s", err, out)
	}
	n := &NATS{}
	routes := []string{testenv.FreeAddr(t), testenv.FreeAddr(t), testenv.FreeAddr(t)}
	for i, route := range routes {
		name, address := fmt.Sprintf("nats-%d", i), testenv.FreeAddr(t)
		store := filepath.Join(dir, name)
		config := fmt.Appendf(nil, natsConfig, name, address, store, route, strings.Join(routes, `", "nats://`))
		must(t, os.WriteFile(store+".conf", config, 0o600))
		server := newProcess(t, logs, name, program, "-c", store+".conf")
		server.Start()
		n.Servers, n.addresses = append(n.Servers, server), append(n.addresses, address)
	}
	nc, err := nats.Connect(strings.Join(n.addresses, ","),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1))
	must(t, err)
	t.Cleanup(nc.Close)
	n.js, err = jetstream.New(nc, jetstream.WithDefaultTimeout(2*time.Second))
	must(t, err)
	return n
}

// Info describes the stream as its leader sees it.
func (n *NATS) Info() (*jetstream.StreamInfo, error) {
	stream, err := n.js.Stream(context.Background(), streamName)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil, errors.New("the stream has no leader")
	}
	return info, nil
}

// Whole returns nil if all three servers hold the stream and are up to date.
func (n *NATS) Whole() error {
	info, err := n.Info()
	if err != nil {
		return err
	}
	followers := info.Cluster.Replicas
	if len(followers) != 2 || slices.ContainsFunc(followers, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
		return fmt.Errorf("the stream has %d followers, and needs two that are current", len(followers))
	}
	return nil
}

// Leader returns the server that leads the stream.
func (n *NATS) Leader() (*Process, error) {
	info, err := n.Info()
	if err != nil {
		return nil, err
	}
	return n.Servers[slices.IndexFunc(n.Servers, func(p *Process) bool { return p.Name == info.Cluster.Leader })], nil
}

// SetMaxBytes changes the stream's limit, as an operator would.
func (n *NATS) SetMaxBytes(limit int64) error {
	info, err := n.Info()
	if err != nil {
		return err
	}
	info.Config.MaxBytes = limit
	_, err = n.js.UpdateStream(context.Background(), info.Config)
	return err
}
