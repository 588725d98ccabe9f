package teams

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
	"github.com/taskwire/taskwire/services"
)

// client is one connection to a test's NATS server. Its methods fail the test on any error.
type client struct {
	t   *testing.T
	url string
	nc  *nats.Conn
	js  jetstream.JetStream
}

func connect(t *testing.T, url string) *client {
	t.Helper()
	// By default the NATS client prints errors, such as the refusals that some tests expect.
	ignoreErrors := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	nc := must(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), ignoreErrors))(t)
	t.Cleanup(nc.Close)
	return &client{t: t, url: url, nc: nc, js: must(jetstream.New(nc))(t)}
}

// startServerWithStream starts a NATS server with an empty stream, and connects to it.
func startServerWithStream(t *testing.T) *client {
	t.Helper()
	return connectAndCreateStream(t, testenv.NATS(t).URL())
}

func connectAndCreateStream(t *testing.T, url string) *client {
	t.Helper()
	c := connect(t, url)
	c.createStream()
	return c
}

// createStream creates the stream in the same way as a Taskwire service.
func (c *client) createStream() {
	c.t.Helper()
	stream := must(journal.Open(c.t.Context(), services.NATS{URL: c.url}, zerolog.Nop()))(c.t)
	stream.Close()
}

func (c *client) stream() jetstream.Stream {
	c.t.Helper()
	return must(c.js.Stream(c.t.Context(), events.Stream))(c.t)
}

func (c *client) consumerConfig(name string) jetstream.ConsumerConfig {
	c.t.Helper()
	consumer := must(c.stream().Consumer(c.t.Context(), name))(c.t)
	return consumer.CachedInfo().Config
}

// sampleEvent returns an event whose ID is name, as is the name of its pod or task.
func sampleEvent(name string, eventType events.Type, namespace string) events.Event {
	sample := eventstest.Sample(eventType)
	data := sample.Data
	data.Namespace = namespace
	switch {
	case data.Pod != nil:
		data.Pod.Name = name
	case data.Task != nil:
		data.Task.Name = name
	}
	return events.New(name, eventType, sample.Time, data)
}

func (c *client) publish(all ...events.Event) {
	c.t.Helper()
	for _, event := range all {
		body := must(json.Marshal(event))(c.t)
		must(c.js.Publish(c.t.Context(), event.NATSSubject(), body))(c.t)
	}
}

// failPods publishes a pod.failed event in the namespace "ml" for each of the
// space-separated names. The names are also the events' IDs.
func (c *client) failPods(names string) {
	c.t.Helper()
	for name := range strings.FieldsSeq(names) {
		c.publish(sampleEvent(name, events.PodFailed, "ml"))
	}
}

// expireAllMessages shortens the stream's retention until the server has removed
// every message, and then restores it.
func (c *client) expireAllMessages() {
	c.t.Helper()
	original := c.stream().CachedInfo().Config
	shortened := original
	shortened.MaxAge = 100 * time.Millisecond
	shortened.Duplicates = shortened.MaxAge // The server refuses a longer window than MaxAge.

	must(c.js.UpdateStream(c.t.Context(), shortened))(c.t)
	awaitText(c.t, "the count of messages", "0", func() string {
		return fmt.Sprint(c.stream().CachedInfo().State.Msgs)
	})
	must(c.js.UpdateStream(c.t.Context(), original))(c.t)
}

// awaitIdle waits until a named subscription exists and has acknowledged every event.
func (c *client) awaitIdle(name string) {
	c.t.Helper()
	testenv.Eventually(c.t, name+" to be idle", func() error {
		consumer, err := c.js.Consumer(c.t.Context(), events.Stream, name)
		if err != nil {
			return err
		}
		info := consumer.CachedInfo()
		if info.NumPending > 0 || info.NumAckPending > 0 {
			return fmt.Errorf("%d events wait, and %d are being handled", info.NumPending, info.NumAckPending)
		}
		return nil
	})
}

// awaitIdleIfNamed is awaitIdle, except that it does nothing for an unnamed
// subscription, which has no acknowledgements to wait for.
func (c *client) awaitIdleIfNamed(name string) {
	c.t.Helper()
	if name != "" {
		c.awaitIdle(name)
	}
}
