package journal

import (
	"context"
	"iter"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	// A snapshot is due after snapshotEvery, or after snapshotEveryBytes have been appended.
	snapshotEvery      = 10 * time.Minute
	snapshotEveryBytes = 64 << 20
	// appendedBytesPerRecord raises the byte limit for a large state, by this much for each
	// record of the last snapshot. A snapshot should not cost more than the folding it saves.
	appendedBytesPerRecord = 4096
	// snapshotsPerRetention lowers both limits on a stream that keeps little, so that at
	// least this many snapshots are taken in the time that a message is kept.
	snapshotsPerRetention = 4

	snapshotRetryAfter  = 10 * time.Second
	retentionCheckEvery = time.Second
	// assumedMessageBytes converts a stream's limit on messages into one on bytes.
	assumedMessageBytes = 1024
)

// snapshotSchedule decides when a Writer's next snapshot is due.
//
// A follower must fold everything after the last snapshot. So snapshots must be frequent
// enough to keep a start short, and retention must never remove a record after the last one.
type snapshotSchedule struct {
	// startedAt is when the last snapshot was started, and bytesSince counts what has been
	// appended since then.
	startedAt  time.Time
	bytesSince int
	inProgress bool
	// lastRecordCount and lastMarkerSeq describe the last snapshot, once it has ended.
	// lastMarkerSeq stays zero if it failed.
	lastRecordCount int
	lastMarkerSeq   uint64
	// urgent asks for a snapshot at once, because retention is about to remove records that
	// a follower would need, or has done so.
	urgent bool
}

func (s *snapshotSchedule) isDue(kept retention) bool {
	if s.inProgress {
		return false
	}
	if s.urgent || time.Since(s.startedAt) >= kept.snapshotInterval() {
		return true
	}
	byteLimit := max(snapshotEveryBytes, s.lastRecordCount*appendedBytesPerRecord)
	byteLimit = min(byteLimit, kept.maxBytes/snapshotsPerRetention)
	return s.bytesSince >= byteLimit
}

// isNearExpiry reports whether the last snapshot's marker is in the older half of a stream
// that retention is trimming.
func (s *snapshotSchedule) isNearExpiry(state jetstream.StreamState) bool {
	hasSnapshot := s.lastMarkerSeq > 0
	isTrimmed := state.FirstSeq > 1
	middleSeq := state.FirstSeq + state.Msgs/2
	return hasSnapshot && isTrimmed && s.lastMarkerSeq < middleSeq
}

// SnapshotIfDue takes a snapshot if enough has been appended or enough time has passed.
// The first call always takes one. The snapshot is stored in the background.
//
// Call it often, and never at the same time as Append. dump must return the state exactly as
// of the last Append, or a follower would miss a record or fold one twice. It must return
// records that nothing changes afterwards, since another goroutine encodes them.
func (w *Writer) SnapshotIfDue(dump func() iter.Seq[record.Record]) {
	w.mu.Lock()
	due := w.snapshots.isDue(w.retention)
	if due {
		w.snapshots = snapshotSchedule{startedAt: time.Now(), inProgress: true}
	}
	w.mu.Unlock()

	if due {
		w.enqueue(step{snapshot: dump()})
	}
}

// requestSnapshot makes a snapshot due at once.
func (w *Writer) requestSnapshot() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.snapshots.urgent = true
}

// startSnapshot is called by run when every record that the snapshot includes is stored.
// It stores a marker, to give the snapshot a place on the stream, and starts the upload.
func (w *Writer) startSnapshot(ctx context.Context, records iter.Seq[record.Record]) error {
	if err := w.renewMarker(ctx); err != nil {
		return err
	}
	header := Snapshot{
		Format:    snapshotFormat,
		Role:      w.role.Name,
		Cursor:    Cursor{Stream: w.streamID, Seq: w.markerSeq},
		Metadata:  w.role.Metadata,
		Positions: maps.Clone(w.positions),
	}
	go w.runSnapshot(ctx, header, records)
	return nil
}

// runSnapshot uploads a snapshot, and schedules the next one by the outcome.
func (w *Writer) runSnapshot(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) {
	// The count is atomic because the encoder can still be running when an upload fails.
	var count atomic.Int64
	err := w.uploadSnapshot(ctx, header, counted(records, &count))

	w.mu.Lock()
	defer w.mu.Unlock()
	w.snapshots.inProgress = false
	w.snapshots.lastRecordCount = int(count.Load())
	if err == nil {
		w.snapshots.lastMarkerSeq = header.Cursor.Seq
		w.snapshotting.Advance()
		return
	}
	if ctx.Err() != nil {
		return
	}
	if usage.Is(err) {
		// Going on with no snapshots would lose the state as soon as retention removes its first record.
		w.stop(err)
		return
	}

	w.snapshotting.SetObstacle(err)
	// Backdate the start, so that the interval runs out after snapshotRetryAfter.
	w.snapshots.startedAt = time.Now().Add(snapshotRetryAfter - w.retention.snapshotInterval())
	w.stream.log.Warn().Err(err).Msg("could not store a snapshot; trying again soon")
}

// counted yields records, and adds one to count for each.
func counted(records iter.Seq[record.Record], count *atomic.Int64) iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		records(func(rec record.Record) bool {
			count.Add(1)
			return yield(rec)
		})
	}
}

// uploadSnapshot completes the header's cursor and saves the snapshot. The cursor needs the
// time at which the marker was stored, and an acknowledgement gives only the sequence.
func (w *Writer) uploadSnapshot(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) error {
	stream, err := w.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	markerMsg, err := stream.GetMsg(ctx, header.Cursor.Seq)
	if err != nil {
		return err
	}
	header.Cursor.Stamp = markerMsg.Time.UnixNano()
	return w.stream.saveSnapshot(ctx, header, records)
}

// watchRetention asks for a snapshot when retention gets near the last one. Counting our own
// bytes is not enough: other roles fill the stream too, and an operator can lower its limits
// at any time.
func (w *Writer) watchRetention(ctx context.Context) {
	for retry.Sleep(ctx, retentionCheckEvery) == nil {
		stream, err := w.stream.lookUp(ctx)
		if err != nil {
			continue
		}
		info := stream.CachedInfo()

		w.mu.Lock()
		w.retention = retentionOf(info)
		if w.snapshots.isNearExpiry(info.State) {
			w.snapshots.urgent = true
		}
		w.mu.Unlock()
	}
}

// retention is how much the stream keeps. Where it has no limit, the field has the
// greatest value of its type.
type retention struct {
	maxAge   time.Duration
	maxBytes int
}

func retentionOf(info *jetstream.StreamInfo) retention {
	kept := retention{maxAge: math.MaxInt64, maxBytes: math.MaxInt}
	if info.Config.MaxAge > 0 {
		kept.maxAge = info.Config.MaxAge
	}
	if info.Config.MaxBytes > 0 {
		kept.maxBytes = int(info.Config.MaxBytes)
	}
	if info.Config.MaxMsgs > 0 {
		kept.maxBytes = min(kept.maxBytes, int(info.Config.MaxMsgs)*assumedMessageBytes)
	}
	return kept
}

// snapshotInterval is the longest time between two snapshots.
func (r retention) snapshotInterval() time.Duration {
	return min(snapshotEvery, r.maxAge/snapshotsPerRetention)
}
