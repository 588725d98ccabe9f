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

// tenancy is a server with deploy/nats/teams.conf, and the teams' mirrors.
type tenancy struct {
	t       *testing.T
	address net.Addr
	origin  *login
	writer  *journal.Writer
}

func newTenancy(t *testing.T) *tenancy {
	t.Helper()
	options := must(server.ProcessConfigFile(root + "/deploy/nats/teams.conf"))(t)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir, options.JetStreamMaxStore = true, t.TempDir(), 1<<40
	s := must(server.NewServer(options))(t)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	n := &tenancy{t: t, address: s.Addr()}
	n.origin = n.as("taskwire").createStream()
	for _, team := range []string{"ml", "vision"} {
		var mirror jetstream.StreamConfig
		must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(root, "deploy/nats", team+".json")))(t), &mirror))(t)
		must(n.as(team+"-operator").js.CreateStream(t.Context(), mirror))(t)
	}
	stream := must(journal.Open(t.Context(), services.NATS{URL: n.origin.url}, zerolog.Nop()))(t)
	t.Cleanup(stream.Close)
	role := journal.Role{Name: "watcher_prod", Events: "taskwire.prod.>"}
	n.writer = must(stream.Follow(role, stateless{}).Lead(t.Context(), func() bool { return true }))(t)
	t.Cleanup(func() { n.writer.Close(context.Background(), func() {}) })
	return n
}

type stateless struct{}

func (stateless) Fold(*events.Event, []byte) error { return nil }

func (n *tenancy) as(user string) *login {
	who := user[strings.Index(user, "-")+1:]
	return connect(n.t, fmt.Sprintf("nats://%s:%s-password@%s", user, who, n.address))
}

// write stores a little of everything as a watcher does: fenced, and in one atomic batch.
func (n *tenancy) write(suffix string) {
	var records []record.Record
	for _, e := range []events.Event{
		named("vision"+suffix, events.PodFailed, "vision"), named("node"+suffix, events.NodeReady, ""), named("ml-x"+suffix, events.PodFailed, "ml-x"),
		named("staging"+suffix, events.PodFailed, "ml-staging"), named("gap"+suffix, events.WatcherGap, ""), named("ml"+suffix, events.PodFailed, "ml"),
	} {
		records = append(records, record.Record{Event: &e})
	}
	n.writer.Append(append(records, record.Record{Private: "private"}), nil)
}

// listen notes what a plain subscription hears: events by their ids, and JetStream's own messages not at all.
func (l *login) listen(subject string) *diary {
	d := &diary{}
	must(l.nc.Subscribe(subject, func(msg *nats.Msg) {
		if e, err := events.Decode(msg.Data); err == nil {
			d.note(e.ID)
		} else if strings.HasPrefix(msg.Subject, "_taskwire.") {
			d.note(msg.Subject)
		}
	}))(l.t)
	must(0, l.nc.Flush())(l.t)
	return d
}

// refused holds that the server answers what a new connection of the team's does with a violation.
func (n *tenancy) refused(what string, try func(*nats.Conn) error) {
	n.t.Helper()
	nc := n.as("ml").nc
	must(0, try(nc))(n.t)
	must(0, nc.Flush())(n.t) // The server answers in order.
	if err := nc.LastError(); err == nil || !strings.Contains(err.Error(), "Permissions Violation") {
		n.t.Errorf("%s was not refused: %v", what, err)
	}
}

func TestATeamReadsItsOwnNamespacesAndTheWatchersNews(t *testing.T) {
	t.Parallel()
	n := newTenancy(t)
	plain, durable, unnamed, vision := n.as("ml").listen("taskwire.>"), &diary{}, &diary{}, &diary{}
	n.write("")
	plain.await(t, "staging gap ml")
	n.as("ml").subscribe(events.Subscription{Name: "team", FromStart: true}, durable)
	n.as("ml").subscribe(events.Subscription{FromStart: true}, unnamed)
	n.as("vision").subscribe(events.Subscription{Name: "team", FromStart: true}, vision)
	durable.await(t, "staging gap ml")
	n.write("2")
	for _, d := range []*diary{plain, durable, unnamed} {
		d.await(t, "staging gap ml staging2 gap2 ml2")
	}
	vision.await(t, "vision gap vision2 gap2")
}

func TestATeamFollowsOnFromTheArchivesPosition(t *testing.T) {
	t.Parallel()
	n, d := newTenancy(t), &diary{}
	heard := n.as("ml").listen("taskwire.*.ml.>")
	n.write("")
	heard.await(t, "ml")
	archive := n.origin.startArchiver()
	n.as("ml").subscribe(events.Subscription{Name: "team", Filters: []events.Filter{{Namespace: "ml"}}, Load: func(ctx context.Context) (events.Position, error) {
		return archive.Pods(ctx, map[string][]string{"namespace": {"ml"}}, func(_ context.Context, pod events.Data) error {
			d.note("loaded-" + pod.Pod.Name)
			return nil
		})
	}}, d)
	d.await(t, "loaded-ml")
	n.write("2")
	d.await(t, "loaded-ml ml2")
}

func TestATeamCannotReadAnothersNamespace(t *testing.T) {
	t.Parallel()
	n, vision := newTenancy(t), &diary{}
	ml := n.as("ml")
	n.as("vision").subscribe(events.Subscription{Name: "theirs", FromStart: true}, vision)
	bySubscription, inboxes, own := ml.listen("taskwire.*.vision.>"), ml.listen("_INBOX.>"), ml.listen("taskwire.*.ml.>")
	n.write("")
	vision.await(t, "vision gap")
	own.await(t, "ml") // It was written last, and comes by the same connection.
	if got := bySubscription.String() + inboxes.String(); got != "" {
		t.Errorf("its subscriptions heard %q", got)
	}
	for _, subject := range []string{">", "*.>", "_taskwire.>", "mirror.>", "$JS.>", "$O.>"} {
		n.refused("a subscription to "+subject, func(nc *nats.Conn) error {
			_, err := nc.SubscribeSync(subject)
			return err
		})
	}

	for _, tc := range []struct {
		cfg  jetstream.ConsumerConfig
		want uint64
	}{
		{jetstream.ConsumerConfig{FilterSubject: "taskwire.*.vision.>"}, 0},
		{jetstream.ConsumerConfig{FilterSubjects: []string{"taskwire.*.ml.>", "taskwire.*.vision.>", "_taskwire.>"}}, 1},
		{jetstream.ConsumerConfig{}, 3},
	} {
		if got := must(ml.stream().CreateConsumer(t.Context(), tc.cfg))(t).CachedInfo().NumPending; got != tc.want {
			t.Errorf("a consumer of %q %q has %d messages, want %d", tc.cfg.FilterSubject, tc.cfg.FilterSubjects, got, tc.want)
		}
	}
	if _, err := ml.stream().Consumer(t.Context(), "theirs"); err == nil {
		t.Error("it found the other team's consumer")
	}
	theirs := must(n.origin.stream().GetLastMsgForSubject(t.Context(), "taskwire.*.vision.>"))(t).Sequence
	if msg, err := ml.stream().GetMsg(t.Context(), theirs); err == nil {
		t.Errorf("it got %s by its sequence", msg.Subject)
	}

	// The mirror's own way to the real stream, directly and by having the server take it.
	const origin = "$JS.origin.API.CONSUMER.CREATE.TASKWIRE"
	n.refused("a consumer on the real stream", func(nc *nats.Conn) error { return nc.Publish(origin, nil) })
	n.refused("an answer sent to the real stream", func(nc *nats.Conn) error {
		return nc.PublishRequest("$JS.API.CONSUMER.INFO.TASKWIRE.any", origin, nil)
	})
	if _, err := ml.stream().CreatePushConsumer(t.Context(), jetstream.ConsumerConfig{DeliverSubject: origin}); err == nil {
		t.Error("it had a consumer deliver to the real stream's API")
	}
	for _, verb := range []string{"CREATE", "UPDATE", "DELETE", "PURGE"} {
		n.refused(verb+" of its mirror", func(nc *nats.Conn) error { return nc.Publish("$JS.API.STREAM."+verb+".TASKWIRE", nil) })
	}
}

func TestATeamCannotForgeAnEvent(t *testing.T) {
	t.Parallel()
	n := newTenancy(t)
	ml := n.as("ml")
	own, anothers, onOrigin := n.as("ml").listen("taskwire.*.ml.>"), n.as("vision").listen("taskwire.*.vision.>"), n.origin.listen("taskwire.*.*.task.failed")
	n.write("")
	own.await(t, "ml")

	forged := must(json.Marshal(named("forged", events.TaskFailed, "ml")))(t)
	for _, subject := range []string{"taskwire.prod.ml.task.failed", "taskwire.prod.vision.task.failed", "_taskwire.watcher_prod.state", "mirror.ml.M.x"} {
		n.refused("a message on "+subject, func(nc *nats.Conn) error { return nc.Publish(subject, forged) })
	}
	// The server sends a consumer's messages to whatever subject the reader names, whatever its permissions.
	must(ml.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "relay"}))(t)
	const target = "taskwire.prod.vision.task.failed"
	relayed := ml.listen(target)
	must(0, ml.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.TASKWIRE.relay", target, nil))(t)
	relayed.await(t, "staging") // in its own account, and nowhere else:

	n.write("2")
	anothers.await(t, "vision vision2")
	must(0, n.origin.nc.Flush())(t)
	for name, stream := range map[string]jetstream.Stream{"the stream": n.origin.stream(), "its mirror": ml.stream()} {
		if msg, err := stream.GetLastMsgForSubject(t.Context(), "taskwire.*.*.task.failed"); err == nil {
			t.Errorf("%s holds %s", name, msg.Data)
		}
	}
	if got := onOrigin.String(); got != "" {
		t.Errorf("Taskwire's own account heard %q", got)
	}
}

func TestNobodyGetsInWithoutALogin(t *testing.T) {
	t.Parallel()
	if nc, err := nats.Connect(newTenancy(t).address.String()); err == nil {
		nc.Close()
		t.Error("the server let a stranger in")
	}
}
