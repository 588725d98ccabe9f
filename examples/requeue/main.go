// Command requeue runs a program for each task that failed through a fault of the
// infrastructure, such as a lost node, even if that happened while requeue was
// not running. Tasks that failed before its very first start are left alone.
// So is a task that was only interrupted, since its owner runs it again. If that
// task fails later, the cause of its last run decides.
//
//	requeue -state ./requeued ./resubmit-job.sh
//
// The program finds the task in the environment variables TASK_CLUSTER,
// TASK_NAMESPACE, TASK_KIND, TASK_NAME, TASK_ID, TASK_ATTEMPT and TASK_CAUSE. It
// is run again until it exits with 0. If requeue crashes just after that, the
// program can run once more for the same task. So it should name what it creates
// after the ID and the attempt, which makes a second run harmless.
//
// requeue itself reads these environment variables:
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
	stateDir := flag.String("state", "requeued", "the `directory` that remembers what has been requeued")
	name := flag.String("name", "requeue", "the subscription's `name`")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: requeue [-state DIRECTORY] [-name NAME] PROGRAM [ARGUMENT...]")
	}

	if err := run(*stateDir, *name, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(stateDir, subscriptionName string, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	requeuer, err := newRequeuer(stateDir, command)
	if err != nil {
		return err
	}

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
	sub := events.Subscription{
		Name: subscriptionName,
		// The true cause, such as a lost node, may be learned only after the task has
		// failed. It then arrives in an update.
		Filters: []events.Filter{events.Of(events.TaskFailed), events.Of(events.TaskUpdated)},
		// Load runs at the first start, and whenever events have been missed.
		Load: func(ctx context.Context) (events.Position, error) {
			return requeuer.catchUp(ctx, archive)
		},
	}
	return events.Subscribe(ctx, nc, sub, requeuer.handleEvent)
}
