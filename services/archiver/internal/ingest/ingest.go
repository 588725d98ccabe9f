// Package ingest copies the stream into the archive, in order and exactly once.
//
// The position in the database is the only authority. Each write moves it by
// compare-and-set in the transaction that holds the rows, and after any surprise
// the archiver forgets what it has read and starts again from there. That one
// rule covers a rival replica, a commit whose answer was lost, and a database
// that was emptied or restored.
package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/repair"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// poll is how often an archiver with nothing to write looks at the position.
	poll = 500 * time.Millisecond
	// patience is how long a standby lets the position stand still before it
	// reads. It exceeds the two seconds between a live watcher's markers.
	patience = 3 * time.Second
	// bookmarkEvery bounds how recent a backup can be for its restore to go unnoticed after a crash.
	bookmarkEvery = 10 * time.Second
)

type ingester struct {
	db     *store.Store
	stream *journal.Stream
	log    zerolog.Logger
	status *status

	// migrated is false until the schema has been checked, and again after an error.
	migrated bool
	// position is where the database was last known to be.
	position journal.Cursor
	// reader goes on from position. It is nil while standing by.
	reader *reader
	// standByUntil is when to read again, unless another archiver shows life.
	standByUntil time.Time
	// bookmarkedAt is when the position was last copied to NATS.
	bookmarkedAt time.Time
}

// Run archives until ctx ends or a setting proves wrong.
func Run(ctx context.Context, env services.Env, nats services.NATS, db *store.Store) error {
	if _, err := journal.Addresses(nats); err != nil {
		return err // Say so now, not after waiting for Postgres.
	}
	in := &ingester{db: db, log: env.Log, status: newStatus(env)}
	defer in.status.set(errors.New("the archiver has stopped"))
	in.status.set(errors.New("waiting for Postgres"))

	// The servers are waited for side by side, so that the lag is measured even by
	// an archiver that has never reached Postgres.
	opened := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if in.stream, err = journal.Open(ctx, nats, in.log); err != nil {
			return err
		}
		close(opened)
		in.status.watch(ctx, in.stream)
		return nil
	})
	group.Go(func() error {
		if err := retry.Until(ctx, in.log, in.postgres(), func() error { return in.start(ctx) }); err != nil {
			return err
		}
		in.status.set(errors.New("waiting for NATS"))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-opened:
		}
		group.Go(func() error {
			repair.Run(ctx, db, in.stream, in.log, in.status.repairs, in.status.ready)
			return nil
		})
		return in.run(ctx)
	})
	err := group.Wait()
	if in.stream != nil {
		in.stream.Close()
	}
	return err
}

func (in *ingester) postgres() string { return "Postgres at " + in.db.Address() }

// start is the first contact with the database.
func (in *ingester) start(ctx context.Context) error {
	return store.Diagnose(in.db.Migrate(ctx))
}

func (in *ingester) run(ctx context.Context) (err error) {
	defer in.stopReading()
	in.log.Info().Str("postgres", in.db.Address()).Msg("archiving")
	err = retry.Until(ctx, in.log, "the archive's bookmark", func() error { return in.recall(ctx) })
	for err == nil {
		err = retry.Until(ctx, in.log, in.postgres(), func() error { return in.try(ctx) })
		if in.migrated && (err != nil || in.reader != nil && time.Since(in.bookmarkedAt) > bookmarkEvery) {
			in.bookmark(ctx)
		}
	}
	return err
}

// try takes one step, and after a failure leaves nothing that the next would trust.
func (in *ingester) try(ctx context.Context) error {
	err := in.step(ctx)
	if ctx.Err() != nil {
		return backoff.Permanent(ctx.Err())
	}
	if err != nil {
		in.stopReading()
		in.migrated = false
		in.status.set(errors.New("cannot write to Postgres"))
		return err
	}
	in.status.set(nil)
	return nil
}

// step writes one batch, or finds that there is none to write.
func (in *ingester) step(ctx context.Context) error {
	if !in.migrated {
		if err := in.resume(ctx); err != nil {
			return err
		}
	}
	batch, err := in.next(ctx)
	if err != nil {
		return err
	}
	if len(batch) > 0 {
		began := time.Now()
		if err := in.write(ctx, batch); !errors.Is(err, store.ErrMoved) {
			in.reader.pace(time.Since(began))
			return err
		}
		in.stopReading()
	}
	return in.checkPosition(ctx)
}

// resume starts from the stored position, in a database that may be a new one.
func (in *ingester) resume(ctx context.Context) error {
	if err := in.db.Migrate(ctx); err != nil {
		return err
	}
	stored, err := in.db.Position(ctx)
	if err != nil {
		return err
	}
	if err := in.adopt(ctx, stored); err != nil {
		return err
	}
	in.migrated, in.standByUntil = true, time.Time{}
	return nil
}

// next returns no messages if none come within a poll, or if standing by.
func (in *ingester) next(ctx context.Context) ([]store.Entry, error) {
	if time.Now().Before(in.standByUntil) {
		return nil, retry.Sleep(ctx, poll)
	}
	if in.reader == nil {
		in.reader = newReader(ctx, in.stream.Read(in.position))
	}
	return in.reader.next(ctx)
}

// checkPosition notices what others have done to the database.
func (in *ingester) checkPosition(ctx context.Context) error {
	stored, err := in.db.Position(ctx)
	if err != nil || stored == in.position {
		return err
	}
	in.stopReading()
	if stored.Stamp >= in.position.Stamp {
		in.log.Debug().Msg("another archiver is writing; standing by")
		in.standByUntil = time.Now().Add(patience)
	} else {
		in.standByUntil = time.Time{}
	}
	return in.adopt(ctx, stored)
}

func (in *ingester) moveTo(position journal.Cursor) {
	in.position = position
	in.status.archivedTo(position)
}

func (in *ingester) stopReading() {
	if in.reader != nil {
		in.reader.close()
		in.reader = nil
	}
}
