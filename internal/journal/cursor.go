package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Cursor names the last message that was read. The zero Cursor is before the first message.
//
// A sequence alone would not do. A stream that is created again, or restored from a backup,
// gives the same sequences to other messages, and a reader would skip them without noticing.
// Stream detects the first case, and Stamp the second.
type Cursor struct {
	// Stream is the stream's id, which is made from its creation time.
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
	// Stamp is when the server stored the message, in Unix nanoseconds, or zero if unknown.
	Stamp int64 `json:"stamp"`
}

func cursorAt(streamID string, seq uint64, storedAt time.Time) Cursor {
	return Cursor{Stream: streamID, Seq: seq, Stamp: storedAt.UnixNano()}
}

// String returns the stored form of a cursor, which [ParseCursor] reads.
func (c Cursor) String() string {
	return fmt.Sprintf("%s %d %d", c.Stream, c.Seq, c.Stamp)
}

// ParseCursor reads what [Cursor.String] wrote. Any other text gives the zero Cursor.
func ParseCursor(text string) Cursor {
	var c Cursor
	if _, err := fmt.Sscan(text, &c.Stream, &c.Seq, &c.Stamp); err != nil {
		return Cursor{}
	}
	return c
}

// Last returns the cursor of the last message that matches a subject filter, or the zero
// Cursor if there is none.
func (s *Stream) Last(ctx context.Context, filter string) (Cursor, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return Cursor{}, err
	}
	msg, err := stream.GetLastMsgForSubject(ctx, filter)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Cursor{}, nil
	}
	if err != nil {
		return Cursor{}, err
	}
	return cursorAt(streamIDOf(stream), msg.Sequence, msg.Time), nil
}

// Discontinuity says why the stream does not go on from a cursor, so that messages may
// have been missed. It is empty if the stream does go on.
type Discontinuity string

// These are the ways in which a reader can lose its place. Do not reword them: their texts
// are published in the reasons of gap events, and alert rules match on those.
const (
	Expired  Discontinuity = "retention removed messages before they were read"
	Replaced Discontinuity = "the stream was deleted and created again"
	Restored Discontinuity = "the stream was restored to an older state"
)

// Error lets an error wrap a Discontinuity as its reason.
func (d Discontinuity) Error() string { return string(d) }

// DiscontinuityIn returns the Discontinuity that err wraps, or an empty one.
func DiscontinuityIn(err error) Discontinuity {
	discontinuity, _ := errors.AsType[Discontinuity](err)
	return discontinuity
}

// findDiscontinuity checks whether the stream still goes on from the cursor.
func (c Cursor) findDiscontinuity(ctx context.Context, stream jetstream.Stream) (Discontinuity, error) {
	state := stream.CachedInfo().State
	switch {
	case c == Cursor{}:
		return "", nil
	case c.Stream != streamIDOf(stream):
		return Replaced, nil
	case c.Seq > state.LastSeq:
		return Restored, nil
	case c.Seq+1 < state.FirstSeq:
		return Expired, nil
	case c.Stamp == 0:
		return "", nil
	}

	// A restored stream may have grown past the cursor again. The message at the cursor's
	// sequence is then another one, which was stored at another time.
	msg, err := stream.GetMsg(ctx, c.Seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil // It has expired, but we had read it.
	}
	if err != nil {
		return "", err
	}
	if msg.Time.UnixNano() != c.Stamp {
		return Restored, nil
	}
	return "", nil
}
