package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

	// Where the bucket must have a limit, it gets a quarter of the stream's, or this minimum.
	streamBytesPerBucketByte = 4
	minSnapshotBucketBytes   = 64 << 20
)

// saveSnapshot streams records into the object store, without holding the whole encoded
// snapshot in memory. It then removes the role's old snapshots.
func (s *Stream) saveSnapshot(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) error {
	store, err := s.openOrCreateSnapshotStore(ctx)
	if err != nil {
		return err
	}
	// This comes first, to make room in a bucket with a limit. If it fails, the next snapshot tries again.
	if err := s.removeAbandonedChunks(ctx); err != nil {
		s.log.Debug().Err(err).Msg("could not remove the chunks of interrupted snapshots")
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
		err = explainUploadError(upload.explain(err))
		// The client stores the metadata even if a chunk was refused. Such an object would count
		// as one of those that are kept, and push an intact one out.
		_ = s.removeSnapshot(ctx, store, header.objectName())
		return err
	}

	return s.removeOldSnapshots(ctx, store, header.Role)
}

func explainUploadError(err error) error {
	if refusalCode(err) == codeStoreFailed {
		return fmt.Errorf("%w: see to the server's disk, or raise the max_bytes of stream %s", err, snapshotStream)
	}
	return err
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
	settings := stream.CachedInfo().Config
	bucketBytes := max(settings.MaxBytes/streamBytesPerBucketByte, minSnapshotBucketBytes)
	return createBucket(SnapshotBucket, bucketBytes, func(maxBytes int64) (jetstream.ObjectStore, error) {
		return s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket:      SnapshotBucket,
			Description: "The state of Taskwire's watchers and notifier",
			MaxBytes:    maxBytes,
			Replicas:    settings.Replicas,
		})
	})
}
