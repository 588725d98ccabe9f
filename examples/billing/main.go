// Command billing appends the GPU-hours of every pod that ends to a ledger, once,
// however often it hears of the pod and however long it was away.
//
//	billing -ledger ledger.jsonl
//
// Run one process for each ledger. It reads NATS_URL, TASKWIRE_SERVER and TASKWIRE_TOKEN.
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
	path := flag.String("ledger", "ledger.jsonl", "the ledger's `file`")
	name := flag.String("name", "billing", "the subscription's `name`; give a new ledger a new one")
	flag.Parse()
	if err := run(*path, *name); err != nil {
		log.Fatal(err)
	}
}

func run(path, name string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	book, err := openLedger(path)
	if err != nil {
		return err
	}
	defer book.file.Close()
	nc, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	archive := events.Archive{URL: cmp.Or(os.Getenv("TASKWIRE_SERVER"), "http://127.0.0.1:8470"), Token: os.Getenv("TASKWIRE_TOKEN")}
	return events.Subscribe(ctx, nc, subscription(name, archive, book), book.handle)
}

func subscription(name string, archive events.Archive, book *ledger) events.Subscription {
	return events.Subscription{
		Name:    name,
		Filters: []events.Filter{{Kind: events.KindPod}},
		// The archive keeps pods for much longer than the stream keeps their events.
		Load: func(ctx context.Context) (events.Position, error) { return archive.Pods(ctx, nil, book.bill) },
	}
}
