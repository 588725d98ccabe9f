package journal

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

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

// removeSnapshot purges an object's metadata and then its chunks. The object store's own Delete would
// store a tombstone, which a full bucket refuses, and which would stay forever, since no name is used twice.
func (s *Stream) removeSnapshot(ctx context.Context, store jetstream.ObjectStore, name string) error {
	object, err := store.GetInfo(ctx, name)
	if err != nil {
		return err
	}
	bucket, err := s.js.Stream(ctx, snapshotStream)
	if err != nil {
		return err
	}
	metadata := snapshotMetaPrefix + base64.URLEncoding.EncodeToString([]byte(name))
	if err := bucket.Purge(ctx, jetstream.WithPurgeSubject(metadata)); err != nil {
		return err
	}
	return bucket.Purge(ctx, jetstream.WithPurgeSubject(snapshotChunkPrefix+object.NUID))
}

// removeAbandonedChunks purges the chunks that belong to no object. An upload stores its metadata last,
// so a process that dies or loses NATS in the middle leaves such chunks behind.
//
// Chunks do not say which role's they are, and another role may be uploading just now. So only those
// are removed whose upload must have timed out.
func (s *Stream) removeAbandonedChunks(ctx context.Context) error {
	bucket, err := s.js.Stream(ctx, snapshotStream)
	if err != nil {
		return err
	}
	info, err := bucket.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	if info.Cluster != nil && info.Cluster.Leader == "" {
		// A replica has answered, and it may lack the metadata of an object that is whole.
		return errors.New("the bucket has no leader")
	}
	inUse, err := chunksInUse(ctx, bucket, info.State.Subjects)
	if err != nil {
		return err
	}

	for subject := range info.State.Subjects {
		if !strings.HasPrefix(subject, snapshotChunkPrefix) || inUse[subject] {
			continue
		}
		if err := s.purgeIfAbandoned(ctx, bucket, subject, info.TimeStamp); err != nil {
			return err
		}
	}
	return nil
}

// chunksInUse returns the subjects of the chunks that the metadata among subjects names. It does not
// use the object store's List, which can end early with no error.
func chunksInUse(ctx context.Context, bucket jetstream.Stream, subjects map[string]uint64) (map[string]bool, error) {
	inUse := map[string]bool{}
	for subject := range subjects {
		if !strings.HasPrefix(subject, snapshotMetaPrefix) {
			continue
		}
		metadata, err := bucket.GetLastMsgForSubject(ctx, subject)
		if err != nil {
			return nil, err
		}
		var object jetstream.ObjectInfo
		if err := json.Unmarshal(metadata.Data, &object); err != nil {
			return nil, err
		}
		inUse[snapshotChunkPrefix+object.NUID] = !object.Deleted
	}
	return inUse, nil
}

// purgeIfAbandoned goes by the server's clock alone: listedAt is when it listed the subjects.
func (s *Stream) purgeIfAbandoned(
	ctx context.Context, bucket jetstream.Stream, chunks string, listedAt time.Time,
) error {
	last, err := bucket.GetLastMsgForSubject(ctx, chunks)
	if err != nil {
		return err
	}
	if listedAt.Sub(last.Time) < s.uploadAbandonedAfter {
		return nil
	}
	return bucket.Purge(ctx, jetstream.WithPurgeSubject(chunks))
}
