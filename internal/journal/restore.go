package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// restore loads the newest snapshot that is whole, and returns the cursor to
// fold on from. It notes in f.lost if the stream does not go on from there.
func (f *Follower) restore(ctx context.Context) (Cursor, error) {
	var name string
	var snapshot Snapshot
	var broken Discontinuity
	err := retry.Until(ctx, f.stream.log, "the snapshots", func() (err error) {
		if name, snapshot, err = f.newestSnapshot(ctx); err != nil {
			return err
		}
		stream, err := f.stream.lookUp(ctx)
		if err != nil {
			return err
		}
		broken, err = snapshot.Cursor.check(ctx, stream)
		f.beginningGone = name == "" && stream.CachedInfo().State.FirstSeq > 1
		return err
	})
	if err != nil || name == "" {
		return Cursor{}, err
	}
	if err := f.accept(marker{Facts: snapshot.Metadata}); err != nil && broken != Replaced {
		return Cursor{}, err
	} else if err != nil {
		return Cursor{}, nil // A new stream frees the name.
	}
	if _, err := f.stream.ReadSnapshot(ctx, name, f.state.Fold); errors.Is(err, errors.ErrUnsupported) {
		return Cursor{}, tooNew(err)
	} else if err != nil {
		return Cursor{}, fmt.Errorf("%w: reading snapshot %s: %w", ErrDeposed, name, err)
	}
	f.positions.merge(snapshot.Positions)
	f.lost, f.markerAt = broken, time.Unix(0, snapshot.Cursor.Stamp)
	if broken == "" {
		// Read the snapshot's own marker again: it may be the role's last.
		return Cursor{Stream: f.streamID, Seq: snapshot.Cursor.Seq - 1}, nil
	}
	// What the stream has from before the snapshot would take the state back.
	f.skipUntil = snapshot.Cursor.Stamp
	return Cursor{}, nil
}

// newestSnapshot returns an empty name if there is none.
func (f *Follower) newestSnapshot(ctx context.Context) (string, Snapshot, error) {
	stored, err := f.stream.Snapshots(ctx)
	if err != nil {
		return "", Snapshot{}, err
	}
	for _, name := range stored[f.role.Name] {
		snapshot, err := f.stream.ReadSnapshot(ctx, name, nil)
		if errors.Is(err, ErrDamaged) { // A server that dies in the middle looks the same, once.
			snapshot, err = f.stream.ReadSnapshot(ctx, name, nil)
		}
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			return "", snapshot, tooNew(err)
		case !errors.Is(err, ErrDamaged):
			return name, snapshot, err
		}
		f.stream.log.Warn().Err(err).Str("snapshot", name).Msg("passed over a snapshot")
	}
	return "", Snapshot{}, nil
}

// noteLoss learns from a marker whether the role's first records are missing.
// Retention may have removed only other roles' messages.
func (f *Follower) noteLoss(m marker) {
	if f.beginningGone && !m.First {
		f.lost = Expired
	}
	f.beginningGone = false
}

func tooNew(err error) error {
	return usage.Errorf("--nats-url: a newer Taskwire wrote to stream %s (%w): run that version or a later one", events.Stream, err)
}
