// Package ingest copies the stream into the archive, in order and exactly once.
//
// The position stored in the database is the only authority on what has been
// archived. Each write moves it by compare-and-set, in the same transaction as the
// rows. After anything unexpected, the archiver discards what it has read and
// starts again from the stored position. That one rule covers a second replica, a
// commit whose answer was lost, and a database that was emptied or restored.
//
// ingest.go starts everything, and loop.go is the main loop. That takes batches
// from reader.go and stores them with write.go, in transactions that part_limit.go
// sizes. rollback.go notices a database that has gone back in time, and status.go
// keeps the metrics, readiness and progress.
package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/repair"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// ingester is the state of the main loop.
type ingester struct {
	db     *store.Store
	stream *journal.Stream
	log    zerolog.Logger
	status *status

	// resumed is set once the schema has been checked and the position read. Any
	// error clears it, because the database may be a different one afterwards.
	resumed bool
	// position is the database's position, as last read or written.
	position journal.Cursor
	// reader reads the messages after position. It is nil while standing by.
	reader *reader
	// standbyUntil is when to start reading again. It is pushed back each time
	// another archiver is seen to have moved the position.
	standbyUntil time.Time
	// partLimit is the most messages that the next transaction may have.
	partLimit partLimit
	// cursorSavedAt is when the position was last copied to NATS.
	cursorSavedAt time.Time
}

// Run archives until ctx ends or a setting proves wrong.
func Run(ctx context.Context, env services.Env, nats services.NATS, db *store.Store) error {
	// Report a malformed NATS address at once, not after waiting for Postgres.
	if _, err := journal.Addresses(nats); err != nil {
		return err
	}
	in := &ingester{db: db, log: env.Log, status: newStatus(env), partLimit: firstPartLimit}
	defer in.status.setWriterError(errors.New("the archiver has stopped"))
	in.status.setWriterError(errors.New("waiting for Postgres"))

	// NATS and Postgres are waited for concurrently, so that even an archiver that
	// has never reached Postgres reports its lag.
	streamOpened := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		in.status.watchdog.Run(ctx)
		return nil
	})
	group.Go(func() error {
		stream, err := journal.Open(ctx, nats, in.log)
		if err != nil {
			return err
		}
		in.stream = stream
		close(streamOpened)
		in.status.watchStream(ctx, stream)
		return nil
	})
	group.Go(func() error {
		if err := in.waitForServers(ctx, streamOpened); err != nil {
			return err
		}
		group.Go(func() error {
			repair.Run(ctx, db, in.stream, in.log, in.status.repairs, in.status.ready, in.status.setRepairError)
			return nil
		})
		return in.loop(ctx)
	})

	err := group.Wait()
	if in.stream != nil {
		in.stream.Close()
	}
	return err
}

// waitForServers returns once the database is migrated and the stream is open.
func (in *ingester) waitForServers(ctx context.Context, streamOpened <-chan struct{}) error {
	// On this first contact, an error such as a refused password is a wrong
	// setting, which ends the wait.
	migrate := func() error { return store.Diagnose(in.db.Migrate(ctx)) }
	if err := retry.Until(ctx, in.log, in.databaseName(), migrate); err != nil {
		return err
	}

	in.status.setWriterError(errors.New("waiting for NATS"))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-streamOpened:
		return nil
	}
}

// databaseName is how the log refers to the database.
func (in *ingester) databaseName() string { return "Postgres at " + in.db.Address() }
