package ingest

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// A rollback is the stored position going backwards, because the database was
// restored from a backup or emptied. A running archiver notices it by comparing
// with the position that it remembers. So that one that has just started can notice
// too, a copy of the position, the saved cursor, is kept in NATS.

const (
	// saveCursorInterval is how far behind the saved cursor can be after a crash.
	// Restoring a backup that is more recent than that goes unnoticed.
	saveCursorInterval = 10 * time.Second
	saveCursorTimeout  = 500 * time.Millisecond
)

// adoptPosition takes the stored position as this archiver's own. If it has gone
// backwards, that is first recorded as a gap: until then only this process knows.
func (in *ingester) adoptPosition(ctx context.Context, stored journal.Cursor) error {
	if isRollback(in.position, stored) {
		if err := in.recordRollback(ctx, in.position, stored); err != nil {
			return err
		}
	}
	in.setPosition(stored)
	return nil
}

// isRollback reports whether the stored position is behind the known one. Neither
// the sequence nor the stamp is enough alone. A restored stream has lower sequences
// but later stamps, and a new stream leader with a slow clock has earlier stamps
// but higher sequences.
func isRollback(known, stored journal.Cursor) bool {
	if stored.Stamp >= known.Stamp {
		return false
	}
	return stored.Stream != known.Stream || stored.Seq < known.Seq
}

func (in *ingester) recordRollback(ctx context.Context, known, stored journal.Cursor) error {
	reason := "the database was restored from a backup"
	if stored == (journal.Cursor{}) {
		reason = "the database was emptied"
	}
	isNew, err := in.db.RecordRollback(ctx, reason, stored.Stamp, known.Stamp)
	if isNew {
		in.status.databaseGaps.Inc()
		in.log.Warn().Msg(reason + "; refilling it from the stream")
	}
	return err
}

// loadSavedCursor learns, at start-up, how far the archive had come. It must run
// before the stored position is read. The other way round, a replica could write
// and save its cursor in between, and the position would look like a rollback.
func (in *ingester) loadSavedCursor(ctx context.Context) error {
	archiveID, err := in.db.ID(ctx)
	if err != nil || archiveID == "" {
		return err
	}
	in.position, err = in.stream.SavedCursor(ctx, archiveID)
	return err
}

// shouldSaveCursor is true from time to time while this archiver is the one that
// writes, and once more when it stops.
func (in *ingester) shouldSaveCursor(stopping bool) bool {
	if !in.resumed {
		return false // The position in memory may be out of date.
	}
	if stopping {
		return true
	}
	return in.reader != nil && time.Since(in.cursorSavedAt) > saveCursorInterval
}

// saveCursor copies the position to NATS, even if ctx has ended. If that fails,
// the older copy stays.
func (in *ingester) saveCursor(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveCursorTimeout)
	defer cancel()

	in.cursorSavedAt = time.Now()
	archiveID, err := in.db.ID(ctx)
	if err == nil && archiveID != "" {
		err = in.stream.SaveCursor(ctx, archiveID, in.position)
	}
	if usage.Is(err) {
		in.log.Warn().Err(err).Msg("cannot copy the position to NATS, so a restore of the database may go unnoticed")
		return
	}
	in.log.Debug().Err(err).Msg("copied the position to NATS")
}
