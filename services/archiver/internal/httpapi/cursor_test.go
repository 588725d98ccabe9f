package httpapi

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// FuzzCursor gives any text to the parsers of the three cursors that clients send. Each text is also tried in base64,
// so that the fuzzer reaches what is inside a cursor.
func FuzzCursor(f *testing.F) {
	f.Add(formatCursor(&store.SortKey{Time: time.Unix(1800000000, 0), ID: "0b9f6c1e"}))
	f.Add(store.LogCursor{Segment: 2, Seq: 77, StoredMicros: 1800000000000000}.String())
	f.Add("2026-01-02T03:04:05.123456789+08:00 50")
	f.Add("0000-01-01T00:00:00+23:59 a")
	f.Add("9999-12-31T23:59:59-23:59 99999999999")
	f.Add("2026-01-02T03:04:05Z a\x00\xff")

	f.Fuzz(func(t *testing.T, text string) {
		for _, cursor := range []string{text, base64.RawURLEncoding.EncodeToString([]byte(text))} {
			checkListCursor(t, cursor)
			checkRankingCursor(t, cursor)
			checkLogCursor(t, cursor)
		}
	})
}

// checkListCursor requires that an accepted cursor can be given to Postgres, and could have been written by us.
func checkListCursor(t *testing.T, cursor string) {
	key, err := parseCursor(cursor)
	if err != nil || key == nil {
		return
	}
	if !utf8.ValidString(key.ID) || strings.Contains(key.ID, "\x00") {
		t.Errorf("%q gives the id %q, which Postgres would refuse", cursor, key.ID)
	}
	again, err := parseCursor(formatCursor(key))
	if err != nil || again.ID != key.ID || !again.Time.Equal(key.Time) {
		t.Errorf("%q gives %+v, whose own cursor gives %+v and %v", cursor, key, again, err)
	}
}

func checkRankingCursor(t *testing.T, cursor string) {
	query := store.Query{Filters: map[string]string{"cursor": cursor}}
	if err := applyRankingCursor(&query); err == nil && query.Offset < 0 {
		t.Errorf("%q gives the offset %d", cursor, query.Offset)
	}
}

func checkLogCursor(t *testing.T, cursor string) {
	place, isValid := store.ParseLogCursor(cursor)
	if isValid && (place.String() != cursor || int64(place.Seq) < 0) {
		t.Errorf("%q is taken for %+v", cursor, place)
	}
}
