package journal

import (
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// These are the headers on a role's messages. Their names are a stored format.
const (
	// roleHeader names the role whose state the message is part of.
	roleHeader = "Taskwire-Role"
	// stateHeader, on an event, holds its record's private state as sealed JSON. See seal.go.
	stateHeader = "Taskwire-Sealed-State"
	// positionsHeader, on the last message of an append, holds the positions that changed, likewise.
	positionsHeader = "Taskwire-Sealed-Positions"
	// plainStateHeader and plainPositionsHeader are where earlier releases put those two, unsealed.
	plainStateHeader     = "Taskwire-Memo"
	plainPositionsHeader = "Taskwire-Positions"
	// appendIDHeader, on the last message of an append, lets the writer find the append on
	// the stream if the acknowledgement is lost.
	appendIDHeader = "Taskwire-Append"

	// partHeader numbers the parts of a large step, like "3/2500". See large_step.go.
	partHeader = "Taskwire-Part"
	partFormat = "%d/%d"
	// remainingHeader, on an event of a large step, says how many of the step's events follow it.
	remainingHeader = "Taskwire-Remaining"
)

const (
	// These two limit the JSON in a header. Sealing adds a third, and NATS allows 64 KB for all
	// of a message's headers together.
	maxStateHeader     = 16 << 10
	maxPositionsHeader = 28 << 10
	// typicalEventBytes is enough to encode most events without growing the buffer.
	typicalEventBytes = 1792
)

// eventContentType is shared by all messages, to save an allocation for each.
var eventContentType = []string{"application/cloudevents+json"}

// encode turns a record into messages, in one of three ways:
//
//   - A record with no event is one message on StateSubject, whose body is the private state.
//   - A record with an event is that event, with the private state in a sealed header.
//   - If the state is too large for a header, a second message on largeSubject carries it.
//
// [Follower.foldBody] does the reverse.
func (r Role) encode(rec record.Record, key sealKey) ([]*nats.Msg, error) {
	privateState, err := encodePrivateState(rec)
	if err != nil {
		return nil, err
	}
	if rec.Event == nil {
		return []*nats.Msg{r.newMessage(r.StateSubject(), privateState)}, nil
	}

	event, err := r.encodeEvent(rec.Event)
	if err != nil {
		return nil, err
	}
	if len(privateState) > maxStateHeader {
		largeBody, err := appendRecordJSON(nil, rec)
		if err != nil {
			return nil, err
		}
		return []*nats.Msg{event, r.newMessage(r.largeSubject(), largeBody)}, nil
	}
	if len(privateState) > 0 {
		key.seal(event.Header, stateHeader, privateState)
	}
	return []*nats.Msg{event}, nil
}

// encodeEvent returns an event's public message, with no private state.
func (r Role) encodeEvent(event *events.Event) (*nats.Msg, error) {
	body, err := eventjson.Append(make([]byte, 0, typicalEventBytes), event)
	if err != nil {
		return nil, err
	}
	msg := r.newMessage(event.NATSSubject(), body)
	msg.Header["Content-Type"] = eventContentType
	return msg, nil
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
