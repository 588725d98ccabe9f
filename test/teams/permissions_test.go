package teams

import (
	"context"
	"encoding/json"
	"net/url"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestATeamReadsItsOwnNamespacesAndTheWatchersEvents(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	coreNATS := server.login("ml").listen("taskwire.>")
	server.writeBatch("")
	coreNATS.await(t, "staging gap ml")

	named, unnamed, vision := &recorder{}, &recorder{}, &recorder{}
	server.login("ml").subscribe(events.Subscription{Name: "team", FromStart: true}, named)
	server.login("ml").subscribe(events.Subscription{FromStart: true}, unnamed)
	server.login("vision").subscribe(events.Subscription{Name: "team", FromStart: true}, vision)
	named.await(t, "staging gap ml")

	server.writeBatch("2")
	for _, received := range []*recorder{coreNATS, named, unnamed} {
		received.await(t, "staging gap ml staging2 gap2 ml2")
	}
	vision.await(t, "vision gap vision2 gap2")
}

// The archiver reads the real stream, but its positions must also work on a team's mirror.
func TestATeamContinuesFromTheArchivesPosition(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	mirrored := server.login("ml").listen("taskwire.*.ml.>")
	server.writeBatch("")
	mirrored.await(t, "ml")
	archive := server.origin.startArchiver()

	received := &recorder{}
	recordPod := func(_ context.Context, data events.Data) error {
		received.add("loaded-" + data.Pod.Name)
		return nil
	}
	sub := events.Subscription{
		Name:    "team",
		Filters: []events.Filter{{Namespace: "ml"}},
		Load: func(ctx context.Context) (events.Position, error) {
			return archive.Pods(ctx, url.Values{"namespace": {"ml"}}, recordPod)
		},
	}
	server.login("ml").subscribe(sub, received)
	received.await(t, "loaded-ml")

	server.writeBatch("2")
	received.await(t, "loaded-ml ml2")
}

func TestATeamCannotReadAnotherTeamsNamespace(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	ml := server.login("ml")

	// While the team vision reads its events, ml listens on their subject and on every inbox.
	vision := &recorder{}
	server.login("vision").subscribe(events.Subscription{Name: "theirs", FromStart: true}, vision)
	onTheirSubject := ml.listen("taskwire.*.vision.>")
	onInboxes := ml.listen("_INBOX.>")
	onOwnSubject := ml.listen("taskwire.*.ml.>")
	server.writeBatch("")
	vision.await(t, "vision gap")
	// This event was written last and comes over the same connection, so any leak has arrived by now.
	onOwnSubject.await(t, "ml")
	if got := onTheirSubject.String() + onInboxes.String(); got != "" {
		t.Errorf("its subscriptions received %q", got)
	}

	checkWideSubscriptionsAreRefused(t, server)
	checkMirrorHoldsOnlyOwnEvents(t, server, ml)
	checkRealStreamIsOutOfReach(t, server, ml)
	checkMirrorCannotBeChanged(t, server)
}

func checkWideSubscriptionsAreRefused(t *testing.T, server *teamsServer) {
	t.Helper()
	for _, subject := range []string{">", "*.>", "_taskwire.>", "mirror.>", "$JS.>", "$O.>"} {
		server.wantRefused("a subscription to "+subject, func(nc *nats.Conn) error {
			_, err := nc.SubscribeSync(subject)
			return err
		})
	}
}

// checkMirrorHoldsOnlyOwnEvents looks for the team vision's event in ml's mirror,
// after one batch has been written.
func checkMirrorHoldsOnlyOwnEvents(t *testing.T, server *teamsServer, ml *client) {
	t.Helper()
	tests := []struct {
		filters     string
		config      jetstream.ConsumerConfig
		wantPending uint64
	}{
		{
			filters:     "the other team's namespace",
			config:      jetstream.ConsumerConfig{FilterSubject: "taskwire.*.vision.>"},
			wantPending: 0,
		},
		{
			filters: "both namespaces and the private subjects",
			config: jetstream.ConsumerConfig{
				FilterSubjects: []string{"taskwire.*.ml.>", "taskwire.*.vision.>", "_taskwire.>"},
			},
			wantPending: 1, // The event "ml".
		},
		{
			filters:     "everything",
			config:      jetstream.ConsumerConfig{},
			wantPending: 3, // The events "staging", "gap" and "ml".
		},
	}
	for _, test := range tests {
		consumer := must(ml.stream().CreateConsumer(t.Context(), test.config))(t)
		if got := consumer.CachedInfo().NumPending; got != test.wantPending {
			t.Errorf("a consumer of %s has %d messages, want %d", test.filters, got, test.wantPending)
		}
	}

	if _, err := ml.stream().Consumer(t.Context(), "theirs"); err == nil {
		t.Error("it found the other team's consumer")
	}
	theirEvent := must(server.origin.stream().GetLastMsgForSubject(t.Context(), "taskwire.*.vision.>"))(t)
	if msg, err := ml.stream().GetMsg(t.Context(), theirEvent.Sequence); err == nil {
		t.Errorf("it got %s by its sequence", msg.Subject)
	}
}

// checkRealStreamIsOutOfReach tries the subject through which a mirror reads the
// real stream. A team must neither publish there nor get the server to do so.
func checkRealStreamIsOutOfReach(t *testing.T, server *teamsServer, ml *client) {
	t.Helper()
	const originAPI = "$JS.origin.API.CONSUMER.CREATE.TASKWIRE"
	server.wantRefused("a consumer on the real stream", func(nc *nats.Conn) error {
		return nc.Publish(originAPI, nil)
	})
	server.wantRefused("a reply sent to the real stream", func(nc *nats.Conn) error {
		return nc.PublishRequest("$JS.API.CONSUMER.INFO.TASKWIRE.any", originAPI, nil)
	})

	deliverToOrigin := jetstream.ConsumerConfig{DeliverSubject: originAPI}
	if _, err := ml.stream().CreatePushConsumer(t.Context(), deliverToOrigin); err == nil {
		t.Error("it had a consumer deliver to the real stream's API")
	}
}

func checkMirrorCannotBeChanged(t *testing.T, server *teamsServer) {
	t.Helper()
	for _, verb := range []string{"CREATE", "UPDATE", "DELETE", "PURGE"} {
		server.wantRefused(verb+" of its mirror", func(nc *nats.Conn) error {
			return nc.Publish("$JS.API.STREAM."+verb+".TASKWIRE", nil)
		})
	}
}

func TestATeamCannotForgeAnEvent(t *testing.T) {
	t.Parallel()
	// The test's watcher publishes no task events, so any on this subject is forged.
	const anyFailedTask = "taskwire.*.*.task.failed"
	const visionsFailedTask = "taskwire.prod.vision.task.failed"

	server := startTeamsServer(t)
	ml := server.login("ml")
	inMLAccount := server.login("ml").listen("taskwire.*.ml.>")
	inVisionAccount := server.login("vision").listen("taskwire.*.vision.>")
	inOriginAccount := server.origin.listen(anyFailedTask)
	server.writeBatch("")
	inMLAccount.await(t, "ml")

	t.Log("the team publishes directly")
	forged := must(json.Marshal(sampleEvent("forged", events.TaskFailed, "ml")))(t)
	subjects := []string{
		"taskwire.prod.ml.task.failed",
		visionsFailedTask,
		"_taskwire.watcher_prod.state",
		"mirror.ml.M.x",
	}
	for _, subject := range subjects {
		server.wantRefused("a message on "+subject, func(nc *nats.Conn) error {
			return nc.Publish(subject, forged)
		})
	}

	// The server sends a consumer's messages to any reply subject that the reader
	// names, whatever the reader's permissions. They must stay in the team's account.
	t.Log("the team has the server send one of its own events to the other team's subject")
	must(ml.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "relay"}))(t)
	relayed := ml.listen(visionsFailedTask)
	check(t, ml.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.TASKWIRE.relay", visionsFailedTask, nil))
	relayed.await(t, "staging")

	t.Log("nothing has reached another account or a stream")
	server.writeBatch("2")
	inVisionAccount.await(t, "vision vision2")
	check(t, server.origin.nc.Flush())
	streams := map[string]jetstream.Stream{"the real stream": server.origin.stream(), "its mirror": ml.stream()}
	for name, stream := range streams {
		if msg, err := stream.GetLastMsgForSubject(t.Context(), anyFailedTask); err == nil {
			t.Errorf("%s holds %s", name, msg.Data)
		}
	}
	if got := inOriginAccount.String(); got != "" {
		t.Errorf("Taskwire's own account received %q", got)
	}
}

func TestTheServerRequiresALogin(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)

	nc, err := nats.Connect(server.address.String())
	if err == nil {
		nc.Close()
		t.Error("the server accepted a connection without a login")
	}
}
