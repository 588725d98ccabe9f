package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// listHandler returns the handler of a list of records, newest first.
func listHandler(params routeParams, readPage func(context.Context, store.Query) (store.Page, error)) handler {
	return func(r *http.Request) (any, error) {
		query, err := params.parse(r.URL.RawQuery)
		if err != nil {
			return nil, err
		}
		query.After, err = parseCursor(query.Filters["cursor"])
		if err != nil {
			return nil, err
		}

		page, err := readPage(r.Context(), query)
		if err != nil {
			return nil, err
		}
		return listBody(query, page.Items, formatCursor(page.Last), page.Position), nil
	}
}

// listBody is an [api.List] whose items are JSON already.
func listBody(query store.Query, items []json.RawMessage, next string, position api.Position) rawObject {
	body := rawObject{"items": items, "next": next, "position": position}
	hint := cmp.Or(
		vocabulary.CauseHint(query.Filters["cause"]),
		vocabulary.TypeHint(events.Type(query.Filters["type"])),
	)
	if len(items) == 0 && hint != "" {
		body["hint"] = hint
	}
	return body
}

// listEvents lists events in the stream's order. Its cursor is simply a sequence,
// so that a subscriber can start from a sequence of its own.
func (s server) listEvents(r *http.Request) (any, error) {
	query, err := eventParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	after, err := startSequence(query)
	if err != nil {
		return nil, err
	}

	page, err := s.db.Events(r.Context(), query, after)
	if err != nil {
		return nil, err
	}
	return listBody(query, page.Items, page.Next, page.Position), nil
}

// startSequence returns the sequence after which to list events. The parameter
// "cursor" wins over "after".
func startSequence(query store.Query) (uint64, error) {
	const sequenceBits = 63 // It must fit Postgres's bigint.
	if cursor := query.Filters["cursor"]; cursor != "" {
		sequence, err := strconv.ParseUint(cursor, 10, sequenceBits)
		if err != nil {
			return 0, badCursor()
		}
		return sequence, nil
	}

	sequence, err := strconv.ParseUint(cmp.Or(query.Filters["after"], "0"), 10, sequenceBits)
	if err != nil {
		return 0, eventParams.badParameter("after", "must be a sequence on the stream")
	}
	return sequence, nil
}

func (s server) overview(r *http.Request) (any, error) {
	query, err := overviewParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	return s.db.Overview(r.Context(), query)
}

func (s server) changes(r *http.Request) (any, error) {
	query, err := noParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	return s.db.Changes(r.Context(), query.Now)
}

// rankingHandler returns the handler of a list of nodes, the worst first.
func rankingHandler[T any](params routeParams, rank func(context.Context, store.Query) (api.List[T], error)) handler {
	return func(r *http.Request) (any, error) {
		query, err := params.parse(r.URL.RawQuery)
		if err != nil {
			return nil, err
		}
		ranking, err := rank(r.Context(), query)
		if err != nil {
			return nil, err
		}
		paginateRanking(&ranking, query)
		return ranking, nil
	}
}

func noSuchRoute(*http.Request) (any, error) {
	return nil, &api.Error{Status: http.StatusNotFound, Message: "there is no such route", Example: api.TasksPath}
}
