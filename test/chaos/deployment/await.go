package deployment

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const (
	awaitTimeout = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// Await polls until condition returns nil, and fails the test if that takes too long. It polls less often and waits
// longer than testenv.Eventually, because other faults may keep the condition false for a long time.
func (d *Deployment) Await(what string, condition func() error) {
	d.t.Helper()
	began := time.Now()
	for {
		err := condition()
		if err == nil {
			return
		}
		if time.Since(began) > awaitTimeout {
			d.t.Fatalf("gave up after %s waiting for %s: %v", awaitTimeout, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// AwaitHealthy waits until every replica is ready, and then until the NATS servers are in sync.
func (d *Deployment) AwaitHealthy() {
	d.t.Helper()
	d.Await("every replica to be ready", d.allReplicas().CheckReady)
	d.AwaitNATSInSync()
}

// AwaitNATSInSync waits until all three servers hold the stream and are up to date.
func (d *Deployment) AwaitNATSInSync() {
	d.t.Helper()
	d.Await("the NATS servers to be in sync", d.NATS.checkInSync)
}

// AwaitLeader waits until both of a service's replicas are ready and exactly one of them leads.
func (d *Deployment) AwaitLeader(service Service) (leader, standby *Replica) {
	d.t.Helper()
	first, second := service[0], service[1]
	d.Await("one leader and one standby", func() error {
		if err := service.CheckReady(); err != nil {
			return err
		}
		firstErr, secondErr := first.CheckLeader(), second.CheckLeader()
		firstLeads, secondLeads := firstErr == nil, secondErr == nil
		switch {
		case firstLeads && secondLeads:
			return fmt.Errorf("%s and %s both lead", first.Name, second.Name)
		case firstLeads:
			leader, standby = first, second
		case secondLeads:
			leader, standby = second, first
		default:
			return errors.Join(firstErr, secondErr)
		}
		return nil
	})
	return leader, standby
}

// AwaitStreamInfo waits until the stream has a leader, and returns the leader's description of it.
func (d *Deployment) AwaitStreamInfo() *jetstream.StreamInfo {
	d.t.Helper()
	var info *jetstream.StreamInfo
	d.Await("the stream to answer", func() (err error) {
		info, err = d.NATS.streamInfo()
		return err
	})
	return info
}

// AwaitRecorder waits until the recorder has every message that is on the stream now.
func (d *Deployment) AwaitRecorder() {
	d.t.Helper()
	streamSeq := d.AwaitStreamInfo().State.LastSeq
	d.Await("the recorder to catch up", func() error {
		if recordedSeq := d.Recorder.lastSeq(); recordedSeq < streamSeq {
			return fmt.Errorf("it is at %d of %d", recordedSeq, streamSeq)
		}
		return nil
	})
}

// AwaitWebhook waits until the webhook has the newest alert event, if there is one.
func (d *Deployment) AwaitWebhook() {
	d.t.Helper()
	id := d.newestEventID("alert")
	isNewest := func(call check.Call) bool { return call.ID == id }
	d.Await("the webhook to catch up", func() error {
		if id != "" && !slices.ContainsFunc(d.Webhook.acceptedCalls(), isNewest) {
			return fmt.Errorf("it lacks event %s", id)
		}
		return nil
	})
}

// AwaitArchive waits until Postgres answers and has the newest pod event, if there is one.
func (d *Deployment) AwaitArchive() {
	d.t.Helper()
	d.awaitArchived(d.newestEventID("pod"))
}

// awaitArchived waits until Postgres answers and has the event with an id, unless that is "".
func (d *Deployment) awaitArchived(id string) {
	d.t.Helper()
	// This returns one empty row if the event is archived. Otherwise it returns none, and Scan fails.
	const query = "SELECT WHERE $1 = '' OR EXISTS (SELECT FROM taskwire.events WHERE id = $1)"
	ctx := d.t.Context()
	d.Await("the archive to catch up", func() error {
		conn, err := pgx.Connect(ctx, d.Postgres.directURL())
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return conn.QueryRow(ctx, query, id).Scan()
	})
}

// newestEventID returns the id of the last event of a kind on the stream, or "" if there is none.
func (d *Deployment) newestEventID(kind string) string {
	d.AwaitRecorder()
	for _, m := range slices.Backward(d.Recorder.Messages()) {
		if m.HasKind(kind) {
			return m.Event.ID
		}
	}
	return ""
}
