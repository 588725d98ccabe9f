// Command failures prints every failed pod and why it failed. It is the smallest
// useful subscriber, and the example to read first. Run it beside "taskwire up".
// After a restart it resumes where it stopped.
//
// It reads the address of the NATS server from NATS_URL.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/pkg/events"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	natsURL := cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL)
	nc, err := nats.Connect(natsURL, nats.MaxReconnects(-1)) // Never give up reconnecting.
	if err != nil {
		return err
	}
	defer nc.Close()

	sub := events.Subscription{
		// The server remembers under this name which events have been handled.
		Name: "failures",
		// The first run begins with the oldest stored event, not with the next new one.
		FromStart: true,
		Filters:   []events.Filter{events.Of(events.PodFailed)},
	}
	return events.Subscribe(ctx, nc, sub, printFailure)
}

// printFailure handles one event. If it returns an error, the event is delivered again.
func printFailure(_ context.Context, event events.Event) error {
	var summary string
	if cause := event.Data.Cause; cause != nil {
		summary = cause.Summary
	}
	_, err := fmt.Println(event.Subject, summary)
	return err
}
