package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// The headers on a role's messages. With the marker, they are a stored format.
const (
	// roleHeader says whose state the message is part of.
	roleHeader = "Taskwire-Role"
	// memoHeader holds an event's private memo. A private record's is its body.
	memoHeader = "Taskwire-Memo"
	// positionsHeader, on an append's last message, holds the positions that moved.
	positionsHeader = "Taskwire-Positions"
	// appendHeader, on an append's last message, lets the writer recognize it.
	appendHeader = "Taskwire-Append"
)

// Positions say how far each of a role's inputs has been read. An empty value
// removes its key.
type Positions map[string]string

func (p Positions) merge(moved Positions) {
	for key, value := range moved {
		if p[key] = value; value == "" {
			delete(p, key)
		}
	}
}

// marker is the body of a message on a role's marker subject.
type marker struct {
	// Writer is different for every term of every process.
	Writer string `json:"writer"`
	// First marks the marker that a role starts with.
	First     bool              `json:"first,omitempty"`
	Released  bool              `json:"released,omitempty"`
	Facts     map[string]string `json:"facts,omitempty"`
	Positions Positions         `json:"positions,omitempty"`
}

func (r Role) privateSubjects() string { return privatePrefix + r.Name + ".>" }

// MarkerFilter is a subject filter that matches the role's markers.
func (r Role) MarkerFilter() string { return privatePrefix + r.Name + ".marker.>" }

// StateSubject is the subject of the role's records that have no event.
func (r Role) StateSubject() string { return privatePrefix + r.Name + ".state" }

// markerSubject includes the stream's identity: in a re-created stream a deposed
// writer's expected sequence could otherwise match its successor's marker.
func (r Role) markerSubject(streamID string) string {
	return privatePrefix + r.Name + ".marker." + streamID
}

// largeSubject carries a record whose memo is too large for a header, with a
// copy of its event. The event itself goes just before it, with no memo.
func (r Role) largeSubject() string { return privatePrefix + r.Name + ".large" }

// maxMemoHeader leaves room for the positions in NATS's 64 KB of headers.
const maxMemoHeader = 16 << 10

const usualEventBytes = 1792

var contentType = []string{"application/cloudevents+json"}

// whole is a record as one JSON document.
type whole struct {
	Event *events.Event   `json:"event,omitempty"`
	Memo  json.RawMessage `json:"memo,omitempty"`
}

func appendWhole(to []byte, rec record.Record) (_ []byte, err error) {
	to = append(to, '{')
	if rec.Event != nil {
		to, err = eventjson.Append(append(to, `"event":`...), rec.Event)
	}
	if rec.Private != nil && err == nil {
		if rec.Event != nil {
			to = append(to, ',')
		}
		to, err = eventjson.AppendValue(append(to, `"memo":`...), rec.Private)
	}
	return append(to, '}'), err
}

func (r Role) encode(rec record.Record) ([]*nats.Msg, error) {
	message := func(subject string, body []byte) *nats.Msg {
		return &nats.Msg{Subject: subject, Header: nats.Header{roleHeader: {r.Name}}, Data: body}
	}
	var memo []byte
	var err error
	if rec.Private != nil {
		memo, err = toJSON(rec.Private)
	}
	if rec.Event == nil || err != nil {
		return []*nats.Msg{message(r.StateSubject(), memo)}, err
	}
	body, err := eventjson.Append(make([]byte, 0, usualEventBytes), rec.Event)
	event := message(rec.Event.NATSSubject(), body)
	event.Header["Content-Type"] = contentType
	if header := ascii(memo); len(header) > maxMemoHeader && err == nil {
		body, err = appendWhole(nil, rec)
		return []*nats.Msg{event, message(r.largeSubject(), body)}, err
	} else if header != "" {
		event.Header.Set(memoHeader, header)
	}
	return []*nats.Msg{event}, err
}

func toJSON(value any) ([]byte, error) { return eventjson.AppendValue(nil, value) }

// ascii escapes JSON for a header: some NATS clients refuse other bytes there.
func ascii(doc []byte) string {
	if !slices.ContainsFunc(doc, func(b byte) bool { return b >= utf8.RuneSelf-1 }) {
		return string(doc)
	}
	var out strings.Builder
	for _, r := range string(doc) {
		if r < utf8.RuneSelf-1 {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
