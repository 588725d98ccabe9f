package journal

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SavedCursorBucket is a key-value bucket for readers that keep their cursor somewhere else,
// as the archiver does in Postgres. Each saves a copy here. If its own cursor is ever behind
// the copy, its database has been restored from a backup.
const SavedCursorBucket = "TASKWIRE_READERS"

const (
	// savedCursorTTL removes the cursors of readers that are gone.
	savedCursorTTL = 90 * 24 * time.Hour
	// savedCursorBucketBytes is the bucket's limit where one is required. It holds thousands of cursors.
	savedCursorBucketBytes = 1 << 20
)

// SavedCursor returns the cursor last saved under a name, or the zero Cursor.
func (s *Stream) SavedCursor(ctx context.Context, name string) (Cursor, error) {
	bucket, err := s.js.KeyValue(ctx, SavedCursorBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return Cursor{}, nil
	}
	if err != nil {
		return Cursor{}, err
	}

	entry, err := bucket.Get(ctx, name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Cursor{}, nil
	}
	if err != nil {
		return Cursor{}, err
	}
	return ParseCursor(string(entry.Value())), nil
}

// SaveCursor saves a cursor under a name, for 90 days.
func (s *Stream) SaveCursor(ctx context.Context, name string, cursor Cursor) error {
	bucket, err := s.openOrCreateCursorBucket(ctx)
	if err != nil {
		return err
	}
	_, err = bucket.PutString(ctx, name, cursor.String())
	return err
}

// openOrCreateCursorBucket gives a new bucket as many replicas as the stream has.
func (s *Stream) openOrCreateCursorBucket(ctx context.Context) (jetstream.KeyValue, error) {
	bucket, err := s.js.KeyValue(ctx, SavedCursorBucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return bucket, err
	}

	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	return createBucket(SavedCursorBucket, savedCursorBucketBytes, func(maxBytes int64) (jetstream.KeyValue, error) {
		return s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket:      SavedCursorBucket,
			Description: "How far each of Taskwire's databases has read",
			TTL:         savedCursorTTL,
			MaxBytes:    maxBytes,
			Replicas:    stream.CachedInfo().Config.Replicas,
		})
	})
}
