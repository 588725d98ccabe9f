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

func badCursor() *api.Error {
	return parameters{examples: paged}.refuse("cursor", `must be the "next" of an earlier answer`)
}

func formatCursor(place *store.Place) string {
	if place == nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(place.At.UTC().Format(time.RFC3339Nano) + " " + place.ID))
}

func parseCursor(cursor string) (*store.Place, error) {
	if cursor == "" {
		return nil, nil
	}
	plain, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	stamp, id, _ := strings.Cut(string(plain), " ")
	at, timeErr := time.Parse(time.RFC3339Nano, stamp)
	if decodeErr != nil || timeErr != nil || id == "" || storable.Key(id) != id {
		return nil, badCursor()
	}
	return &store.Place{At: storable.Time(at), ID: id}, nil
}

// cutRanking drops the item that shows that there is another page. A ranking's
// cursor holds the time of its first page, so that "7d" means the same on all.
func cutRanking[T any](page *api.List[T], q store.Query) {
	if len(page.Items) > q.Limit {
		page.Items, page.Next = page.Items[:q.Limit], formatCursor(&store.Place{At: q.Now, ID: strconv.Itoa(q.Offset + q.Limit)})
	}
}

// resumeRanking reads a cursor of [cutRanking]'s into the query.
func resumeRanking(q *store.Query) error {
	place, err := parseCursor(q.Filters["cursor"])
	if place == nil {
		return err
	}
	offset, err := strconv.ParseUint(place.ID, 10, 31)
	if err != nil || !plausible(place.At) {
		return badCursor()
	}
	q.Now, q.Offset = place.At, int(offset)
	return nil
}
