package journal

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
)

const (
	// uploadStallTimeout is how long an upload may go on after its last write. The client
	// sends chunks ahead of their acknowledgements, so a slow disk can have many to store.
	uploadStallTimeout = 5 * stallTimeout

	compressionBlockBytes = 256 << 10
)

// saveSnapshot streams records into the object store, without holding the whole encoded
// snapshot in memory. It then removes the role's old snapshots.
func (s *Stream) saveSnapshot(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) error {
	store, err := s.openOrCreateSnapshotStore(ctx)
	if err != nil {
		return err
	}

	upload := startTransfer(ctx)
	defer upload.close()
	pipeReader, pipeWriter := io.Pipe()
	defer pipeReader.Close()
	go func() {
		out := progressWriter{out: pipeWriter, stallTimer: upload.stallTimer}
		pipeWriter.CloseWithError(encodeSnapshot(out, header, records))
	}()
	if _, err := store.Put(upload.ctx, jetstream.ObjectMeta{Name: header.objectName()}, pipeReader); err != nil {
		return upload.explain(err)
	}

	return s.removeOldSnapshots(ctx, store, header.Role)
}

// progressWriter resets an upload's stall timer after each write.
type progressWriter struct {
	out        io.Writer
	stallTimer *time.Timer
}

func (w progressWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.stallTimer.Reset(uploadStallTimeout)
	return n, err
}

// encodeSnapshot writes the format that [Snapshot] describes.
func encodeSnapshot(out io.Writer, header Snapshot, records iter.Seq[record.Record]) error {
	compressed := s2.NewWriter(out, s2.WriterConcurrency(1), s2.WriterBlockSize(compressionBlockBytes))
	err := writeSnapshotLines(compressed, header, records)
	return errors.Join(err, compressed.Close())
}

func writeSnapshotLines(out io.Writer, header Snapshot, records iter.Seq[record.Record]) error {
	if err := json.NewEncoder(out).Encode(header); err != nil {
		return err
	}
	var line []byte // The buffer is reused for every record.
	for rec := range records {
		var err error
		if line, err = appendRecordJSON(line[:0], rec); err != nil {
			return err
		}
		line = append(line, '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// openOrCreateSnapshotStore gives a new bucket as many replicas as the stream has.
func (s *Stream) openOrCreateSnapshotStore(ctx context.Context) (jetstream.ObjectStore, error) {
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return store, err
	}

	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	return s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket:      SnapshotBucket,
		Description: "The state of Taskwire's watchers and notifier",
		Replicas:    stream.CachedInfo().Config.Replicas,
	})
}

// removeOldSnapshots keeps a role's newest snapshotsKept, and removes the rest.
func (s *Stream) removeOldSnapshots(ctx context.Context, store jetstream.ObjectStore, role string) error {
	namesByRole, err := s.Snapshots(ctx)
	if err != nil {
		return err
	}
	names := namesByRole[role]
	if len(names) <= snapshotsKept {
		return nil
	}

	var errs []error
	for _, name := range names[snapshotsKept:] {
		errs = append(errs, s.removeSnapshot(ctx, store, name))
	}
	return errors.Join(errs...)
}

// removeSnapshot deletes an object. It also purges the tombstone that the object store
// leaves in its place. No name is used twice, so tombstones would pile up forever.
func (s *Stream) removeSnapshot(ctx context.Context, store jetstream.ObjectStore, name string) error {
	if err := store.Delete(ctx, name); err != nil {
		return err
	}
	stream, err := s.js.Stream(ctx, snapshotStream)
	if err != nil {
		return err
	}
	tombstone := snapshotMetaPrefix + base64.URLEncoding.EncodeToString([]byte(name))
	return stream.Purge(ctx, jetstream.WithPurgeSubject(tombstone))
}
