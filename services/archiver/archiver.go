// Package archiver keeps the stream's events, and the tasks, pods, nodes and
// alerts that they describe, in Postgres, and answers questions about them.
//
// Start with [Run], which connects the packages under internal/. Events come in
// through ingest, and repair fills in from snapshots what a gap has lost. Answers
// go out through httpapi and web, behind access, and follow feeds the event streams.
// All SQL is in store.
package archiver

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/config/basepath"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/access"
	"github.com/taskwire/taskwire/services/archiver/internal/fleetmetrics"
	"github.com/taskwire/taskwire/services/archiver/internal/follow"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
	"github.com/taskwire/taskwire/services/archiver/internal/ingest"
	"github.com/taskwire/taskwire/services/archiver/internal/openapi"
	"github.com/taskwire/taskwire/services/archiver/internal/prices"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
	"github.com/taskwire/taskwire/services/archiver/internal/web"
)

// drainTimeout is how long a shutdown waits for ingestion to stop. A dial to a
// hung server cannot be cancelled, so the wait needs a limit. Nothing is lost by
// leaving early, because every write is a transaction.
const drainTimeout = time.Second

// DefaultScrapeInterval is the Prometheus Operator's default.
const DefaultScrapeInterval = 30 * time.Second

// Config is what an archiver needs.
type Config struct {
	services.Env
	NATS services.NATS
	// DatabaseURL names an existing database. The archiver uses only the schema
	// "taskwire" in it, which it creates and migrates.
	DatabaseURL string
	Access      Access
	Retention   Retention
	// BasePath, if set, is the prefix of the page's and the API's paths, like "/tools/taskwire".
	BasePath string
	// PricesFile is the path of the prices that give usage its costs. It may be empty.
	PricesFile string
	// ScrapeInterval is the longest time between two of Prometheus's scrapes. It paces the
	// fleet's metrics. Zero means [DefaultScrapeInterval].
	ScrapeInterval time.Duration
	// Demo makes the web page say that its cluster is simulated. It also makes up prices if there are none.
	Demo bool
}

// Access says who may read the archive over HTTP.
type Access = access.Config

// Validate checks what it can without a server. Its errors are usage errors.
func (c Config) Validate() error {
	if err := c.Retention.validate(); err != nil {
		return err
	}
	if _, err := basepath.Parse(c.BasePath); err != nil {
		return err
	}
	if c.ScrapeInterval != 0 && c.ScrapeInterval < time.Second {
		return usage.Errorf("--scrape-interval is under a second: give how often Prometheus scrapes, like 30s")
	}
	if _, err := c.openPrices(); err != nil {
		return err
	}
	_, err := access.New(c.Access, zerolog.Nop(), nil)
	return err
}

func (c Config) openPrices() (*prices.Source, error) {
	if c.Demo && c.PricesFile == "" {
		return prices.Demo(), nil
	}
	return prices.Open(c.PricesFile)
}

// Run archives until ctx ends, and then returns nil. It waits for servers that
// are unavailable, so an error means that a setting is wrong. Any number of
// archivers can share a database.
func Run(ctx context.Context, cfg Config) error {
	env := cfg.WithDefaults()
	if err := cfg.Retention.validate(); err != nil {
		return err
	}
	basePath, err := basepath.Parse(cfg.BasePath)
	if err != nil {
		return err
	}
	guard, err := access.New(cfg.Access, env.Log, env.Metrics)
	if err != nil {
		return err
	}
	priceSource, err := cfg.openPrices()
	if err != nil {
		return err
	}
	db, err := store.Open(cfg.DatabaseURL, env.Log)
	if err != nil {
		return err
	}
	defer db.Close()

	pages := http.NewServeMux()
	if err := web.Register(pages, basePath, cfg.Demo); err != nil {
		return err
	}
	followers := follow.New(db, env.Log, env.Metrics)
	apiRoutes := http.NewServeMux()
	httpapi.Register(apiRoutes, db, priceSource, env.Log)
	httpapi.RegisterStream(apiRoutes, db, followers, env.Log)
	apiRoutes.HandleFunc("GET "+openapi.Path, openapi.Handler(basePath))
	site := http.NewServeMux()
	site.Handle("/api/", guard.API(apiRoutes, httpapi.WithScope))
	site.Handle(api.StreamPath, guard.Stream(apiRoutes, httpapi.WithScope))
	site.Handle("/", access.Public(pages))
	mountUnder(env.Mux, basePath, site, guard)

	background, stopBackground := context.WithCancel(ctx)
	defer stopBackground()
	go guard.Watch(background)
	go db.KeepRepairListReady(background)
	go followers.Run(background)
	priceSource.Watch(background, env.Log, env.Metrics)
	go cfg.Retention.enforce(background, env, db)
	fleetmetrics.Start(background, env, db, cmp.Or(cfg.ScrapeInterval, DefaultScrapeInterval))

	return ingestUntilDone(ctx, env, cfg.NATS, db)
}

// ingestUntilDone runs [ingest.Run], but returns at most drainTimeout after ctx
// ends, even if that is still stuck.
func ingestUntilDone(ctx context.Context, env services.Env, nats services.NATS, db *store.Store) error {
	done := make(chan error, 1)
	go func() { done <- ingest.Run(ctx, env, nats, db) }()

	select {
	case err := <-done:
		if ctx.Err() != nil {
			return nil
		}
		return err
	case <-ctx.Done():
	}

	select {
	case <-done:
	case <-time.After(drainTimeout):
	}
	return nil
}
