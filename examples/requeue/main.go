// Command requeue runs a program for each task that the infrastructure killed,
// even if that happened while it was away.
//
//	requeue -state ./requeued ./resubmit-job.sh
//
// The program finds the task in TASK_CLUSTER, TASK_NAMESPACE, TASK_KIND,
// TASK_NAME, TASK_ID, TASK_ATTEMPT and TASK_CAUSE, and is run again until it
// exits with 0. A crash just after that can run it once more, so it should name
// what it creates after the id and the attempt.
//
// It reads NATS_URL, TASKWIRE_SERVER and TASKWIRE_TOKEN.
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
	dir := flag.String("state", "requeued", "the `directory` that remembers what has been requeued")
	name := flag.String("name", "requeue", "the subscription's `name`")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: requeue [-state DIRECTORY] [-name NAME] PROGRAM [ARGUMENT...]")
	}
	if err := run(*dir, *name, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(dir, name string, program []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := newRequeuer(dir, program)
	if err != nil {
		return err
	}
	nc, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	archive := events.Archive{URL: cmp.Or(os.Getenv("TASKWIRE_SERVER"), "http://127.0.0.1:8470"), Token: os.Getenv("TASKWIRE_TOKEN")}
	return events.Subscribe(ctx, nc, events.Subscription{
		Name: name,
		// A cause that is learnt late, such as a lost node, comes in an update.
		Filters: []events.Filter{events.Of(events.TaskFailed), events.Of(events.TaskUpdated)},
		Load:    func(ctx context.Context) (events.Position, error) { return r.catchUp(ctx, archive) },
	}, r.handle)
}
