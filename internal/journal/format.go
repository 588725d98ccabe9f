package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// These are the headers on a role's messages. Their names are a stored format.
const (
	// roleHeader names the role whose state the message is part of.
	roleHeader = "Taskwire-Role"
	// privateStateHeader, on an event, holds its record's private state as JSON.
	privateStateHeader = "Taskwire-Memo"
	// positionsHeader, on the last message of an append, holds the positions that changed.
	positionsHeader = "Taskwire-Positions"
	// appendIDHeader, on the last message of an append, lets the writer find the append on
	// the stream if the acknowledgement is lost.
	appendIDHeader = "Taskwire-Append"
)

const (
	// maxPrivateStateHeader leaves room for the positions, since NATS allows 64 KB for all
	// of a message's headers together.
	maxPrivateStateHeader = 16 << 10
	// typicalEventBytes is enough to encode most events without growing the buffer.
	typicalEventBytes = 1792
)

// eventContentType is shared by all messages, to save an allocation for each.
var eventContentType = []string{"application/cloudevents+json"}

// encode turns a record into messages, in one of three ways:
//
//   - A record with no event is one message on StateSubject, whose body is the private state.
//   - A record with an event is that event, with the private state in a header.
//   - If the state is too large for a header, a second message on largeSubject carries it.
//
// [Follower.foldRecord] does the reverse.
func (r Role) encode(rec record.Record) ([]*nats.Msg, error) {
	privateState, err := encodePrivateState(rec)
	if err != nil {
		return nil, err
	}
	if rec.Event == nil {
		return []*nats.Msg{r.newMessage(r.StateSubject(), privateState)}, nil
	}

	eventBody, err := eventjson.Append(make([]byte, 0, typicalEventBytes), rec.Event)
	if err != nil {
		return nil, err
	}
	event := r.newMessage(rec.Event.NATSSubject(), eventBody)
	event.Header["Content-Type"] = eventContentType

	header := escapeForHeader(privateState)
	if len(header) > maxPrivateStateHeader {
		largeBody, err := appendRecordJSON(nil, rec)
		if err != nil {
			return nil, err
		}
		return []*nats.Msg{event, r.newMessage(r.largeSubject(), largeBody)}, nil
	}
	if header != "" {
		event.Header.Set(privateStateHeader, header)
	}
	return []*nats.Msg{event}, nil
}

func (r Role) newMessage(subject string, body []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{roleHeader: {r.Name}}, Data: body}
}

// encodePrivateState returns nil for a record that has none.
func encodePrivateState(rec record.Record) ([]byte, error) {
	if rec.Private == nil {
		return nil, nil
	}
	return eventjson.AppendValue(nil, rec.Private)
}

// recordJSON is a record as one JSON document: a line of a snapshot, or the body of a
// message on largeSubject. The JSON names are a stored format.
type recordJSON struct {
	Event   *events.Event   `json:"event,omitempty"`
	Private json.RawMessage `json:"memo,omitempty"`
}

// appendRecordJSON appends rec in the form of [recordJSON]. It writes the two keys itself,
// so that the event goes through the fast encoder.
func appendRecordJSON(buf []byte, rec record.Record) ([]byte, error) {
	var err error
	buf = append(buf, '{')
	if rec.Event != nil {
		buf = append(buf, `"event":`...)
		if buf, err = eventjson.Append(buf, rec.Event); err != nil {
			return nil, err
		}
	}
	if rec.Event != nil && rec.Private != nil {
		buf = append(buf, ',')
	}
	if rec.Private != nil {
		buf = append(buf, `"memo":`...)
		if buf, err = eventjson.AppendValue(buf, rec.Private); err != nil {
			return nil, err
		}
	}
	return append(buf, '}'), nil
}

// escapeForHeader rewrites a JSON document in printable ASCII, so that "é" becomes
// "\u00e9". Some NATS clients refuse a message with other bytes in a header.
func escapeForHeader(doc []byte) string {
	const del = unicode.MaxASCII // The last ASCII character is not printable.

	needsEscape := slices.ContainsFunc(doc, func(b byte) bool { return b >= del })
	if !needsEscape {
		return string(doc)
	}

	var escaped strings.Builder
	for _, r := range string(doc) {
		if r < del {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
