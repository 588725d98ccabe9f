package httpapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync"
)

// object is a JSON object whose lists of documents are sent as Postgres wrote
// them. Checking and compacting those would take longer than the query.
type object map[string]any

// buffers spare the collector the megabytes of a large task's answer.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func encode(out *bytes.Buffer, body any) error {
	fields, ok := body.(object)
	if !ok {
		return encodeValue(out, body)
	}
	out.WriteByte('{')
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			out.WriteByte(',')
		}
		_ = encodeValue(out, name) // A string always has a JSON form.
		out.WriteByte(':')
		if documents, ok := fields[name].([]json.RawMessage); ok {
			encodeArray(out, documents)
		} else if err := encodeValue(out, fields[name]); err != nil {
			return err
		}
	}
	return out.WriteByte('}')
}

func encodeValue(out *bytes.Buffer, value any) error {
	err := json.NewEncoder(out).Encode(value)
	if err == nil {
		out.Truncate(out.Len() - 1) // The encoder ends with a newline.
	}
	return err
}

func encodeArray(out *bytes.Buffer, documents []json.RawMessage) {
	out.WriteByte('[')
	for i, doc := range documents {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(doc)
	}
	out.WriteByte(']')
}

func decodeArray(documents []json.RawMessage, into any) error {
	var array bytes.Buffer
	encodeArray(&array, documents)
	return json.Unmarshal(array.Bytes(), into)
}
