// Command cordon cordons each node that gets a suspect-node alert, so that no
// more work is placed on it. Without -apply it only prints what it would do.
//
//	cordon -cluster prod -max-percent 5 -apply
//
// It never uncordons a node, and never cordons the same node twice. All that it
// remembers is an annotation on the node, so a restart changes nothing.
//
// It runs kubectl, which must be on the PATH and point to the cluster that
// -cluster names. role.yaml has the permissions that it needs. The address of
// the NATS server is read from NATS_URL.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/pkg/events"
)

func main() {
	var c cordoner
	flag.StringVar(&c.cluster, "cluster", "default", "Taskwire's `name` for the cluster that kubectl points to")
	flag.IntVar(&c.maxPercent, "max-percent", 5, "the most `percent` of the nodes that may be cordoned, by anyone")
	flag.BoolVar(&c.apply, "apply", false, "cordon nodes, and do not only print")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatal("usage: cordon [-cluster NAME] [-max-percent PERCENT] [-apply]")
	}
	if c.maxPercent < 1 || c.maxPercent > 100 {
		log.Fatal("-max-percent must be from 1 to 100")
	}

	if err := run(c); err != nil {
		log.Fatal(err)
	}
}

func run(c cordoner) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Notice a missing kubectl or role at once, and not when the first node is suspect.
	nodes, err := listNodes(ctx)
	if err != nil {
		return err
	}
	log.Printf("at most %d of the %d nodes may be cordoned", c.limit(nodes), len(nodes))

	natsURL := cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL)
	nc, err := nats.Connect(natsURL, nats.MaxReconnects(-1)) // Never give up reconnecting.
	if err != nil {
		return err
	}
	defer nc.Close()

	filter := events.Of(events.AlertOpened)
	filter.Cluster = c.cluster
	sub := events.Subscription{Filters: []events.Filter{filter}}
	// A process that only prints has no name, so it takes no alert from one that acts.
	if c.apply {
		sub.Name = "cordon-" + c.cluster
		// With one alert at a time, two processes cannot both take the last node under the limit.
		sub.Ordered = true
	}
	return events.Subscribe(ctx, nc, sub, c.handleAlert)
}
