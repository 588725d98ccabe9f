package notifier

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// readBatchSize is the most messages that are taken from the stream at a time.
const readBatchSize = 256

// consume reads the stream into the core, from where the previous leader stopped, and stores the records that result.
func (t *term) consume(ctx context.Context, eval evaluator) error {
	defer t.watchdog.Watch("decide", t.consumeProgress)()

	// If the takeover found a gap, the reader may flag the same gap on its first message.
	gapAlreadyHandled := false
	if t.writer.Discontinuity != "" {
		if err := t.handleGapAtTakeover(ctx); err != nil {
			return err
		}
		gapAlreadyHandled = true
	}

	reader := t.stream.Read(*t.lastRead.Load())
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, readBatchSize)
		if err != nil {
			return err
		}
		if err := t.writer.WaitForRoom(ctx); err != nil {
			return err
		}

		for i := range batch {
			msg := &batch[i]
			if msg.Discontinuity != "" && !gapAlreadyHandled {
				from := storedAt(*t.lastRead.Load())
				if err := t.handleGap(ctx, msg.Discontinuity, from, msg.Stored()); err != nil {
					return err
				}
			}
			gapAlreadyHandled = false

			endsBatch := i == len(batch)-1
			t.consumeMessage(eval, msg, endsBatch)
		}
	}
}

// consumeProgress is a [monitor.Progress]. There is always something to read, since the leader itself stores a marker
// every two seconds.
func (t *term) consumeProgress() (steps uint64, pending error) {
	return t.lastRead.Load().Seq, errors.New("nothing is read from the stream")
}

// consumeMessage gives one message to the core, and queues the resulting records together with the message's cursor.
// Most messages give no records. For those, it is enough to store the cursor once in each batch.
func (t *term) consumeMessage(eval evaluator, msg *journal.Message, endsBatch bool) {
	t.mu.Lock()
	defer t.mu.Unlock()

	records := t.evaluateOrSetAside(eval, msg)
	if len(records) > 0 || endsBatch {
		positions := journal.Positions{eventsCursorKey: msg.Cursor.String()}
		eval.copies.addChanges(positions)
		t.appendRecords(records, positions)
	}
	if endsBatch {
		t.writer.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(t.core.Dump()) })
	}
	t.lastRead.Store(new(msg.Cursor))
	t.backlog.Store(msg.Pending)
}

// handleGapAtTakeover handles records that were found missing while the state was rebuilt. The gap ends at the
// takeover, and starts at the last sign of the previous leader.
func (t *term) handleGapAtTakeover(ctx context.Context) error {
	takeover := storedAt(t.writer.Since)
	lastRead := *t.lastRead.Load()

	var from time.Time
	switch {
	case lastRead.Stamp != 0:
		from = storedAt(lastRead)
	case !t.writer.LastActive.IsZero():
		from = t.writer.LastActive
	default:
		from = takeover
	}
	return t.handleGap(ctx, t.writer.Discontinuity, from, takeover)
}

// handleGap deals with events that the core will never see. It reports the gap, and has the core expire the alerts
// that one of the missed events might have resolved.
func (t *term) handleGap(ctx context.Context, why journal.Discontinuity, from, to time.Time) error {
	reason := "The notifier may have missed events: " + string(why) + "."
	if err := t.reportGap(ctx, "notifier", reason, from, to); err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.appendRecords(t.core.ExpireAfterGap(to), nil)
	return nil
}

// reportGap publishes a gap event in the name of a reader, and waits until it is stored. Call it before the reader's
// cursor moves past the gap, so that a crash cannot hide the gap.
func (t *term) reportGap(ctx context.Context, reader, reason string, from, to time.Time) error {
	t.metrics.gaps.Inc()
	t.cfg.Log.Warn().Time("from", from).Time("to", to).Msg(reason)
	return retry.Until(ctx, t.cfg.Log, "NATS to store a gap", func() error {
		return t.stream.ReportGap(ctx, reader, "stream", reason, from, to)
	})
}
