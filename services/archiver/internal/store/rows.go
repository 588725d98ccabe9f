package store

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// row is the values for one record, in the order of its statement's arrays. A
// column has the same Go type in every row; a nil pointer is NULL.
type row []any

// history is a batch's entries about one object, in stream order.
type history []*Entry

func (h history) latest() *Entry { return h[len(h)-1] }

// fold makes one row for each key, since an upsert may not touch a row twice.
// Entries whose key is the zero value are left out.
func fold[K comparable](entries []*Entry, key func(*Entry) K, build func(history) row) []row {
	var none K
	var order []K
	histories := map[K]history{}
	for _, e := range entries {
		if k := key(e); k != none {
			if histories[k] == nil {
				order = append(order, k)
			}
			histories[k] = append(histories[k], e)
		}
	}
	rows := make([]row, len(order))
	for i, k := range order {
		rows[i] = build(histories[k])
	}
	return rows
}

func optionalKey(s string) *string {
	if s == "" {
		return nil
	}
	return new(storable.Key(s))
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(storable.Time(t))
}

func optionalJSON(doc json.RawMessage) *string {
	if len(doc) == 0 || string(doc) == "null" {
		return nil
	}
	return new(string(doc))
}
