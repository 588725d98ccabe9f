package store

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
)

// LogCursor is a place in the event log, from which a follower goes on.
type LogCursor struct {
	// Segment is the id of a segment. See segments.go.
	Segment int64
	// Seq is the last sequence in that segment that has been passed.
	Seq uint64
	// StoredMicros is when the message at Seq was stored, in Unix microseconds, or zero if that is not known.
	StoredMicros int64
}

// Reached reports whether c is at or after other, in the same segment.
func (c LogCursor) Reached(other LogCursor) bool {
	return c.Segment == other.Segment && c.Seq >= other.Seq
}

// String returns the form that clients get. It ends with a checksum, because a damaged cursor could otherwise name
// another place, and its follower would skip events in silence.
func (c LogCursor) String() string {
	fields, _ := binary.Append(nil, binary.BigEndian, c) // Integers of a fixed size always encode.
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(fields, crc32.ChecksumIEEE(fields)))
}

// ParseLogCursor reads what [LogCursor.String] wrote. It returns false for any other text.
func ParseLogCursor(text string) (LogCursor, bool) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return LogCursor{}, false
	}
	var c LogCursor
	if _, err := binary.Decode(decoded, binary.BigEndian, &c); err != nil {
		return LogCursor{}, false
	}
	fitsBigint := c.Seq <= math.MaxInt64
	return c, fitsBigint && c.String() == text
}
