package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// This is here, not in pkg/events, so that importers of that package need no server's module.
func TestANamedSubscriptionFiltersRedeliversAndResumes(t *testing.T) {
	t.Parallel()
	natsURL := testenv.NATS(t).URL()
	start(t, "notifier", "--nats-url", natsURL) // It makes the stream.
	nc := connect(t, natsURL)
	js := must(nc.JetStream())(t)
	publish := func(id string, typ events.Type) {
		e := events.New(id, typ, time.Now(), events.Data{Cluster: "c", Namespace: "ml", Pod: &events.Pod{UID: id, Name: id}})
		must(js.Publish(e.NATSSubject(), must(json.Marshal(e))(t)))(t)
	}
	skipped := 0
	sub := events.Subscription{Name: "billing", FromStart: true, Filters: []events.Filter{events.Of(events.PodFailed)}, OnError: func(err error) {
		if errors.Is(err, events.ErrMalformed) {
			skipped++
		}
	}}
	// receive fails on the first delivery and ends at the second.
	receive := func() (got string) {
		ctx, done := context.WithTimeout(t.Context(), time.Minute)
		defer done()
		must(0, events.Subscribe(ctx, nc, sub, func(_ context.Context, e events.Event) error {
			if got += e.ID; len(got) == 1 {
				return errors.New("not now")
			}
			done()
			return nil
		}))(t)
		return got
	}

	must(js.Publish("taskwire.c.ml.pod.failed", []byte("garbage")))(t)
	publish("x", events.PodRunning)
	publish("a", events.PodFailed)
	first := receive()
	must(0, nc.Flush())(t)
	publish("b", events.PodFailed)
	if second := receive(); first != "aa" || second != "bb" || skipped != 1 {
		t.Errorf("got %q, then %q, and skipped %d", first, second, skipped)
	}
}
