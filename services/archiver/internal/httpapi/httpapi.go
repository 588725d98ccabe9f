// Package httpapi answers questions about the archive over HTTP. It only reads.
//
// [Register] lists the routes. Each handler (handlers.go, task.go and the like)
// parses its parameters (params.go, parse.go), asks the store, and returns a value or an
// error. respond.go sends that as JSON, within the limits of send.go. Callers are authenticated
// before this, in package access.
package httpapi

import (
	"context"
	"net/http"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/prices"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

type server struct {
	db     *store.Store
	prices *prices.Source
	log    zerolog.Logger
	// unsent has the bytes that clients have yet to read.
	unsent byteBudget
	// These are semaphores, for the requests that are reading a large answer or a whole report from Postgres.
	largeReads   chan struct{}
	wholeReports chan struct{}
}

// Mux is the part of an [http.ServeMux] that Register needs.
type Mux interface {
	Handle(pattern string, handler http.Handler)
}

// Register adds the routes under /api/v1/.
func Register(mux Mux, db *store.Store, priceSource *prices.Source, log zerolog.Logger) {
	s := server{
		db:           db,
		prices:       priceSource,
		log:          log,
		unsent:       newByteBudget(maxUnsentBytes),
		largeReads:   make(chan struct{}, maxLargeReads),
		wholeReports: make(chan struct{}, 1),
	}
	get := func(path string, handle handler) { mux.Handle("GET "+path, s.respond(handle)) }

	get(api.TasksPath, s.large(listHandler(taskParams, db.Tasks)))
	get(api.PodsPath, s.large(listHandler(podParams, db.Pods)))
	get(api.NodesPath, s.large(listHandler(nodeParams, db.Nodes)))
	get(api.AlertsPath, s.large(listHandler(alertParams, db.Alerts)))
	get(api.EventsPath, s.large(s.listEvents))
	get(api.SearchPath, s.large(listHandler(searchParams, db.SearchEvents)))
	get(api.NodeFailuresPath, rankingHandler(nodeRankingParams, db.NodeFailures))
	get(api.SuspectsPath, rankingHandler(nodeRankingParams, db.Suspects))
	get(api.OverviewPath, s.overview)
	get(api.ChangesPath, s.changes)
	get(api.UsagePath, s.usage)
	get(api.TasksPath+"/{id}", s.large(s.taskDetail))
	get(api.TasksPath+"/{id}/interruptions/{number}", s.interruptionDetail)
	get(api.PodsPath+"/{uid}", s.podDetail)
	get(api.NodesPath+"/{name}/history", s.large(s.nodeHistory))
	get("/api/v1/", noSuchRoute)
}

// WithScope limits a request with this context to the namespaces, on every route.
// An empty list allows no namespace at all. For a caller who may see everything, do
// not call it.
func WithScope(ctx context.Context, namespaces []string) context.Context {
	return store.WithScope(ctx, namespaces)
}
