package repair

import (
	"context"
	"errors"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// batchSize is how many of a snapshot's objects are written in one transaction.
	batchSize = 500
	// maxLeftOut is how many of a snapshot's objects Postgres may refuse. The record of an
	// object that is left out ends as if the object were gone, so with more than a few it
	// is better to wait for the next snapshot.
	maxLeftOut = 100
)

var errTooManyRefused = errors.New("too many of its objects were refused by Postgres")

// applyNewest applies the best of one role's snapshots, if any will do. It takes
// the stamp of the last snapshot applied, and returns what that is afterwards.
func (r *repairer) applyNewest(
	ctx context.Context, names []string, applied int64, position journal.Cursor,
) (int64, error) {
	chosen, err := r.chooseSnapshot(ctx, names, applied, position)
	if err != nil || chosen == nil {
		return applied, err
	}

	err = r.apply(ctx, *chosen, position)
	if errors.Is(err, store.ErrPositionMoved) {
		// Another archiver got there first, or the database was restored. The next
		// pass shows what is still needed.
		return applied, nil
	}
	if errors.Is(err, errTooManyRefused) || store.IsDataError(err) {
		r.passOver(chosen.name, err) // Applying it again would fail again.
		return applied, nil
	}
	if err != nil {
		return applied, err
	}
	return chosen.header.Cursor.Stamp, nil
}

// apply writes a snapshot's objects in batches, and then ends the records of the
// objects that the snapshot does not have.
func (r *repairer) apply(ctx context.Context, chosen snapshot, position journal.Cursor) error {
	repair, err := r.db.BeginRepair(ctx, chosen.header, position)
	if err != nil {
		return err
	}

	var batch []*events.Event
	objects := 0
	r.leftOut = 0
	_, err = r.stream.ReadSnapshot(ctx, chosen.name, func(object *events.Event, _ []byte) error {
		if object == nil {
			return nil // The record holds only the role's private state.
		}
		objects++
		batch = append(batch, object)
		if len(batch) < batchSize {
			return nil
		}
		err := r.write(ctx, repair, batch)
		batch = nil
		return err
	})
	if err != nil {
		delete(r.headers, chosen.name) // It may have been damaged since it was verified.
		return err
	}
	if err := r.write(ctx, repair, batch); err != nil {
		return err
	}
	if mostWereLeftOut := 2*r.leftOut > objects; mostWereLeftOut {
		return errTooManyRefused
	}

	gone, err := repair.Finish(ctx)
	if err != nil {
		return err
	}
	r.metrics.Applied.Inc()
	r.log.Info().Str("role", chosen.header.Role).Int("objects", objects).Int64("gone", gone).Msg("applied a snapshot")
	return nil
}

// write stores a batch of objects. If Postgres refuses the data, the batch is
// halved until the bad object is alone, and only that one is left out.
func (r *repairer) write(ctx context.Context, repair store.Repair, batch []*events.Event) error {
	err := repair.Write(ctx, batch)
	if !store.IsDataError(err) || len(batch) == 0 {
		return err
	}
	if len(batch) == 1 {
		r.log.Warn().Err(err).Str("object", batch[0].Subject).Msg("left an object of a snapshot out")
		r.leftOut++
		if r.leftOut > maxLeftOut {
			return errTooManyRefused
		}
		return nil
	}

	half := len(batch) / 2
	if err := r.write(ctx, repair, batch[:half]); err != nil {
		return err
	}
	return r.write(ctx, repair, batch[half:])
}
