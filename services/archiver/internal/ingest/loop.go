package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// pollInterval is how often an archiver with nothing to write checks the position.
	pollInterval = 500 * time.Millisecond
	// standbyDelay is how long the position must stand still before a standby takes
	// over. It is longer than the two seconds between a live watcher's markers.
	standbyDelay = 3 * time.Second
)

// loop takes step after step until ctx ends or a setting proves wrong.
func (in *ingester) loop(ctx context.Context) error {
	defer in.stopReading()
	in.log.Info().Str("postgres", in.db.Address()).Msg("archiving")

	err := retry.Until(ctx, in.log, "the archive's saved cursor", func() error { return in.loadSavedCursor(ctx) })
	if err != nil {
		return err
	}
	for {
		err := retry.Until(ctx, in.log, in.databaseName(), func() error { return in.tryStep(ctx) })
		stopping := err != nil
		if in.shouldSaveCursor(stopping) {
			in.saveCursor(ctx)
		}
		if stopping {
			return err
		}
	}
}

// tryStep takes one step. If that fails, it discards everything that the next
// step would otherwise rely on.
func (in *ingester) tryStep(ctx context.Context) error {
	err := in.step(ctx)
	if ctx.Err() != nil {
		return backoff.Permanent(ctx.Err())
	}
	if err != nil {
		in.stopReading()
		in.resumed = false
		in.partLimit = min(in.partLimit, firstPartLimit)
		in.status.setWriterError(cannotWrite(err))
		return err
	}
	in.status.setWriterError(nil)
	return nil
}

// cannotWrite words an error for the readiness check, which needs no token. Postgres's
// own message can quote addresses and data, so only the log has that.
func cannotWrite(err error) error {
	if pgErr, fromServer := errors.AsType[*pgconn.PgError](err); fromServer {
		return fmt.Errorf("cannot write to Postgres (SQLSTATE %s)", pgErr.Code)
	}
	return errors.New("cannot write to Postgres")
}

// step writes one batch. If there is none, or the position was not where it was
// expected, it checks the position instead.
func (in *ingester) step(ctx context.Context) error {
	if !in.resumed {
		if err := in.resume(ctx); err != nil {
			return err
		}
	}
	batch, err := in.nextBatch(ctx)
	if err != nil {
		return err
	}
	if len(batch) == 0 {
		return in.checkPosition(ctx)
	}

	err = in.write(ctx, batch)
	if errors.Is(err, store.ErrPositionMoved) {
		in.stopReading()
		return in.checkPosition(ctx)
	}
	return err
}

// resume starts from the stored position. It migrates first, because the database
// may have been replaced by an empty one.
func (in *ingester) resume(ctx context.Context) error {
	if err := in.db.Migrate(ctx); err != nil {
		return err
	}
	stored, err := in.db.Position(ctx)
	if err != nil {
		return err
	}
	if err := in.adoptPosition(ctx, stored); err != nil {
		return err
	}
	in.resumed = true
	in.standbyUntil = time.Time{}
	return nil
}

// nextBatch returns an empty batch if no message comes within pollInterval, or if
// this archiver is standing by.
func (in *ingester) nextBatch(ctx context.Context) ([]store.Entry, error) {
	if time.Now().Before(in.standbyUntil) {
		return nil, retry.Sleep(ctx, pollInterval)
	}
	if in.reader == nil {
		in.reader = startReader(ctx, in.stream.Read(in.position))
	}
	return in.reader.next(ctx)
}

// checkPosition notices when someone else has moved the stored position: forward,
// as another archiver does, or back, as a restore does.
func (in *ingester) checkPosition(ctx context.Context) error {
	stored, err := in.db.Position(ctx)
	if err != nil {
		return err
	}
	if stored == in.position {
		return nil
	}

	in.stopReading()
	if stored.Stamp >= in.position.Stamp {
		in.log.Debug().Msg("another archiver is writing; standing by")
		in.standbyUntil = time.Now().Add(standbyDelay)
	} else {
		in.standbyUntil = time.Time{}
	}
	return in.adoptPosition(ctx, stored)
}

func (in *ingester) setPosition(position journal.Cursor) {
	in.position = position
	in.status.setPosition(position)
}

func (in *ingester) stopReading() {
	if in.reader != nil {
		in.reader.close()
		in.reader = nil
	}
}
