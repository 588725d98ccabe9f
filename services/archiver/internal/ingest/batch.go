package ingest

import (
	"context"
	"fmt"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// write stores a batch. Postgres does not say which row it refuses, so a refused
// batch is halved until the culprit is alone and can be set aside.
func (in *ingester) write(ctx context.Context, batch []store.Entry) error {
	written, err := in.db.Write(ctx, in.position, batch)
	switch {
	case err == nil:
		in.committed(batch, written)
		return nil
	case !store.Refused(err):
		return err
	case len(batch) > 1:
		half := len(batch) / 2
		if err := in.write(ctx, batch[:half]); err != nil {
			return err
		}
		return in.write(ctx, batch[half:])
	case batch[0].Refusal == nil:
		batch[0].Refusal = fmt.Errorf("refused by Postgres: %w", err)
		return in.write(ctx, batch)
	default:
		return fmt.Errorf("set aside message %d: %w", batch[0].Cursor.Seq, err)
	}
}

// committed reports a batch only once it is stored, so that a retry or a losing
// replica does not report it again.
func (in *ingester) committed(batch []store.Entry, written int) {
	in.moveTo(batch[len(batch)-1].Cursor)
	in.status.written.Add(float64(written))
	for _, e := range batch {
		if e.Discontinuity != "" {
			in.status.gaps.WithLabelValues("stream").Inc()
			in.log.Warn().Uint64("sequence", e.Cursor.Seq).Msg("the archive may lack events: " + string(e.Discontinuity))
		}
		if e.Refusal != nil {
			in.status.setAside.Inc()
			in.log.Warn().Uint64("sequence", e.Cursor.Seq).Str("subject", text.Line(e.Subject, 256)).
				Str("reason", text.Line(e.Refusal.Error(), 512)).Msg("set a message aside in taskwire.set_aside")
		}
	}
}
