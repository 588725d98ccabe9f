package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// The log shows this much of a message that was set aside.
const (
	maxLoggedSubject = 256
	maxLoggedReason  = 512
)

// write stores a batch, in one transaction unless it has more messages than partLimit.
//
// When Postgres refuses the data it does not say which row is at fault, so the part is halved
// until the bad message is alone. That message is stored in the table set_aside. The limit stays
// at one until a message has been archived, so each message in a run of bad ones costs two
// transactions: one that fails, and one that sets it aside.
func (in *ingester) write(ctx context.Context, batch []store.Entry) error {
	for len(batch) > 0 {
		part := batch[:min(int(in.partLimit), len(batch))]
		began := time.Now()
		err := in.writePart(ctx, part)

		switch {
		case err == nil:
			in.partLimit = in.partLimit.afterSuccess(time.Since(began))
		case errors.Is(err, store.ErrPositionMoved):
			return err
		case !store.IsDataError(err):
			in.partLimit = limitAfterFailure(len(part))
			return err
		case len(part) > 1:
			in.partLimit = limitAfterFailure(len(part))
			continue
		default:
			if err := in.setAside(ctx, part[0], err); err != nil {
				return err
			}
		}
		batch = batch[len(part):]
	}
	return nil
}

// setAside stores a message that Postgres has refused in the table set_aside. If it is
// refused there too, the database is at fault, and the message waits on the stream.
func (in *ingester) setAside(ctx context.Context, bad store.Entry, refusal error) error {
	bad.SetAsideReason = fmt.Errorf("refused by Postgres: %w", refusal)
	if err := in.writePart(ctx, []store.Entry{bad}); err != nil {
		return fmt.Errorf("set aside message %d: %w", bad.Cursor.Seq, err)
	}
	return nil
}

// writePart stores entries in one transaction.
func (in *ingester) writePart(ctx context.Context, part []store.Entry) error {
	newEvents, err := in.db.Write(ctx, in.position, part)
	if err != nil {
		return err
	}
	in.setPosition(part[len(part)-1].Cursor)
	in.reportStored(part, newEvents)
	return nil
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
