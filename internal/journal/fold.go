package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// foldWait is how long a follower waits for messages before it checks again whether the
// role is free.
const foldWait = 50 * time.Millisecond

// foldNextMessages folds the messages that are waiting, or that arrive within foldWait.
// It stops after a marker by ownWriterID, which is the moment of takeover.
func (f *Follower) foldNextMessages(ctx context.Context, reader *Reader, ownWriterID string) error {
	waitCtx, cancel := context.WithTimeout(ctx, foldWait)
	defer cancel()
	messages, err := reader.Next(waitCtx, readAheadMessages)
	if err != nil {
		nothingArrived := waitCtx.Err() != nil && ctx.Err() == nil
		if nothingArrived {
			return nil
		}
		return err
	}
	f.reading.Advance()
	if err := f.checkNothingExpired(ctx, messages); err != nil {
		return err
	}

	for i := range messages {
		msg := &messages[i]
		if err := f.checkContinuity(msg); err != nil {
			return err
		}
		if err := f.foldOrSkip(msg); err != nil {
			return err
		}
		if f.folded.Writer == ownWriterID {
			break
		}
	}
	return nil
}

// checkContinuity returns ErrDeposed if msg does not follow on from what has been folded.
// The service then starts again with an empty state, from a snapshot.
func (f *Follower) checkContinuity(msg *Message) error {
	if msg.Discontinuity == Replaced || msg.Discontinuity == Restored {
		return deposed(msg.Discontinuity)
	}
	if msg.Cursor.Stream != f.streamID {
		if msg.Discontinuity == Expired {
			return deposed(Expired)
		}
		return deposed(Replaced)
	}
	// Before the first marker we have only just loaded the newest snapshot, so starting
	// again would gain nothing.
	if msg.Discontinuity == Expired && f.folded.exists() {
		return deposed(Expired)
	}
	return nil
}

// foldOrSkip folds a message. One that cannot be read is logged and skipped, since it would
// otherwise stop the role for as long as the stream keeps it. The only errors returned are
// those that an operator must fix.
func (f *Follower) foldOrSkip(msg *Message) error {
	var err error
	if strings.HasPrefix(msg.Subject, f.role.markerPrefix()) {
		err = f.foldMarker(msg)
	} else {
		err = f.foldRecord(msg)
	}

	switch {
	case err == nil:
		return nil
	case errors.Is(err, errors.ErrUnsupported):
		return newerVersionError(err)
	case usage.Is(err):
		return err
	}
	// test/compat searches the log for "passed over".
	f.stream.log.Warn().Err(err).Uint64("sequence", msg.Cursor.Seq).Msg("passed over a record that cannot be read")
	return nil
}

// foldRecord applies the positions and the record that a message carries.
func (f *Follower) foldRecord(msg *Message) error {
	// The role's event subjects can hold other messages too, such as a reader's gap report.
	if msg.Header.Get(roleHeader) != f.role.Name || f.isInSnapshot(msg) {
		return nil
	}
	f.noteRoleMessage(false)

	return errors.Join(f.foldPositions(msg), f.foldBody(msg))
}

func (f *Follower) foldPositions(msg *Message) error {
	encoded, err := f.key.open(msg.Header, positionsHeader, plainPositionsHeader)
	if err != nil || encoded == nil {
		return err
	}
	var changes Positions
	if err := json.Unmarshal(encoded, &changes); err != nil {
		return err
	}
	f.positions.apply(changes)
	return nil
}

func (f *Follower) foldBody(msg *Message) error {
	if msg.Header.Get(partHeader) != "" {
		return f.foldPart(msg)
	}
	f.largeStep.noteRecord(msg)

	// These are the forms that Role.encodeWithinLimit writes.
	switch {
	case msg.Header.Get(chunkHeader) != "":
		return f.foldChunk(msg)
	case msg.Subject == f.role.largeSubject():
		return f.foldLargeRecord(msg.Data)
	case msg.Private():
		return f.state.Fold(nil, msg.Data)
	default:
		return f.foldEvent(msg)
	}
}

func (f *Follower) foldLargeRecord(body []byte) error {
	var large recordJSON
	if err := json.Unmarshal(body, &large); err != nil {
		return err
	}
	return f.state.Fold(large.Event, large.Private)
}

func (f *Follower) foldEvent(msg *Message) error {
	private, err := f.key.open(msg.Header, stateHeader, plainStateHeader)
	if err != nil {
		return err
	}
	if private == nil {
		// Either the event changes no state, or a message on largeSubject has that state.
		return nil
	}
	event, err := eventjson.Decode(msg.Data)
	if err != nil {
		return err
	}
	return f.state.Fold(&event, private)
}

// foldMarker applies a marker's positions, and notes who has the role. A marker that cannot
// be parsed still moves the fence, so it is noted before the error is returned.
func (f *Follower) foldMarker(msg *Message) error {
	var m marker
	parseErr := json.Unmarshal(msg.Data, &m)
	f.key = cmp.Or(m.Key, f.key)
	if !f.isInSnapshot(msg) {
		f.positions.apply(m.Positions)
	}
	f.noteRoleMessage(m.First)

	if msg.Subject != f.role.markerSubject(f.streamID) {
		// The marker came with a backup of another stream, and is no fence on this one.
		return parseErr
	}
	f.previousMarkerAt = f.folded.storedAt
	f.folded = storedMarker{marker: m, seq: msg.Cursor.Seq, storedAt: msg.Stored()}
	if !f.hasFoldedNewestMarker() {
		// We are still catching up, and this marker says nothing about who leads today.
		return parseErr
	}

	if f.folded.seq > f.newestMarkerSeq {
		f.noteNewestMarker(f.folded.seq)
	}
	if m.Released {
		notify(f.Vacant)
	}
	return errors.Join(parseErr, f.role.checkPredecessor(m.Metadata))
}

// isInSnapshot reports whether the restored snapshot already includes msg. Folding it again
// would take the state back in time.
func (f *Follower) isInSnapshot(msg *Message) bool { return msg.Cursor.Stamp <= f.skipThroughNanos }

// noteRoleMessage is called for each of the role's messages, and settles at the first one
// whether earlier records have expired. A trimmed stream does not prove that, since retention
// may have removed only other roles' messages. If we start at the marker that the role
// began with, nothing is lost.
func (f *Follower) noteRoleMessage(isFirstMarker bool) {
	if f.startMayBeLost && !isFirstMarker {
		f.discontinuity = Expired
	}
	f.startMayBeLost = false
}

// newerVersionError explains an error that wraps errors.ErrUnsupported.
func newerVersionError(err error) error {
	return usage.Errorf("--nats-url: a newer Taskwire wrote to stream %s (%w): run that version or a later one",
		events.Stream, err)
}
