package repair

import (
	"context"
	"errors"

	"github.com/taskwire/taskwire/internal/journal"
)

// snapshot is a stored snapshot that has been verified.
type snapshot struct {
	name   string
	header journal.Snapshot
}

// chooseSnapshot returns the newest of a role's snapshots that is intact, that is
// newer than the stamp already applied, and that the archive has read past. It
// returns nil if there is none. The names must be newest first.
//
// The choice may be from before the gap. The role then still needs a later one, but
// this is the best there is while its watcher or notifier is down.
func (r *repairer) chooseSnapshot(
	ctx context.Context, names []string, applied int64, position journal.Cursor,
) (*snapshot, error) {
	for _, name := range names {
		header, err := r.verifiedHeader(ctx, name)
		if err != nil {
			return nil, err
		}
		if header == nil {
			continue
		}
		if header.Cursor.Stamp <= applied {
			return nil, nil // The rest are older still.
		}

		readPast, err := r.hasReadPast(ctx, position, header.Cursor)
		if err != nil {
			return nil, err
		}
		if readPast {
			return &snapshot{name: name, header: *header}, nil
		}
	}
	return nil, nil
}

// hasReadPast reports whether an archive at position has read every message from
// before the snapshot that was taken at takenAt.
func (r *repairer) hasReadPast(ctx context.Context, position, takenAt journal.Cursor) (bool, error) {
	if position.Stamp >= takenAt.Stamp {
		return true, nil
	}
	// The stream may have lost the snapshot's own marker and have nothing after it.
	// The position would then never reach the snapshot, so it is enough that nothing
	// is left to read.
	last, err := r.stream.Last(ctx, ">")
	if err != nil {
		return false, err
	}
	streamIsEmpty := last == journal.Cursor{}
	return last == position || streamIsEmpty, nil
}

// verifiedHeader reads a snapshot to its end, the first time it is asked for it.
// It returns nil if the snapshot is damaged or in an unknown format.
func (r *repairer) verifiedHeader(ctx context.Context, name string) (*journal.Snapshot, error) {
	if header, cached := r.headers[name]; cached {
		return header, nil
	}

	header, err := r.stream.ReadSnapshot(ctx, name, nil)
	if errors.Is(err, journal.ErrDamaged) || errors.Is(err, errors.ErrUnsupported) {
		r.passOver(name, err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.headers[name] = &header
	return &header, nil
}

// passOver keeps a snapshot from being chosen again.
func (r *repairer) passOver(name string, reason error) {
	r.log.Warn().Err(reason).Str("snapshot", name).Msg("passed over a snapshot")
	r.headers[name] = nil
}

// forgetDeletedSnapshots keeps only the headers of the snapshots that still exist.
func (r *repairer) forgetDeletedSnapshots(namesByRole map[string][]string) {
	kept := map[string]*journal.Snapshot{}
	for _, names := range namesByRole {
		for _, name := range names {
			if header, cached := r.headers[name]; cached {
				kept[name] = header
			}
		}
	}
	r.headers = kept
}
