// Package httpapi answers questions about the archive over HTTP. It only reads.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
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

// Mux takes routes, as an [http.ServeMux] does.
type Mux interface {
	Handle(pattern string, handler http.Handler)
}

// Register adds the routes under /api/v1/.
func Register(mux Mux, db *store.Store, log zerolog.Logger) {
	s := server{db: db, log: log}
	mux.Handle("GET "+api.TasksPath, s.route(list(taskParams, db.Tasks)))
	mux.Handle("GET "+api.PodsPath, s.route(list(podParams, db.Pods)))
	mux.Handle("GET "+api.NodesPath, s.route(list(nodeParams, db.Nodes)))
	mux.Handle("GET "+api.AlertsPath, s.route(list(alertParams, db.Alerts)))
	mux.Handle("GET "+api.EventsPath, s.route(s.listEvents))
	mux.Handle("GET "+api.SearchPath, s.route(list(searchParams, db.SearchEvents)))
	mux.Handle("GET "+api.NodeFailuresPath, s.route(s.nodeFailures))
	mux.Handle("GET "+api.OverviewPath, s.route(s.overview))
	mux.Handle("GET "+api.ChangesPath, s.route(s.changes))
	mux.Handle("GET "+api.UsagePath, s.route(s.usage))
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
		return object{"items": page.Items, "next": formatCursor(page.Last), "position": page.Position}, err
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
	page, err := s.db.Events(r.Context(), query, after)
	return object{"items": page.Items, "next": page.Next, "position": page.Position}, err
}

func (s server) overview(r *http.Request) (any, error) {
	query, err := overviewParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	return s.db.Overview(r.Context(), query)
}

func (s server) changes(r *http.Request) (any, error) {
	if _, err := (parameters{}).parse(r.URL.RawQuery); err != nil {
		return nil, err
	}
	return s.db.Changes(r.Context())
}

func (s server) nodeFailures(r *http.Request) (any, error) {
	query, err := failureParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	page, err := s.db.NodeFailures(r.Context(), query)
	cutRanking(&page, query)
	return page, err
}

func (s server) usage(r *http.Request) (any, error) {
	query, err := usageParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	page, err := s.db.Usage(r.Context(), query, strings.Split(cmp.Or(query.Filters["by"], "namespace"), ","))
	cutRanking(&page.List, query)
	return page, err
}

// route gives a handler its time-outs, and sends its answer or its error as JSON.
func (s server) route(handle func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		status := http.StatusOK
		body, err := handle(r.WithContext(ctx))
		answer, _ := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(answer)
		answer.Reset()
		if err == nil {
			err = encode(answer, body)
		}
		if err != nil {
			refusal := s.explain(err)
			status = refusal.Status
			answer.Reset()
			_ = encodeValue(answer, refusal) // It has only strings and a number.
		}
		// Neither error below can be acted on: the writer has no deadlines, or the client has gone.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout))
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		answer.WriteByte('\n')
		w.Header().Set("Content-Length", strconv.Itoa(answer.Len()))
		w.WriteHeader(status)
		_, _ = w.Write(answer.Bytes())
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
