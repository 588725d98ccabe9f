package teams

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// recreateStream deletes the real stream and creates it again, with a new watcher.
func (s *teamsServer) recreateStream() {
	s.t.Helper()
	s.writer.Close(s.t.Context(), nil)
	check(s.t, s.origin.js.DeleteStream(s.t.Context(), events.Stream))
	s.writer = leadAsWatcher(s.t, s.origin.url)
}

func TestASubscriberHearsThatItsMirrorHasStalled(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	mirrored := server.login("ml").listen("taskwire.*.ml.>")
	server.writeBatch("")
	mirrored.await(t, "ml")
	server.recreateStream()

	received, stalls := &recorder{}, &recorder{}
	sub := events.Subscription{Name: "team", FromStart: true, MirrorTimeout: time.Second}
	sub.OnError = func(err error) {
		if errors.Is(err, events.ErrMirrorStalled) && strings.Contains(err.Error(), "add it again") {
			stalls.add("STALLED")
		}
	}
	server.login("ml").subscribe(sub, received)
	received.await(t, "staging gap ml")
	awaitText(t, "a report of the stall", "STALLED", func() string {
		first, _, _ := strings.Cut(stalls.String(), " ")
		return first
	})

	t.Log("the operator replaces the mirror, and the subscription goes on with the new stream's first event")
	check(t, server.login("ml-operator").js.DeleteStream(t.Context(), events.Stream))
	server.writeBatch("2")
	server.createMirror("ml")
	received.await(t, "staging gap ml MISSED staging2 gap2 ml2")
}

// A mirror that has stalled goes on by itself once the new stream has grown past the old one's end. The subscriber
// cannot tell that from a watcher that has come back.
func TestAMirrorThatGoesOnAfterAStallMayHaveSkippedEvents(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	mirrored := server.login("ml").listen("taskwire.*.ml.>")
	server.writeBatch("")
	mirrored.await(t, "ml")

	received := &recorder{}
	var stalled atomic.Bool
	sub := events.Subscription{Filters: []events.Filter{{Namespace: "ml"}}, FromStart: true, MirrorTimeout: time.Second}
	sub.OnError = func(err error) {
		if errors.Is(err, events.ErrMirrorStalled) {
			stalled.Store(true)
		}
	}
	server.login("ml").subscribe(sub, received)
	awaitText(t, "a report of the stall", "true", func() string { return strconv.FormatBool(stalled.Load()) })

	server.writeBatch("2")
	received.await(t, "ml MISSED ml2")
}

func TestLoadRefusesAMirrorOfAnEarlierStream(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	mirrored := server.login("ml").listen("taskwire.*.ml.>")
	server.writeBatch("")
	server.writeBatch("2")
	mirrored.await(t, "ml ml2")
	server.recreateStream()

	// The mirror has this sequence, but the messages after it are older than the loaded state.
	position := events.Position{Stream: server.writer.Since.Stream, Sequence: 7}
	sub := events.Subscription{Load: func(context.Context) (events.Position, error) { return position, nil }}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := events.Subscribe(ctx, server.login("ml").nc, sub, func(_ context.Context, event events.Event) error {
		t.Errorf("it got %s, an event of the earlier stream", event.ID)
		cancel()
		return nil
	})
	if !errors.Is(err, events.ErrMirrorStalled) {
		t.Errorf("got %v, want ErrMirrorStalled", err)
	}
}

func TestAMirrorHoldsNoPrivateStateThatATeamCanRead(t *testing.T) {
	t.Parallel()
	server := startTeamsServer(t)
	ml := server.login("ml")
	mirrored := ml.listen("taskwire.*.ml.>")
	event := sampleEvent("ml", events.PodFailed, "ml")
	server.writer.Append([]record.Record{{Event: &event, Private: "a-log-line"}}, journal.Positions{"pods/vision": "7"})
	mirrored.await(t, "ml")

	consumer := must(ml.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{}))(t)
	for name, values := range must(consumer.Next())(t).Headers() {
		if strings.Contains(values[0], "a-log-line") || strings.Contains(values[0], "vision") {
			t.Errorf("the team reads %s: %s", name, values[0])
		}
	}
}
