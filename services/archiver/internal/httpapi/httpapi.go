// Package httpapi answers questions about the archive over HTTP. It only reads.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	mux.Handle("GET "+api.TasksPath, s.route(s.listTasks))
	mux.Handle("GET "+api.TasksPath+"/{id}", s.route(s.getTask))
	mux.Handle("GET /api/v1/", s.route(func(*http.Request) (any, error) {
		return nil, &api.Error{Status: http.StatusNotFound, Message: "there is no such route", Example: api.TasksPath}
	}))
}

func (s server) listTasks(r *http.Request) (any, error) {
	query, after, err := parseTaskQuery(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	page, err := s.db.Tasks(r.Context(), query, after)
	return api.List[json.RawMessage]{Items: page.Items, Next: formatCursor(page.Last), Position: page.Position}, err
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
