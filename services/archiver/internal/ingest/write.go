package ingest

import (
	"context"
	"fmt"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// The log shows this much of a message that was set aside.
const (
	maxLoggedSubject = 256
	maxLoggedReason  = 512
)

// write stores a batch. When Postgres refuses the data it does not say which row
// is at fault, so the batch is halved until the bad message is alone. That message
// is then stored in the table set_aside.
func (in *ingester) write(ctx context.Context, batch []store.Entry) error {
	newEvents, err := in.db.Write(ctx, in.position, batch)
	if err == nil {
		in.setPosition(batch[len(batch)-1].Cursor)
		in.reportStored(batch, newEvents)
		return nil
	}
	if !store.IsDataError(err) {
		return err
	}

	if len(batch) > 1 {
		half := len(batch) / 2
		if err := in.write(ctx, batch[:half]); err != nil {
			return err
		}
		return in.write(ctx, batch[half:])
	}

	bad := &batch[0]
	if bad.SetAsideReason != nil { // Postgres refuses it even in set_aside.
		return fmt.Errorf("set aside message %d: %w", bad.Cursor.Seq, err)
	}
	bad.SetAsideReason = fmt.Errorf("refused by Postgres: %w", err)
	return in.write(ctx, batch)
}

// reportStored counts and logs what a batch held. It runs only after the commit,
// so that neither a retry nor a replica that lost the race reports it again.
func (in *ingester) reportStored(batch []store.Entry, newEvents int) {
	in.status.eventsWritten.Add(float64(newEvents))
	for _, entry := range batch {
		if entry.Discontinuity != "" {
			in.status.streamGaps.Inc()
			in.log.Warn().
				Uint64("sequence", entry.Cursor.Seq).
				Msg("the archive may lack events: " + string(entry.Discontinuity))
		}
		if entry.SetAsideReason != nil {
			in.status.setAside.Inc()
			in.log.Warn().
				Uint64("sequence", entry.Cursor.Seq).
				Str("subject", text.Line(entry.Subject, maxLoggedSubject)).
				Str("reason", text.Line(entry.SetAsideReason.Error(), maxLoggedReason)).
				Msg("set a message aside in taskwire.set_aside")
		}
	}
}
