package events_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/pkg/events"
)

func ExampleSubscribe() {
	nc, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	sub := events.Subscription{
		Name:    "failures",
		Since:   time.Now().Add(-24 * time.Hour),
		Filters: []events.Filter{events.Of(events.TaskFailed).In("ml")},
		OnError: func(err error) {
			if errors.Is(err, events.ErrMissed) {
				fmt.Println("This list is not complete.")
			}
			log.Print(err)
		},
	}
	log.Fatal(events.Subscribe(context.Background(), nc, sub, func(_ context.Context, e events.Event) error {
		_, err := fmt.Println(e.Subject, "failed at", e.Time)
		return err // An error has the event delivered again.
	}))
}

func ExampleFilter() {
	fmt.Println(events.Of(events.PodFailed).In("ml").Subject())
	fmt.Println(events.Filter{Cluster: "prod", Kind: events.KindNode}.Subject())
	// Output:
	// taskwire.*.ml.pod.failed
	// taskwire.prod.*.node.*
}

func ExampleDecode() {
	e, err := events.Decode([]byte(`{"specversion": "1.0", "id": "1f", "source": "/clusters/prod", "type": "taskwire.node.ready",
		"time": "2026-12-25T03:12:09Z", "data": {"cluster": "prod", "node": {"name": "gpu-17", "ready": true}}}`))
	fmt.Println(e.Type.Verb(), e.Name(), err)
	// Output: ready gpu-17 <nil>
}

// With no name, a subscription loads at every start, which suits a state that is kept in memory.
func ExampleArchive() {
	nc, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	ready := map[string]bool{} // by the node's UID
	note := func(_ context.Context, d events.Data) error {
		if ready[d.Node.UID] = d.Node.Ready; !d.Node.DeletedAt.IsZero() {
			delete(ready, d.Node.UID)
		}
		return nil
	}
	sub := events.Subscription{
		Filters: []events.Filter{{Kind: events.KindNode}},
		Load: func(ctx context.Context) (events.Position, error) {
			clear(ready)
			return events.Archive{URL: "http://127.0.0.1:8470"}.Nodes(ctx, nil, note)
		},
	}
	log.Fatal(events.Subscribe(context.Background(), nc, sub, func(ctx context.Context, e events.Event) error {
		return note(ctx, e.Data)
	}))
}
