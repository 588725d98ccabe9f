//go:build bench

package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const natsConfig = `listen: %q
jetstream { store_dir: %q, max_file_store: 64GB, sync_interval: always }
`

// natsServer is a nats-server that syncs every write to its files, and a connection to it. It is a process of its
// own, so that its CPU time can be measured.
type natsServer struct {
	*process
	js  jetstream.JetStream
	url string
}

func startNATS(t *testing.T) *natsServer {
	dir := t.TempDir()
	address := testenv.FreeAddr(t)
	configPath := filepath.Join(dir, "nats.conf")
	panicOn(os.WriteFile(configPath, fmt.Appendf(nil, natsConfig, address, dir), 0o600))
	server := &natsServer{
		process: startProcess(t, natsPackage, "-c", configPath),
		url:     "nats://" + address,
	}

	var conn *nats.Conn
	testenv.Eventually(t, "NATS", func() (err error) {
		conn, err = nats.Connect(server.url)
		return err
	})
	t.Cleanup(conn.Close)
	server.js = must(jetstream.New(conn))
	return server
}

// startService starts a Taskwire service that uses this server. Settings that args leaves out keep their defaults.
func (s *natsServer) startService(t *testing.T, args ...string) *process {
	address := testenv.FreeAddr(t)
	service := startProcess(t, servicePackage(), append(args, "--nats-url", s.url, "--listen", address)...)
	service.address = address
	return service
}

// startWatcher starts a watcher with a Lease of its own, so that it does not wait for an earlier round's to expire.
func (s *natsServer) startWatcher(t *testing.T, kubeconfig string, flags ...string) *process {
	lease := "bench-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	args := []string{"watcher", "--kubeconfig", kubeconfig, "--lease-name", lease}
	return s.startService(t, append(args, flags...)...)
}

// countMessages returns how many stored messages match a subject, which may have wildcards.
func (s *natsServer) countMessages(t *testing.T, subject string) int {
	stream := must(s.js.Stream(t.Context(), events.Stream))
	info := must(stream.Info(t.Context(), jetstream.WithSubjectFilter(subject)))

	total := 0
	for _, count := range info.State.Subjects {
		total += int(count)
	}
	return total
}
