// These tests run archivers in the test's own process, against a real NATS server and a real Postgres.
//
// Read this file first. Most tests create a harness, publish the events that a watcher would (fixtures_test.go),
// start an archiver (harness_replica_test.go), wait until the events are archived, and then check the database
// (harness_postgres_test.go) or the HTTP API.
package archiver_test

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
	"github.com/taskwire/taskwire/services"
)

// harness is one test's NATS server and Postgres database.
type harness struct {
	t           *testing.T
	nats        *testenv.NATSServer
	js          jetstream.JetStream
	databaseURL string
	// natsURL is the address that archivers are given. A test can change it to that of a proxy.
	natsURL string
	// lastSeq is the stream sequence of the last message published.
	lastSeq uint64
}

// newHarness marks the test as parallel, and gives it an empty stream and an empty database.
func newHarness(t *testing.T) *harness {
	t.Helper()
	t.Parallel()
	h := &harness{t: t, nats: testenv.NATS(t), databaseURL: testenv.Postgres(t)}
	h.natsURL = h.nats.URL()

	conn, err := nats.Connect(h.nats.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	must(t, err)
	t.Cleanup(conn.Close)
	h.js, err = jetstream.New(conn)
	must(t, err)

	h.createStream()
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inOneBatchAndInMany archives the events in two subtests, all at once and one at a time, and runs check after each.
// The records must not depend on where the archiver's batches end.
func inOneBatchAndInMany(t *testing.T, published []events.Event, check func(*harness)) {
	t.Parallel()
	t.Run("in one batch", func(t *testing.T) {
		h := newHarness(t)
		h.publish(published...)
		h.start()
		h.awaitArchived()
		check(h)
	})
	t.Run("one at a time", func(t *testing.T) {
		h := newHarness(t)
		h.start()
		for _, e := range published {
			h.publish(e)
			h.awaitArchived()
		}
		check(h)
	})
}

// createStream creates the stream as the services do, by opening the journal.
func (h *harness) createStream() {
	h.t.Helper()
	stream, err := journal.Open(h.t.Context(), services.NATS{URL: h.nats.URL()}, zerolog.Nop())
	must(h.t, err)
	stream.Close()
}

// recreateStream replaces the stream with an empty one, whose sequences start again at 1.
func (h *harness) recreateStream() {
	h.t.Helper()
	must(h.t, h.js.DeleteStream(h.t.Context(), events.Stream))
	h.createStream()
}

// expireAllBut removes all but the stream's last messages, as its retention would.
func (h *harness) expireAllBut(keep uint64) {
	h.t.Helper()
	stream, err := h.js.Stream(h.t.Context(), events.Stream)
	must(h.t, err)
	must(h.t, stream.Purge(h.t.Context(), jetstream.WithPurgeKeep(keep)))
}

func (h *harness) publish(all ...events.Event) {
	h.t.Helper()
	for _, e := range all {
		h.publishEdited(e)
	}
}

// publishPods publishes one event for each of a task's running pods, numbered from first up to but not including end.
func (h *harness) publishPods(taskID string, first, end int) {
	h.t.Helper()
	for i := first; i < end; i++ {
		h.publish(podEvent(taskID, fmt.Sprint(taskID, "-", i), events.StateRunning))
	}
}

// publishEdited replaces pairs of old and new strings in an event's JSON, to send what Go's encoder would not.
func (h *harness) publishEdited(e events.Event, oldNew ...string) {
	h.t.Helper()
	body, err := json.Marshal(e)
	must(h.t, err)
	h.publishRaw(e.NATSSubject(), strings.NewReplacer(oldNew...).Replace(string(body)))
}

// awaitReconnected follows a restart of NATS. What the test published before then could go to the old connection.
func (h *harness) awaitReconnected() {
	h.t.Helper()
	testenv.Eventually(h.t, "the test's client to reconnect", func() error {
		_, err := h.js.AccountInfo(h.t.Context())
		return err
	})
}

func (h *harness) publishRaw(subject, body string) {
	h.t.Helper()
	ack, err := h.js.Publish(h.t.Context(), subject, []byte(body))
	must(h.t, err)
	h.lastSeq = ack.Sequence
}

// awaitArchived waits until the archive's position has reached the stream's last message.
func (h *harness) awaitArchived() {
	h.t.Helper()
	stream, err := h.js.Stream(h.t.Context(), events.Stream)
	must(h.t, err)
	lastStamp := stream.CachedInfo().State.LastTime.UnixNano()
	h.awaitRows(fmt.Sprintf(`SELECT stamp >= %d FROM taskwire.read_position`, lastStamp), "t")
}
