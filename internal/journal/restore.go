package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
)

// restorePoint is a snapshot that a follower can start from.
type restorePoint struct {
	// name is empty if the role has no intact snapshot.
	name   string
	header Snapshot
	// discontinuity is set if the stream does not go on from the snapshot.
	discontinuity Discontinuity
}

// restoreSnapshot folds the role's newest intact snapshot into the state, if there is one.
// It returns the cursor after which the stream must be folded.
func (f *Follower) restoreSnapshot(ctx context.Context) (Cursor, error) {
	var point restorePoint
	err := retry.Until(ctx, f.stream.log, "the snapshots", func() error {
		var err error
		point, err = f.findRestorePoint(ctx)
		return err
	})
	if err != nil {
		return Cursor{}, err
	}
	if point.name == "" {
		return Cursor{}, nil
	}

	if err := f.role.checkPredecessor(point.header.Metadata); err != nil {
		if point.discontinuity == Replaced {
			// Deleting the stream frees the role's name for another cluster. The snapshot
			// is left over from the old one, so start without it.
			return Cursor{}, nil
		}
		return Cursor{}, err
	}
	if err := f.foldSnapshot(ctx, point); err != nil {
		return Cursor{}, err
	}

	snapshotAt := point.header.Cursor
	if point.discontinuity != "" {
		// The snapshot's sequence is no use on this stream. Read all that the stream has, and
		// skip by time what the snapshot already holds.
		f.discontinuity = point.discontinuity
		f.skipThroughNanos = snapshotAt.Stamp
		return Cursor{}, nil
	}
	// Read the snapshot's own marker again. It may be the role's newest, which a follower
	// must have folded before it can take over.
	return Cursor{Stream: f.streamID, Seq: snapshotAt.Seq - 1}, nil
}

// findRestorePoint chooses a snapshot, and checks whether the stream goes on from it.
func (f *Follower) findRestorePoint(ctx context.Context) (restorePoint, error) {
	point, err := f.newestIntactSnapshot(ctx)
	if err != nil {
		return restorePoint{}, err
	}
	stream, err := f.stream.lookUp(ctx)
	if err != nil {
		return restorePoint{}, err
	}

	isTrimmed := stream.CachedInfo().State.FirstSeq > 1
	f.startMayBeLost = point.name == "" && isTrimmed

	point.discontinuity, err = point.header.Cursor.findDiscontinuity(ctx, stream)
	return point, err
}

// newestIntactSnapshot reads the role's snapshots, newest first, until one can be read to
// its end. It folds nothing, since half of a snapshot could not be taken out of the state again.
func (f *Follower) newestIntactSnapshot(ctx context.Context) (restorePoint, error) {
	namesByRole, err := f.stream.Snapshots(ctx)
	if err != nil {
		return restorePoint{}, err
	}
	for _, name := range namesByRole[f.role.Name] {
		header, err := f.stream.checkSnapshot(ctx, name)
		switch {
		case err == nil:
			return restorePoint{name: name, header: header}, nil
		case errors.Is(err, errors.ErrUnsupported):
			return restorePoint{}, newerVersionError(err)
		case !errors.Is(err, ErrDamaged):
			return restorePoint{}, err
		}
		// test/compat searches the log for "passed over".
		f.stream.log.Warn().Err(err).Str("snapshot", name).Msg("passed over a snapshot")
	}
	return restorePoint{}, nil
}

// checkSnapshot returns the header of a snapshot that can be read to its end, and has not failed to fold.
func (s *Stream) checkSnapshot(ctx context.Context, name string) (Snapshot, error) {
	if err, failed := s.unfoldableSnapshots.Load(name); failed {
		return Snapshot{}, err.(error)
	}
	header, err := s.ReadSnapshot(ctx, name, nil)
	if errors.Is(err, ErrDamaged) {
		// A server that dies during the read looks like damage too, but only once.
		return s.ReadSnapshot(ctx, name, nil)
	}
	return header, err
}

// foldSnapshot loads a snapshot's records and positions.
func (f *Follower) foldSnapshot(ctx context.Context, point restorePoint) error {
	_, err := f.stream.ReadSnapshot(ctx, point.name, func(event *events.Event, private []byte) error {
		err := f.state.Fold(event, private)
		if err == nil || errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return fmt.Errorf("%w: %w", errBadRecord, err)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return newerVersionError(err)
	}
	if errors.Is(err, errBadRecord) {
		// It would fail in the same way every time, so the next follower must start from the one before.
		f.stream.unfoldableSnapshots.Store(point.name, err)
	}
	if err != nil {
		// The state holds part of the snapshot, so the caller must start with a new one.
		return deposed(fmt.Errorf("reading snapshot %s: %w", point.name, err))
	}

	f.positions.apply(point.header.Positions)
	// This becomes Writer.LastActive if the stream has no marker left.
	f.folded.storedAt = time.Unix(0, point.header.Cursor.Stamp)
	return nil
}
