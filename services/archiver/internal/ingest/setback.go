package ingest

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
)

const (
	restored = "the database was restored from a backup"
	emptied  = "the database was emptied"
)

// adopt takes the stored position as its own. If that has gone backwards, it first
// stores the fact: until then this process is the only one that knows.
func (in *ingester) adopt(ctx context.Context, stored journal.Cursor) error {
	// A restored stream has lower sequences, but later stamps; a new leader of the
	// stream with a slow clock has earlier stamps, but higher sequences.
	was := in.position
	if stored.Stamp < was.Stamp && (stored.Stream != was.Stream || stored.Seq < was.Seq) {
		reason := restored
		if stored == (journal.Cursor{}) {
			reason = emptied
		}
		if err := in.noteSetback(ctx, reason, was.Stamp, stored.Stamp); err != nil {
			return err
		}
	}
	in.moveTo(stored)
	return nil
}

// recall is for a start, when only the bookmark knows how far the archive had come.
// It is read before the position, so that a replica at work cannot make that seem behind.
func (in *ingester) recall(ctx context.Context) error {
	id, err := in.db.ID(ctx)
	if err == nil && id != "" {
		in.position, err = in.stream.SavedCursor(ctx, id)
	}
	return err
}

// bookmark copies the position to NATS. If that fails, the older copy stands.
func (in *ingester) bookmark(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	in.bookmarkedAt = time.Now()
	id, err := in.db.ID(ctx)
	if err == nil && id != "" {
		err = in.stream.SaveCursor(ctx, id, in.position)
	}
	in.log.Debug().Err(err).Msg("copied the position to NATS")
}

func (in *ingester) noteSetback(ctx context.Context, reason string, was, is int64) error {
	fresh, err := in.db.NoteSetback(ctx, reason, was, is)
	if fresh {
		in.status.gaps.WithLabelValues("database").Inc()
		in.log.Warn().Msg(reason + "; refilling it from the stream")
	}
	return err
}
