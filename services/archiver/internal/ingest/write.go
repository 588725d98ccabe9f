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

const (
	// firstPartLimit holds until the database has shown how fast it is, and again after an error.
	firstPartLimit = 1250
	// fastWrite is the time within which a transaction must finish for the limit to grow.
	fastWrite = 5 * time.Second
)

// write stores a batch, usually in one transaction.
//
// A write may fail because it is too large, as when it runs into a time-out. One failure is
// more likely an outage, but each further one in a row halves the transactions.
func (in *ingester) write(ctx context.Context, batch []store.Entry) error {
	halvings := max(in.failedWrites-1, 0)
	maxPart := len(batch)
	if halvings > 0 {
		maxPart = max(min(len(batch), in.partLimit)>>halvings, 1)
	}
	err := in.writeInParts(ctx, batch, maxPart)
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
		part := entries[:min(size, in.partLimit, len(entries))]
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
	began := time.Now()
	newEvents, err := in.db.Write(ctx, in.position, part)
	if err != nil {
		return err
	}
	in.adjustPartLimit(time.Since(began))
	in.setPosition(part[len(part)-1].Cursor)
	in.reportStored(part, newEvents)
	return nil
}

// adjustPartLimit lets transactions grow after a fast write, and shrinks them after a slow one. A slow
// database is thus not sent, again and again, more than it can store in time.
func (in *ingester) adjustPartLimit(writeTook time.Duration) {
	const largestBatch = maxBatchSize + readChunk // The last chunk can take a batch past its size.
	if writeTook < fastWrite {
		in.partLimit = min(4*in.partLimit, largestBatch)
	} else {
		in.partLimit = max(in.partLimit/2, minBatchSize)
	}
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
