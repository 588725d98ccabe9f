package journal

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SavedCursorBucket keeps a copy of each outside reader's cursor, by which the
// reader can tell that its own store has been restored from a backup.
const SavedCursorBucket = "TASKWIRE_READERS"

// SavedCursor returns the cursor last kept under a name, or the zero Cursor.
func (s *Stream) SavedCursor(ctx context.Context, name string) (Cursor, error) {
	bucket, err := s.js.KeyValue(ctx, SavedCursorBucket)
	var entry jetstream.KeyValueEntry
	if err == nil {
		entry, err = bucket.Get(ctx, name)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) {
		return Cursor{}, nil
	}
	if err != nil {
		return Cursor{}, err
	}
	return ParseCursor(string(entry.Value())), nil
}

// SaveCursor keeps a cursor under a name, for 90 days.
func (s *Stream) SaveCursor(ctx context.Context, name string, at Cursor) error {
	bucket, err := s.js.KeyValue(ctx, SavedCursorBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		var stream jetstream.Stream
		if stream, err = s.lookUp(ctx); err == nil {
			bucket, err = s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
				Bucket: SavedCursorBucket, Description: "How far each of Taskwire's databases has read",
				TTL: 90 * 24 * time.Hour, Replicas: stream.CachedInfo().Config.Replicas,
			})
		}
	}
	if err == nil {
		_, err = bucket.PutString(ctx, name, at.String())
	}
	return err
}
