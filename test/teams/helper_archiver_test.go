package teams

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// runningArchiver is an archiver in the test's process. It requires a token,
// which the embedded Archive has.
type runningArchiver struct {
	events.Archive
	// source is connected to the stream that the archiver reads.
	source *client
}

// startArchiver runs an archiver with an empty database until the test ends. It
// returns once the archiver has stored what is on the stream.
func (c *client) startArchiver() runningArchiver {
	t := c.t
	t.Helper()
	cfg := archiver.Config{NATS: services.NATS{URL: c.url}, DatabaseURL: testenv.Postgres(t)}
	cfg.Mux = http.NewServeMux()
	cfg.Access.Token = strings.Repeat("token", 8)

	server := httptest.NewServer(cfg.Mux)
	done := make(chan error)
	go func() { done <- archiver.Run(t.Context(), cfg) }()
	t.Cleanup(func() {
		server.Close()
		check(t, <-done)
	})

	running := runningArchiver{Archive: events.Archive{URL: server.URL, Token: cfg.Access.Token}, source: c}
	running.awaitCaughtUp()
	return running
}

// awaitCaughtUp waits until the archiver has stored every message published so far.
func (a runningArchiver) awaitCaughtUp() {
	t := a.source.t
	t.Helper()
	lastSeq := a.source.stream().CachedInfo().State.LastSeq
	ignoreItem := func(context.Context, events.Data) error { return nil }

	testenv.Eventually(t, "the archiver to catch up", func() error {
		position, err := a.Nodes(t.Context(), nil, ignoreItem)
		if err != nil {
			return err
		}
		if position.Sequence < lastSeq {
			return fmt.Errorf("it is at %d of %d", position.Sequence, lastSeq)
		}
		return nil
	})
}
