package httpapi

import (
	"encoding/json"
	"maps"
	"slices"
)

// object is a JSON object whose lists of documents are sent as Postgres wrote
// them. Checking and compacting those would take longer than the query.
type object map[string]any

func encode(body any) ([]byte, error) {
	fields, ok := body.(object)
	if !ok {
		return json.Marshal(body)
	}
	out := []byte{'{'}
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			out = append(out, ',')
		}
		key, _ := json.Marshal(name) // A string always has a JSON form.
		out = append(append(out, key...), ':')
		if documents, ok := fields[name].([]json.RawMessage); ok {
			out = appendArray(out, documents)
			continue
		}
		value, err := json.Marshal(fields[name])
		if err != nil {
			return nil, err
		}
		out = append(out, value...)
	}
	return append(out, '}'), nil
}

func appendArray(out []byte, documents []json.RawMessage) []byte {
	size := 2
	for _, doc := range documents {
		size += len(doc) + 1
	}
	out = append(slices.Grow(out, size), '[')
	for i, doc := range documents {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, doc...)
	}
	return append(out, ']')
}
