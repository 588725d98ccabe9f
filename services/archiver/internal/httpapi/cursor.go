package httpapi

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// A cursor is the "next" of an answer, which the client sends back to get the next
// page. It is a time and an id with a space between, in base64.
//
// In a list they are the sort key of the page's last record. In a ranking they are
// the time of the first page, so that "since=7d" means the same on every page, and
// the offset of the next.

// formatCursor returns "" for a nil key, which means that there is no next page.
func formatCursor(key *store.SortKey) string {
	if key == nil {
		return ""
	}
	text := key.Time.UTC().Format(time.RFC3339Nano) + " " + key.ID
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

// parseCursor returns nil for an empty cursor, which means the first page.
func parseCursor(cursor string) (*store.SortKey, error) {
	if cursor == "" {
		return nil, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, badCursor()
	}
	timeText, id, _ := strings.Cut(string(text), " ")
	at, err := time.Parse(time.RFC3339Nano, timeText)
	if err != nil {
		return nil, badCursor()
	}
	couldBeStored := id != "" && storable.Key(id) == id
	if !couldBeStored {
		return nil, badCursor()
	}
	return &store.SortKey{Time: storable.Time(at), ID: id}, nil
}

// paginateRanking replaces the extra item, by which the store shows that there is
// another page, with the cursor of that page.
func paginateRanking[T any](page *api.List[T], query store.Query) {
	if len(page.Items) <= query.Limit {
		return
	}
	page.Items = page.Items[:query.Limit]
	nextOffset := query.Offset + query.Limit
	page.Next = formatCursor(&store.SortKey{Time: query.Now, ID: strconv.Itoa(nextOffset)})
}

// applyRankingCursor sets the query's time and offset from its cursor, if it has one.
func applyRankingCursor(query *store.Query) error {
	key, err := parseCursor(query.Filters["cursor"])
	if err != nil || key == nil {
		return err
	}
	const offsetBits = 31 // It must fit an int on any platform.
	offset, err := strconv.ParseUint(key.ID, 10, offsetBits)
	if err != nil || !isSupportedTime(key.Time) {
		return badCursor()
	}
	query.Now = key.Time
	query.Offset = int(offset)
	return nil
}

func badCursor() *api.Error {
	params := routeParams{examples: pageExamples}
	return params.badParameter("cursor", `must be the "next" of an earlier answer`)
}
