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

// inspect is for a start, when there is no earlier position to compare with.
func (in *ingester) inspect(ctx context.Context) error {
	stored, err := in.db.Position(ctx)
	if err != nil {
		return err
	}
	if fromDump, err := in.db.FromDump(ctx); err != nil || !fromDump {
		return err
	}
	return in.noteSetback(ctx, restored, max(time.Now().UnixNano(), stored.Stamp+1), stored.Stamp)
}

func (in *ingester) noteSetback(ctx context.Context, reason string, was, is int64) error {
	fresh, err := in.db.NoteSetback(ctx, reason, was, is)
	if fresh {
		in.status.gaps.WithLabelValues("database").Inc()
		in.log.Warn().Msg(reason + "; refilling it from the stream")
	}
	return err
}
