// Command billing appends the GPU-hours of every pod that ends to a ledger file.
//
//	billing -ledger ledger.jsonl
//
// It shows how to do something exactly once for each pod, although events can be
// delivered twice, and can expire while the program is not running. The ledger
// (ledger.go) ignores repeats, and the subscription's Load makes up for lost events.
//
// Run only one process for each ledger. It reads these environment variables:
//
//	NATS_URL         the NATS server (default nats://127.0.0.1:4222)
//	TASKWIRE_SERVER  the archiver (default http://127.0.0.1:8470)
//	TASKWIRE_TOKEN   the archiver's API token, if it needs one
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
	ledgerPath := flag.String("ledger", "ledger.jsonl", "the ledger's `file`")
	name := flag.String("name", "billing", "the subscription's `name`; give a new ledger a new one")
	flag.Parse()

	if err := run(*ledgerPath, *name); err != nil {
		log.Fatal(err)
	}
}

func run(ledgerPath, subscriptionName string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	ledger, err := openLedger(ledgerPath)
	if err != nil {
		return err
	}
	defer ledger.Close()

	natsURL := cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL)
	nc, err := nats.Connect(natsURL, nats.MaxReconnects(-1)) // Never give up reconnecting.
	if err != nil {
		return err
	}
	defer nc.Close()

	archive := events.Archive{
		URL:   cmp.Or(os.Getenv("TASKWIRE_SERVER"), "http://127.0.0.1:8470"),
		Token: os.Getenv("TASKWIRE_TOKEN"),
	}
	sub := newSubscription(subscriptionName, archive, ledger)
	return events.Subscribe(ctx, nc, sub, ledger.handleEvent)
}

// newSubscription subscribes to all pod events, since a pod can end in several ways.
func newSubscription(name string, archive events.Archive, ledger *ledger) events.Subscription {
	return events.Subscription{
		Name:    name,
		Filters: []events.Filter{{Kind: events.KindPod}},
		// Load runs at the first start, and whenever events have been missed. The
		// archive keeps pods for much longer than the stream keeps their events, so
		// billing every pod in it makes up for the loss.
		Load: func(ctx context.Context) (events.Position, error) {
			return archive.Pods(ctx, nil, ledger.billPod)
		},
	}
}
