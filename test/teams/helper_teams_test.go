package teams

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

const natsConfigDir = repoRoot + "/deploy/nats"

// teamsServer is a NATS server configured by deploy/nats/teams.conf. The real
// stream is in Taskwire's own account. The teams "ml" and "vision" each have an
// account with a mirror of their namespaces.
type teamsServer struct {
	t       *testing.T
	address net.Addr
	// origin is logged in to Taskwire's own account.
	origin *client
	// writer writes to the real stream as the watcher of the cluster "prod".
	writer *journal.Writer
}

func startTeamsServer(t *testing.T) *teamsServer {
	t.Helper()
	s := &teamsServer{t: t, address: startNATSWithTeamsConf(t)}
	s.origin = s.login("taskwire")
	s.origin.createStream()
	s.createMirror("ml")
	s.createMirror("vision")
	s.writer = leadAsWatcher(t, s.origin.url)
	return s
}

func startNATSWithTeamsConf(t *testing.T) net.Addr {
	t.Helper()
	return startNATS(t, must(server.ProcessConfigFile(filepath.Join(natsConfigDir, "teams.conf")))(t))
}

// startNATS starts a server with JetStream, and with the given options otherwise.
func startNATS(t *testing.T, options *server.Options) net.Addr {
	t.Helper()
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	options.JetStream = true
	options.StoreDir = t.TempDir()
	options.JetStreamMaxStore = 1 << 40 // Room for the streams' limits, however small the disk is.

	natsServer := must(server.NewServer(options))(t)
	natsServer.Start()
	t.Cleanup(func() {
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
	})
	if !natsServer.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	return natsServer.Addr()
}

// createMirror creates a team's mirror from its file in deploy/nats, as its operator would.
func (s *teamsServer) createMirror(team string) {
	s.t.Helper()
	text := must(os.ReadFile(filepath.Join(natsConfigDir, team+".json")))(s.t)
	var mirror jetstream.StreamConfig
	check(s.t, json.Unmarshal(text, &mirror))
	must(s.login(team+"-operator").js.CreateStream(s.t.Context(), mirror))(s.t)
}

// leadAsWatcher returns a writer that holds the role of the cluster "prod"'s watcher.
func leadAsWatcher(t *testing.T, url string) *journal.Writer {
	t.Helper()
	stream := must(journal.Open(t.Context(), services.NATS{URL: url}, zerolog.Nop()))(t)
	t.Cleanup(stream.Close)

	role := journal.Role{Name: journal.WatcherRolePrefix + "prod", Events: "taskwire.prod.>"}
	alwaysLeader := func() bool { return true }
	writer := must(stream.Follow(role, noState{}).Lead(t.Context(), alwaysLeader))(t)
	t.Cleanup(func() { writer.Close(context.Background(), func() {}) })
	return writer
}

// noState stands in for the watcher's state, which these tests do not need.
type noState struct{}

func (noState) Fold(*events.Event, []byte) error { return nil }

// login opens a new connection as one of the users in teams.conf.
func (s *teamsServer) login(user string) *client {
	password := passwordOf(user)
	if strings.HasSuffix(user, "-operator") {
		password = passwordOf("operator")
	}
	return connect(s.t, fmt.Sprintf("nats://%s:%s@%s", user, password, s.address))
}

// writeBatch stores a little of everything as a watcher does: fenced, and in one
// atomic batch. The suffix is added to each event's ID.
func (s *teamsServer) writeBatch(suffix string) {
	batch := []events.Event{
		sampleEvent("vision"+suffix, events.PodFailed, "vision"),
		sampleEvent("node"+suffix, events.NodeReady, ""),
		sampleEvent("ml-x"+suffix, events.PodFailed, "ml-x"),          // Not a namespace of the team ml.
		sampleEvent("staging"+suffix, events.PodFailed, "ml-staging"), // Its second namespace.
		sampleEvent("gap"+suffix, events.WatcherGap, ""),
		sampleEvent("ml"+suffix, events.PodFailed, "ml"),
	}
	var records []record.Record
	for _, event := range batch {
		records = append(records, record.Record{Event: &event})
	}
	records = append(records, record.Record{Private: "private"})
	s.writer.Append(records, nil)
}

// wantRefused runs action on a new connection of the team ml, and checks that the
// server answers with a permissions violation.
func (s *teamsServer) wantRefused(what string, action func(*nats.Conn) error) {
	s.t.Helper()
	nc := s.login("ml").nc
	check(s.t, action(nc))
	check(s.t, nc.Flush()) // The server answers in order, so any refusal has now arrived.

	err := nc.LastError()
	if err == nil || !strings.Contains(err.Error(), "Permissions Violation") {
		s.t.Errorf("%s was not refused: %v", what, err)
	}
}

// listen records what a core NATS subscription receives: an event by its ID, and
// a private message by its subject. JetStream's own messages are ignored.
func (c *client) listen(subject string) *recorder {
	received := &recorder{}
	onMessage := func(msg *nats.Msg) {
		event, err := events.Decode(msg.Data)
		switch {
		case err == nil:
			received.add(event.ID)
		case strings.HasPrefix(msg.Subject, "_taskwire."):
			received.add(msg.Subject)
		}
	}
	must(c.nc.Subscribe(subject, onMessage))(c.t)
	check(c.t, c.nc.Flush())
	return received
}
