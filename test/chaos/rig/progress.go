package rig

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// Stream describes the stream, once it has a leader.
func (r *Rig) Stream() (info *jetstream.StreamInfo) {
	r.t.Helper()
	r.Await("the stream to answer", func() (err error) {
		info, err = r.NATS.Info()
		return err
	})
	return info
}

// CatchUp waits until the checker's copy holds all that is stored now.
func (r *Rig) CatchUp() {
	r.t.Helper()
	end := r.Stream().State.LastSeq
	r.Await("the checker's copy to catch up", func() error {
		if last := r.Tap.Last(); last < end {
			return fmt.Errorf("it is at %d of %d", last, end)
		}
		return nil
	})
}

// AwaitDelivery waits until the webhook has the latest alert event.
func (r *Rig) AwaitDelivery() {
	r.t.Helper()
	id := r.latest("alert")
	r.Await("the webhook to catch up", func() error {
		if id != "" && !slices.ContainsFunc(r.Webhook.Calls(), func(c check.Call) bool { return c.ID == id }) {
			return fmt.Errorf("it lacks event %s", id)
		}
		return nil
	})
}

// AwaitArchive waits until Postgres has the latest pod event.
func (r *Rig) AwaitArchive() {
	r.t.Helper()
	ctx, id := r.t.Context(), r.latest("pod")
	r.Await("the archive to catch up", func() error {
		conn, err := pgx.Connect(ctx, r.Postgres.server.URL())
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return conn.QueryRow(ctx, "SELECT WHERE $1 = '' OR EXISTS (SELECT FROM taskwire.events WHERE id = $1)", id).Scan()
	})
}

// latest returns the id of the last event of a kind, if there is one.
func (r *Rig) latest(kind string) string {
	r.CatchUp()
	for _, m := range slices.Backward(r.Tap.Messages()) {
		if m.Event != nil && m.Event.Kind() == kind {
			return m.Event.ID
		}
	}
	return ""
}
