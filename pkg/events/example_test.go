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

// This prints the tasks that have failed in the namespace "ml" since yesterday,
// and then each new one. After a restart it resumes where it stopped.
func ExampleSubscribe() {
	nc, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()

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
	printFailure := func(_ context.Context, event events.Event) error {
		_, err := fmt.Println(event.Subject, "failed at", event.Time)
		return err // After an error, the event is delivered again.
	}
	if err := events.Subscribe(context.Background(), nc, sub, printFailure); err != nil {
		log.Fatal(err)
	}
}

func ExampleFilter() {
	fmt.Println(events.Of(events.PodFailed).In("ml").Subject())
	fmt.Println(events.Filter{Cluster: "prod", Kind: events.KindNode}.Subject())
	// Output:
	// taskwire.*.ml.pod.failed
	// taskwire.prod.*.node.*
}

func ExampleDecode() {
	body := []byte(`{
		"specversion": "1.0",
		"id": "1f",
		"source": "/clusters/prod",
		"type": "taskwire.node.ready",
		"time": "2026-12-25T03:12:09Z",
		"data": {"cluster": "prod", "node": {"name": "gpu-17", "ready": true}}
	}`)
	event, err := events.Decode(body)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(event.Name(), "is", event.Type.Verb())
	// Output: gpu-17 is ready
}

// This keeps a map of the nodes up to date. The subscription has no name, so it
// calls Load at every start, which suits state that is kept in memory.
func ExampleArchive() {
	nc, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()

	// The same function takes the nodes from the archive and those from events.
	readyByUID := map[string]bool{}
	updateNode := func(_ context.Context, data events.Data) error {
		node := data.Node
		if node.DeletedAt.IsZero() {
			readyByUID[node.UID] = node.Ready
		} else {
			delete(readyByUID, node.UID)
		}
		return nil
	}

	archive := events.Archive{URL: "http://127.0.0.1:8470"}
	sub := events.Subscription{
		Filters: []events.Filter{{Kind: events.KindNode}},
		Load: func(ctx context.Context) (events.Position, error) {
			clear(readyByUID) // Load is called again after events have been missed.
			return archive.Nodes(ctx, nil, updateNode)
		},
	}
	handle := func(ctx context.Context, event events.Event) error {
		return updateNode(ctx, event.Data)
	}
	if err := events.Subscribe(context.Background(), nc, sub, handle); err != nil {
		log.Fatal(err)
	}
}
