package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// foldSome folds what arrives in the next moment, up to the marker of self.
func (f *Follower) foldSome(ctx context.Context, reader *Reader, self string) error {
	moment, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	batch, err := reader.Next(moment, readAhead)
	if err != nil && (ctx.Err() != nil || moment.Err() == nil) {
		return err
	}
	for i := range batch {
		msg := &batch[i]
		if msg.Discontinuity != "" && msg.Discontinuity != Expired || msg.Cursor.Stream != f.streamID {
			return fmt.Errorf("%w: %w", ErrDeposed, cmp.Or(msg.Discontinuity, Replaced))
		}
		if msg.Discontinuity == Expired && f.markerSeq > 0 {
			return fmt.Errorf("%w: %w", ErrDeposed, msg.Discontinuity) // Start again, from a snapshot.
		}
		err := f.fold(msg)
		if errors.Is(err, errors.ErrUnsupported) {
			return tooNew(err)
		}
		if usage.Is(err) {
			return err
		}
		if err != nil {
			f.stream.log.Warn().Err(err).Uint64("sequence", msg.Cursor.Seq).Msg("passed over a record that cannot be read")
		}
		if f.marker.Writer == self {
			break
		}
	}
	return nil
}

func (f *Follower) fold(msg *Message) error {
	if strings.HasPrefix(msg.Subject, f.role.markerSubject("")) {
		return f.foldMarker(msg)
	}
	if msg.Header.Get(roleHeader) != f.role.Name || msg.Cursor.Stamp <= f.skipUntil {
		return nil
	}
	f.noteLoss(marker{}) // A record with no marker before it.
	if header := msg.Header.Get(positionsHeader); header != "" {
		var moved Positions
		if err := json.Unmarshal([]byte(header), &moved); err != nil {
			return err
		}
		f.positions.merge(moved)
	}
	if msg.Subject == f.role.largeSubject() {
		var large whole
		if err := json.Unmarshal(msg.Data, &large); err != nil {
			return err
		}
		return f.state.Fold(large.Event, large.Memo)
	}
	if msg.Private() {
		return f.state.Fold(nil, msg.Data)
	}
	memo := msg.Header.Get(memoHeader)
	if memo == "" {
		return nil
	}
	e, err := eventjson.Decode(msg.Data)
	if err != nil {
		return err
	}
	return f.state.Fold(&e, []byte(memo))
}

func (f *Follower) foldMarker(msg *Message) error {
	var m marker
	err := json.Unmarshal(msg.Data, &m)
	if msg.Cursor.Stamp > f.skipUntil {
		f.positions.merge(m.Positions)
	}
	f.noteLoss(m)
	if msg.Subject != f.role.markerSubject(f.streamID) {
		return err // It came with a backup of another stream.
	}
	f.marker, f.markerSeq, f.markerAt, f.previousAt = m, msg.Cursor.Seq, msg.Stored(), f.markerAt
	if f.markerSeq < f.tailSeq {
		return err
	}
	if f.markerSeq > f.tailSeq {
		f.tailSeq, f.stillSince = f.markerSeq, time.Now()
	}
	if m.Released {
		f.announceVacancy()
	}
	return errors.Join(err, f.accept(m))
}
