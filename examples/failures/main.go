// Command failures prints every failed pod and why it failed. Run it beside
// taskwire up. After a restart it goes on where it stopped.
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
	nc, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	sub := events.Subscription{Name: "failures", FromStart: true, Filters: []events.Filter{events.Of(events.PodFailed)}}
	log.Fatal(events.Subscribe(context.Background(), nc, sub, func(_ context.Context, e events.Event) error {
		_, err := fmt.Println(e.Subject, cmp.Or(e.Data.Cause, &events.Cause{}).Summary)
		return err
	}))
}
