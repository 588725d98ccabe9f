package journal

// This file stores a record that is too large for one message. Subscribers get a trimmed copy of its event.
// The whole record follows in chunks on the role's largeSubject, so a fold still gives the live state.

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/journal/trim"
)

const (
	// maxBodyBytes bounds the body of a record's message. NATS allows 64 KiB for the headers, so the whole
	// message has at most 192 KiB.
	maxBodyBytes = 128 << 10

	// chunkHeader says which chunk of a record a message holds, as in "2/5". Its name and form are a stored format.
	chunkHeader = "Taskwire-Chunk"
	chunkFormat = "%d/%d"
)

// encodeWithinLimit is [Role.encode], except that no message has a body of more than maxBodyBytes.
func (r Role) encodeWithinLimit(rec record.Record, key sealKey) ([]*nats.Msg, error) {
	messages, err := r.encode(rec, key)
	if err != nil || !slices.ContainsFunc(messages, isOversized) {
		return messages, err
	}

	messages, err = r.encodeEventAlone(rec)
	if err != nil || rec.Private == nil {
		return messages, err
	}
	whole, err := appendRecordJSON(nil, rec)
	if err != nil {
		return nil, err
	}
	return append(messages, r.splitIntoChunks(whole)...), nil
}

func isOversized(msg *nats.Msg) bool { return len(msg.Data) > maxBodyBytes }

// encodeEventAlone encodes a record's event, if it has one, with no private state. It trims the event if it must.
func (r Role) encodeEventAlone(rec record.Record) ([]*nats.Msg, error) {
	if rec.Event == nil {
		return nil, nil
	}
	whole, err := r.encodeEvent(rec.Event)
	if err != nil || !isOversized(whole) {
		return []*nats.Msg{whole}, err
	}

	trimmed, err := trim.ToFit(rec.Event, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	msg, err := r.encodeEvent(trimmed)
	return []*nats.Msg{msg}, err
}

func (r Role) splitIntoChunks(whole []byte) []*nats.Msg {
	bodies := slices.Collect(slices.Chunk(whole, maxBodyBytes))
	var chunks []*nats.Msg
	for i, body := range bodies {
		chunk := r.newMessage(r.largeSubject(), body)
		chunk.Header.Set(chunkHeader, fmt.Sprintf(chunkFormat, i+1, len(bodies)))
		chunks = append(chunks, chunk)
	}
	return chunks
}

// partialRecord is the chunks of a record that a follower has read so far.
type partialRecord struct {
	chunks int
	body   []byte
}

// foldChunk takes in one chunk of a record, and folds the record after its last. The chunks are in one append, so no
// other record of the role comes between them.
func (f *Follower) foldChunk(msg *Message) error {
	var number, count int
	if _, err := fmt.Sscanf(msg.Header.Get(chunkHeader), chunkFormat, &number, &count); err != nil {
		return fmt.Errorf("header %s: %w", chunkHeader, err)
	}
	if number == 1 {
		f.partial = partialRecord{}
	}
	if number != f.partial.chunks+1 {
		// Retention has removed the first chunks. That is noticed like the loss of any other record.
		return nil
	}

	f.partial.chunks++
	f.partial.body = append(f.partial.body, msg.Data...)
	if number < count {
		return nil
	}
	whole := f.partial.body
	f.partial = partialRecord{}
	return f.foldLargeRecord(whole)
}
