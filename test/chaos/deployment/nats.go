package deployment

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

// natsConfig is the format of one server's configuration file. Without no_advertise, clients would learn the servers'
// real addresses and bypass the proxies.
const natsConfig = `
server_name: %s
listen: %q
jetstream { store_dir: %q, max_file_store: 64GB }
cluster { name: chaos, listen: %q, routes: ["nats://%s"], no_advertise: true }
`

// NATS is a cluster of three servers.
type NATS struct {
	Servers []*Process

	// addresses are where the servers listen for clients.
	addresses []string
	// js is the test's own connection, which goes through no proxy.
	js jetstream.JetStream
}

func startNATS(t *testing.T, logDir string) *NATS {
	dir := t.TempDir()
	binary := buildNATSServer(t, dir)

	n := &NATS{}
	routes := []string{testenv.FreeAddr(t), testenv.FreeAddr(t), testenv.FreeAddr(t)}
	allRoutes := strings.Join(routes, `", "nats://`)
	for i, route := range routes {
		name := fmt.Sprintf("nats-%d", i)
		address := testenv.FreeAddr(t)
		storeDir := filepath.Join(dir, name)
		configPath := storeDir + ".conf"
		config := fmt.Appendf(nil, natsConfig, name, address, storeDir, route, allRoutes)
		must(t, os.WriteFile(configPath, config, 0o600))

		server := newProcess(t, logDir, name, binary, "-c", configPath)
		server.Start()
		n.Servers = append(n.Servers, server)
		n.addresses = append(n.addresses, address)
	}
	n.js = connectToNATS(t, n.addresses)
	return n
}

// buildNATSServer builds the version of the server that go.mod names, and returns the binary's path.
func buildNATSServer(t *testing.T, dir string) string {
	binary := filepath.Join(dir, "nats-server")
	output, err := exec.Command("go", "build", "-o", binary, "github.com/nats-io/nats-server/v2").CombinedOutput()
	if err != nil {
		t.Fatalf("build nats-server: %v\n%s", err, output)
	}
	return binary
}

// connectToNATS returns a client that reconnects forever. While it is disconnected, its requests fail at once.
func connectToNATS(t *testing.T, addresses []string) jetstream.JetStream {
	conn, err := nats.Connect(strings.Join(addresses, ","),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectBufSize(-1))
	must(t, err)
	t.Cleanup(conn.Close)

	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	must(t, err)
	return js
}

// streamInfo describes the stream as its leader sees it. It fails if there is no leader.
func (n *NATS) streamInfo() (*jetstream.StreamInfo, error) {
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

// checkInSync returns nil if all three servers hold the stream and are up to date.
func (n *NATS) checkInSync() error {
	info, err := n.streamInfo()
	if err != nil {
		return err
	}
	followers := info.Cluster.Replicas
	isBehind := func(follower *jetstream.PeerInfo) bool { return !follower.Current }
	if len(followers) != 2 || slices.ContainsFunc(followers, isBehind) {
		return fmt.Errorf("the stream has %d followers, and needs two that are current", len(followers))
	}
	return nil
}

// Leader returns the server that leads the stream.
func (n *NATS) Leader() (*Process, error) {
	info, err := n.streamInfo()
	if err != nil {
		return nil, err
	}
	isLeader := func(server *Process) bool { return server.Name == info.Cluster.Leader }
	return n.Servers[slices.IndexFunc(n.Servers, isLeader)], nil
}

// SetMaxBytes changes the stream's size limit, as an operator would.
func (n *NATS) SetMaxBytes(limit int64) error {
	info, err := n.streamInfo()
	if err != nil {
		return err
	}
	info.Config.MaxBytes = limit
	_, err = n.js.UpdateStream(context.Background(), info.Config)
	return err
}
