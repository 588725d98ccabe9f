package delivery

import (
	"context"

	"github.com/taskwire/taskwire/internal/journal"
)

// Stream is the part of [journal.Stream] that this package uses. Tests replace it with a stream in memory.
type Stream interface {
	// Read starts to read the messages after a cursor that match any of the subject filters.
	Read(after journal.Cursor, filters ...string) Reader
	// Last returns the cursor of the last message that matches a subject filter, or the zero Cursor.
	Last(ctx context.Context, filter string) (journal.Cursor, error)
}

// Reader is the part of [journal.Reader] that this package uses.
type Reader interface {
	// Next waits for a message, and returns it with those already behind it, up to limit in all.
	Next(ctx context.Context, limit int) ([]journal.Message, error)
	Close()
}

// JournalStream adapts a [journal.Stream], whose Read returns a concrete type, to [Stream].
type JournalStream struct {
	*journal.Stream
}

// Read implements [Stream].
func (s JournalStream) Read(after journal.Cursor, filters ...string) Reader {
	return s.Stream.Read(after, filters...)
}
