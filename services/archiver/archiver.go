// Package archiver keeps the stream's events, and the tasks, pods, nodes and
// alerts that they describe, in Postgres, and answers questions about them.
package archiver

import (
	"context"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/access"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
	"github.com/taskwire/taskwire/services/archiver/internal/ingest"
	"github.com/taskwire/taskwire/services/archiver/internal/openapi"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
	"github.com/taskwire/taskwire/services/archiver/internal/web"
)

// drainTimeout bounds a shutdown, which a dial to a hung server cannot be told of.
// Nothing is lost by leaving: every write is a transaction.
const drainTimeout = time.Second

// Config is what an archiver needs.
type Config struct {
	services.Env
	NATS services.NATS
	// DatabaseURL names an existing database. The archiver keeps to the schema
	// "taskwire" in it, which it creates and migrates.
	DatabaseURL string
	Access      Access
	Retention   Retention
	// Demo has the web page say that its cluster is simulated.
	Demo bool
}

// Access says who may read the archive over HTTP.
type Access = access.Config

// Validate checks what it can without a server. Its errors are usage errors.
func (c Config) Validate() error {
	if err := c.Retention.validate(); err != nil {
		return err
	}
	_, err := access.New(c.Access, zerolog.Nop(), nil)
	return err
}

// Run archives until ctx ends, and then returns nil. It waits for servers that
// are away, so an error means that a setting is wrong. Any number of archivers
// can share a database.
func Run(ctx context.Context, cfg Config) error {
	env := cfg.WithDefaults()
	if err := cfg.Retention.validate(); err != nil {
		return err
	}
	guard, err := access.New(cfg.Access, env.Log, env.Metrics)
	if err != nil {
		return err
	}
	db, err := store.Open(cfg.DatabaseURL, env.Log)
	if err != nil {
		return err
	}
	defer db.Close()
	routes, pages := http.NewServeMux(), http.NewServeMux()
	if err := web.Register(pages, cfg.Demo); err != nil {
		return err
	}
	httpapi.Register(routes, db, env.Log)
	routes.HandleFunc("GET "+openapi.Path, openapi.Serve)
	env.Mux.Handle("/api/", guard.API(routes, httpapi.WithScope))
	env.Mux.Handle("/", access.Public(pages))
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go guard.Watch(watching)
	go cfg.Retention.enforce(watching, env, db)

	done := make(chan error, 1)
	go func() { done <- ingest.Run(ctx, env, cfg.NATS, db) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(drainTimeout):
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
