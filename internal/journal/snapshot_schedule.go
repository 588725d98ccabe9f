package journal

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// snapshotSchedule says when the next snapshot is due. A start must fold all
// that came after the last one, and retention must not remove any of that.
type snapshotSchedule struct {
	taken   time.Time
	written int // bytes since then
	records int // in the last one
	busy    bool
	seq     uint64 // of the last one
	urgent  bool   // retention is catching up with it
}

const (
	snapshotEvery = 10 * time.Minute
	snapshotBytes = 64 << 20
)

// SnapshotIfDue takes a snapshot if enough has been written or enough time has
// passed, and a first one at once. Call it often, between appends and in the
// same order as them: dump must return the state after the last Append, as
// records that nothing changes afterwards. They are stored in the background.
func (w *Writer) SnapshotIfDue(dump func() iter.Seq[record.Record]) {
	w.mu.Lock()
	s := &w.snapshots
	// A snapshot should not cost more than what it spares.
	limit := min(max(snapshotBytes, s.records*4096), w.retention.bytes/4)
	due := !s.busy && (s.urgent || time.Since(s.taken) >= min(snapshotEvery, w.retention.age/4) || s.written >= limit)
	if due {
		*s = snapshotSchedule{taken: time.Now(), busy: true}
	}
	w.mu.Unlock()
	if due {
		w.enqueue(step{snapshot: dump()})
	}
}

// startSnapshot runs in the writer's goroutine, once all before it is stored.
func (w *Writer) startSnapshot(ctx context.Context, records iter.Seq[record.Record]) error {
	if err := w.renew(ctx); err != nil { // The marker is the place that the snapshot is of.
		return err
	}
	header := Snapshot{
		Format: snapshotFormat, Role: w.role.Name, Metadata: w.role.Metadata, Positions: maps.Clone(w.positions),
		Cursor: Cursor{Stream: w.streamID, Seq: w.markerSeq},
	}
	go func() {
		var count atomic.Int64
		err := w.stampAndSave(ctx, header, func(yield func(record.Record) bool) {
			records(func(r record.Record) bool { count.Add(1); return yield(r) })
		})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.snapshots.busy, w.snapshots.records = false, int(count.Load())
		if err == nil {
			w.snapshots.seq = header.Cursor.Seq
		}
		if err != nil && ctx.Err() == nil {
			w.snapshots.taken = time.Now().Add(10*time.Second - min(snapshotEvery, w.retention.age/4))
			w.stream.log.Warn().Err(err).Msg("could not store a snapshot; trying again soon")
		}
	}()
	return nil
}

func (w *Writer) stampAndSave(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) error {
	stream, err := w.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	marker, err := stream.GetMsg(ctx, header.Cursor.Seq)
	if err != nil {
		return err
	}
	header.Cursor.Stamp = marker.Time.UnixNano()
	return w.stream.saveSnapshot(ctx, header, records)
}

// watchRetention asks for a snapshot when the last one has sunk into the older
// half of a stream that is being trimmed. Other writers fill the stream too,
// and an operator can lower its limits at any time.
func (w *Writer) watchRetention(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) == nil {
		stream, err := w.stream.lookUp(ctx)
		if err != nil {
			continue
		}
		info := stream.CachedInfo()
		w.mu.Lock()
		w.retention = retentionOf(info)
		if s := &w.snapshots; s.seq > 0 && info.State.FirstSeq > 1 && s.seq < info.State.FirstSeq+info.State.Msgs/2 {
			s.urgent = true
		}
		w.mu.Unlock()
	}
}

// retention is how much the stream keeps.
type retention struct {
	age   time.Duration
	bytes int
}

func retentionOf(info *jetstream.StreamInfo) retention {
	r := retention{age: cmp.Or(info.Config.MaxAge, 4*snapshotEvery), bytes: math.MaxInt}
	if info.Config.MaxBytes > 0 {
		r.bytes = int(info.Config.MaxBytes)
	}
	if info.Config.MaxMsgs > 0 {
		r.bytes = min(r.bytes, int(info.Config.MaxMsgs)*1024)
	}
	return r
}
