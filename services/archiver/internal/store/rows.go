package store

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// row is the values of one record, in the order of its statement's parameters. A
// column must have the same Go type in every row. A nil pointer is NULL.
type row []any

// history is the entries of a batch that are about one object, in stream order.
type history []*Entry

func (h history) first() *Entry  { return h[0] }
func (h history) latest() *Entry { return h[len(h)-1] }

// rowsByKey groups the entries by key and makes one row of each group, because an
// upsert may not touch the same row twice. It skips entries whose key is the zero
// value. The rows are in the order in which their keys first appear.
func rowsByKey[K comparable](entries []*Entry, keyOf func(*Entry) K, makeRow func(history) row) []row {
	var zero K
	var keys []K
	histories := map[K]history{}
	for _, entry := range entries {
		key := keyOf(entry)
		if key == zero {
			continue
		}
		if histories[key] == nil {
			keys = append(keys, key)
		}
		histories[key] = append(histories[key], entry)
	}

	rows := make([]row, len(keys))
	for i, key := range keys {
		rows[i] = makeRow(histories[key])
	}
	return rows
}

// nullableKey is [storable.Key], or NULL for the empty string.
func nullableKey(s string) *string {
	if s == "" {
		return nil
	}
	return new(storable.Key(s))
}

// nullableTime is [storable.Time], or NULL for the zero time.
func nullableTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(storable.Time(t))
}

// nullableJSON is the document as text, or NULL if it is absent or JSON's null.
func nullableJSON(doc json.RawMessage) *string {
	if len(doc) == 0 || string(doc) == "null" {
		return nil
	}
	return new(string(doc))
}
