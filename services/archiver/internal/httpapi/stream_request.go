package httpapi

import (
	"net/http"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const lastEventIDHeader = "Last-Event-ID"

// streamRequest is what a follower asks for.
type streamRequest struct {
	query store.Query
	start store.LogCursor
}

func (s streamServer) parseStreamRequest(r *http.Request) (streamRequest, error) {
	query, err := streamParams.parse(r.URL.RawQuery)
	if err != nil {
		return streamRequest{}, err
	}
	if err := checkKnownWords(query); err != nil {
		return streamRequest{}, err
	}
	start, err := s.findStart(r, query)
	return streamRequest{query: query, start: start}, err
}

// checkKnownWords refuses an event type or a cause that this version does not know. A list can come back empty with
// a hint, but a stream would only be silent for ever.
func checkKnownWords(query store.Query) error {
	if hint := vocabulary.TypeHint(events.Type(query.Filters["type"])); hint != "" {
		return streamParams.badParameter("type", "is not known. "+hint)
	}
	if hint := vocabulary.CauseHint(query.Filters["cause"]); hint != "" {
		return streamParams.badParameter("cause", "is not known. "+hint)
	}
	return nil
}

// findStart returns the cursor after which a stream begins. The header wins, because a browser that connects again
// sends it along with the URL that it first used.
func (s streamServer) findStart(r *http.Request, query store.Query) (store.LogCursor, error) {
	const mustBe = "must be the id of an earlier event, or a list's position.cursor, unchanged"

	if text := r.Header.Get(lastEventIDHeader); text != "" {
		cursor, isValid := store.ParseLogCursor(text)
		if !isValid {
			return store.LogCursor{}, &api.Error{
				Status:    http.StatusBadRequest,
				Message:   "header " + lastEventIDHeader + " " + mustBe,
				Parameter: lastEventIDHeader,
				Example:   lastEventIDHeader + ": " + exampleEventID,
			}
		}
		return cursor, nil
	}

	if text := query.Filters["cursor"]; text != "" {
		cursor, isValid := store.ParseLogCursor(text)
		if !isValid {
			return store.LogCursor{}, streamParams.badParameter("cursor", mustBe)
		}
		return cursor, nil
	}

	if query.Filters["after"] == "" {
		return s.db.Backlog().Present(r.Context())
	}
	sequence, err := startSequence(query)
	if err != nil {
		return store.LogCursor{}, err
	}
	return s.db.Backlog().CursorAt(r.Context(), sequence)
}
