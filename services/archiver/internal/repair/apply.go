package repair

import (
	"context"
	"errors"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const batchObjects = 500

// mendRole applies the newest snapshot that is whole and that the archive has read
// past, and returns the stamp of the last one applied. One from before the break
// does not settle the debt, but is the best there is while its writer is away.
func (r *repairer) mendRole(ctx context.Context, names []string, applied int64, position journal.Cursor) (int64, error) {
	for _, name := range names {
		header, err := r.header(ctx, name)
		if err != nil {
			return applied, err
		}
		if header == nil {
			continue
		}
		if header.Cursor.Stamp <= applied {
			break
		}
		if header.Cursor.Stamp > position.Stamp {
			// The stream may have lost the snapshot's own marker, with nothing after it.
			last, err := r.stream.Last(ctx, ">")
			if err != nil {
				return applied, err
			}
			if last != position && last != (journal.Cursor{}) {
				continue
			}
		}
		if err = r.apply(ctx, name, *header, position); err == nil {
			applied = header.Cursor.Stamp
		} else if errors.Is(err, store.ErrMoved) {
			err = nil // The next look shows what is still owed.
		}
		return applied, err
	}
	return applied, nil
}

// header checks a snapshot once. It is nil if the snapshot cannot be used.
func (r *repairer) header(ctx context.Context, name string) (*journal.Snapshot, error) {
	if header, ok := r.headers[name]; ok {
		return header, nil
	}
	switch header, err := r.stream.ReadSnapshot(ctx, name, nil); {
	case err == nil:
		r.headers[name] = &header
	case errors.Is(err, journal.ErrDamaged), errors.Is(err, errors.ErrUnsupported):
		r.log.Warn().Err(err).Str("snapshot", name).Msg("passed over a snapshot")
		r.headers[name] = nil
	default:
		return nil, err
	}
	return r.headers[name], nil
}

func (r *repairer) apply(ctx context.Context, name string, header journal.Snapshot, position journal.Cursor) error {
	repair, err := r.db.BeginRepair(ctx, header, position)
	if err != nil {
		return err
	}
	var batch []*events.Event
	objects := 0
	_, err = r.stream.ReadSnapshot(ctx, name, func(object *events.Event, _ []byte) error {
		if object == nil {
			return nil
		}
		if objects, batch = objects+1, append(batch, object); len(batch) < batchObjects {
			return nil
		}
		full := batch
		batch = nil
		return r.write(ctx, repair, full)
	})
	if err != nil {
		delete(r.headers, name) // It may have been damaged since it was checked.
		return err
	}
	if err := r.write(ctx, repair, batch); err != nil {
		return err
	}
	gone, err := repair.Finish(ctx)
	if err == nil {
		r.metrics.Applied.Inc()
		r.log.Info().Str("role", header.Role).Int("objects", objects).Int64("gone", gone).Msg("applied a snapshot")
	}
	return err
}

// write halves a batch that Postgres refuses, so that one bad object costs only itself.
func (r *repairer) write(ctx context.Context, repair store.Repair, batch []*events.Event) error {
	err := repair.Write(ctx, batch)
	switch half := len(batch) / 2; {
	case !store.Refused(err) || len(batch) == 0:
		return err
	case half == 0:
		r.log.Warn().Err(err).Str("object", batch[0].Subject).Msg("left an object of a snapshot out")
		return nil
	default:
		if err := r.write(ctx, repair, batch[:half]); err != nil {
			return err
		}
		return r.write(ctx, repair, batch[half:])
	}
}
