package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Cursor names the last message read. The zero Cursor is before the first.
//
// A sequence alone would not do: a stream that is created again, or restored
// from a backup, gives the same numbers to other messages.
type Cursor struct {
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
	// Stamp is when the message was stored, in Unix nanoseconds.
	Stamp int64 `json:"stamp"`
}

// String is the form that ParseCursor reads.
func (c Cursor) String() string {
	return fmt.Sprintf("%s %d %d", c.Stream, c.Seq, c.Stamp)
}

// ParseCursor reads a stored cursor. Anything else gives the zero Cursor.
func ParseCursor(s string) Cursor {
	var c Cursor
	if _, err := fmt.Sscan(s, &c.Stream, &c.Seq, &c.Stamp); err != nil {
		return Cursor{}
	}
	return c
}

// Discontinuity says why a message does not directly follow the one read before it.
type Discontinuity string

// The ways in which a reader can lose its place.
const (
	Expired  Discontinuity = "retention removed messages before they were read"
	Replaced Discontinuity = "the stream was deleted and created again"
	Restored Discontinuity = "the stream was restored to an older state"
)

// Error lets a Break be the reason in an error.
func (b Discontinuity) Error() string { return string(b) }

// DiscontinuityIn returns the Break that an error wraps, or an empty one.
func DiscontinuityIn(err error) (b Discontinuity) {
	_ = errors.As(err, &b)
	return b
}

// check reports whether the stream still goes on from the cursor, and if not, why.
func (c Cursor) check(ctx context.Context, stream jetstream.Stream) (Discontinuity, error) {
	info := stream.CachedInfo()
	switch {
	case c == Cursor{}:
		return "", nil
	case c.Stream != identity(info):
		return Replaced, nil
	case c.Seq > info.State.LastSeq:
		return Restored, nil
	case c.Seq+1 < info.State.FirstSeq:
		return Expired, nil
	}
	if c.Stamp == 0 {
		return "", nil
	}
	msg, err := stream.GetMsg(ctx, c.Seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil
	}
	if err == nil && msg.Time.UnixNano() != c.Stamp {
		return Restored, nil
	}
	return "", err
}

// Last is the cursor of the last message that matches a subject filter, or the
// zero Cursor if there is none.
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
	return Cursor{identity(stream.CachedInfo()), msg.Sequence, msg.Time.UnixNano()}, nil
}
