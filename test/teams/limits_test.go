package teams

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestASubscriptionKeepsWithinTheLimitsOnConsumers(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		address := startNATS(t, &server.Options{JetStreamLimits: server.JSLimitOpts{MaxRequestBatch: 2}})
		c := connectAndCreateStream(t, "nats://"+address.String())
		settings := c.stream().CachedInfo().Config
		settings.ConsumerLimits.InactiveThreshold = time.Minute
		must(c.js.UpdateStream(t.Context(), settings))(t)
		c.failPods("a b c d e f")

		received := &recorder{}
		sub := events.Subscription{Name: name, FromStart: true, OnError: func(err error) { received.add(err.Error()) }}
		c.subscribe(sub, received)
		received.await(t, "a b c d e f")
	})
}

func TestASubscriptionKeepsWithinTheLimitsThatAnOperatorGaveItsConsumer(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	must(c.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable:            "team",
		MaxRequestBatch:    2,
		MaxRequestExpires:  500 * time.Millisecond,
		MaxRequestMaxBytes: 1024,
	}))(t)
	c.failPods("a b c d e f")

	received := &recorder{}
	c.subscribe(events.Subscription{Name: "team", OnError: func(err error) { received.add(err.Error()) }}, received)
	received.await(t, "a b c d e f")
}

func TestASubscriptionThatFindsNoRoomNamesTheLimit(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	settings := c.stream().CachedInfo().Config
	settings.MaxConsumers = 1
	must(c.js.UpdateStream(t.Context(), settings))(t)
	must(c.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "theirs"}))(t)

	err := events.Subscribe(t.Context(), c.nc, events.Subscription{Name: "team"}, succeed)
	if err == nil || !strings.Contains(err.Error(), "max_consumers") {
		t.Errorf("got %v, want an error that names max_consumers", err)
	}
}

func TestAnOversizedPageOfAListIsRefused(t *testing.T) {
	t.Parallel()
	oversized := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"position": {}, "padding": "%s"}`, strings.Repeat("x", 64<<20))
	}))
	defer oversized.Close()

	ignore := func(context.Context, events.Data) error { return nil }
	_, err := events.Archive{URL: oversized.URL}.Pods(t.Context(), nil, ignore)
	if err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}
