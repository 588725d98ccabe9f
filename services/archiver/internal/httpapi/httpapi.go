// Package httpapi answers questions about the archive over HTTP. It only reads.
package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	queryTimeout = 10 * time.Second
	sendTimeout  = 30 * time.Second
)

type server struct {
	db  *store.Store
	log zerolog.Logger
}

// Register adds the routes under /api/v1/.
func Register(mux *http.ServeMux, db *store.Store, log zerolog.Logger) {
	s := server{db: db, log: log}
	mux.Handle("GET "+api.TasksPath, s.route(list(taskParams, db.Tasks)))
	mux.Handle("GET "+api.PodsPath, s.route(list(podParams, db.Pods)))
	mux.Handle("GET "+api.NodesPath, s.route(list(nodeParams, db.Nodes)))
	mux.Handle("GET "+api.AlertsPath, s.route(list(alertParams, db.Alerts)))
	mux.Handle("GET "+api.EventsPath, s.route(s.listEvents))
	mux.Handle("GET "+api.TasksPath+"/{id}", s.route(s.getTask))
	mux.Handle("GET /api/v1/", s.route(func(*http.Request) (any, error) {
		return nil, &api.Error{Status: http.StatusNotFound, Message: "there is no such route", Example: api.TasksPath}
	}))
}

// list answers with a page of records.
func list(known parameters, read func(context.Context, store.Query) (store.Page, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		query, err := known.parse(r.URL.RawQuery)
		if err != nil {
			return nil, err
		}
		if query.After, err = parseCursor(query.Filters["cursor"]); err != nil {
			return nil, err
		}
		page, err := read(r.Context(), query)
		return api.List[json.RawMessage]{Items: page.Items, Next: formatCursor(page.Last), Position: page.Position}, err
	}
}

// listEvents has a sequence for its cursor, so that a subscriber can come with one of its own.
func (s server) listEvents(r *http.Request) (any, error) {
	query, err := eventParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	after, err := strconv.ParseUint(cmp.Or(query.Filters["cursor"], query.Filters["after"], "0"), 10, 63)
	if err != nil && query.Filters["cursor"] != "" {
		return nil, badCursor()
	}
	if err != nil {
		return nil, eventParams.refuse("after", "must be a sequence on the stream")
	}
	return s.db.Events(r.Context(), query, after)
}

func (s server) getTask(r *http.Request) (any, error) {
	id := storable.Key(r.PathValue("id"))
	task, err := s.db.Task(r.Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &api.Error{Status: http.StatusNotFound, Message: fmt.Sprintf("no task has the id %q: find ids at %s?name=NAME", id, api.TasksPath)}
	}
	return task, err
}

// route gives a handler its time-outs, and sends its answer or its error as JSON.
func (s server) route(handle func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		status := http.StatusOK
		body, err := handle(r.WithContext(ctx))
		if err != nil {
			refusal := s.explain(err)
			status, body = refusal.Status, refusal
		}
		// Neither error below can be acted on: the writer has no deadlines, or the client has gone.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout))
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

// explain keeps the database's own words, which name its host and user, from the client.
func (s server) explain(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	if store.Away(err) {
		s.log.Debug().Err(err).Msg("a query failed") // The writer reports the outage, once.
		return &api.Error{Status: http.StatusServiceUnavailable, Message: "the archiver's database is not answering: try again shortly, or see the archiver's log"}
	}
	s.log.Error().Err(err).Msg("a query failed")
	return &api.Error{Status: http.StatusInternalServerError, Message: "the query failed: see the archiver's log"}
}
