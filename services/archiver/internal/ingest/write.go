package ingest

import (
	"context"
	"errors"
	"fmt"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// The log shows this much of a message that was set aside.
const (
	maxLoggedSubject = 256
	maxLoggedReason  = 512
)

// write stores a batch, usually in one transaction.
//
// A write may fail because it is too large, as when it runs into a time-out. One failure is
// more likely an outage, but each further one in a row halves the transactions.
func (in *ingester) write(ctx context.Context, batch []store.Entry) error {
	halvings := max(in.failedWrites-1, 0)
	err := in.writeInParts(ctx, batch, max(len(batch)>>halvings, 1))
	if err == nil || errors.Is(err, store.ErrPositionMoved) {
		in.failedWrites = 0
	} else {
		in.failedWrites++
	}
	return err
}

// writeInParts stores entries in transactions of at most maxPart.
//
// When Postgres refuses the data it does not say which row is at fault, so the part is halved
// until the bad message is alone. That message is stored in the table set_aside. The parts grow
// again only as they succeed, so each message in a run of bad ones costs two transactions.
func (in *ingester) writeInParts(ctx context.Context, entries []store.Entry, maxPart int) error {
	size := maxPart
	for len(entries) > 0 {
		part := entries[:min(size, len(entries))]
		err := in.writePart(ctx, part)
		switch {
		case err == nil:
			size = min(2*size, maxPart)
		case !store.IsDataError(err):
			return err
		case len(part) > 1:
			size = len(part) / 2
			continue
		default:
			if err := in.setAside(ctx, part[0], err); err != nil {
				return err
			}
		}
		entries = entries[len(part):]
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
