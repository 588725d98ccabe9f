// Package fleetmetrics gives Prometheus the state of the clusters: their tasks, failures, nodes
// and accelerators.
//
// A plain sum over all archivers must be right, so nothing is reported by two of them. One
// archiver at a time reports the gauges (gauges.go), and each failure is added to the counters
// of only one (counters.go).
//
// A scrape only reads memory. It therefore cannot hang, and since /metrics needs no token, it
// also cannot be used to load Postgres. For the same reason no label names a namespace, a user,
// a task or a node.
package fleetmetrics

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const namePrefix = "taskwire_fleet_"

// schedule has the periods of this package, which all follow from how often Prometheus scrapes.
// The comments give their values for an interval of 30 s.
type schedule struct {
	// refresh is the pause between two readings of Postgres: 5 s.
	refresh time.Duration
	// maxAge is how long a reading is reported if no other follows: 15 s.
	maxAge time.Duration
	// term is how long after a reading another archiver may take over: 45 s. Prometheus keeps a
	// series until a scrape fails or lacks it, so a scrape must fit between maxAge and term.
	term time.Duration
	// settle is how long a failure is on record before it is counted, since a log may still
	// change its fault: 15 s.
	settle time.Duration
}

func newSchedule(scrapeInterval time.Duration) schedule {
	maxAge := scrapeInterval / 2
	return schedule{refresh: maxAge / 3, maxAge: maxAge, term: maxAge + scrapeInterval, settle: maxAge}
}

// Start registers the metrics, and keeps them up to date in the background until ctx ends.
func Start(ctx context.Context, env services.Env, db *store.Store, scrapeInterval time.Duration) {
	periods := newSchedule(scrapeInterval)
	gauges := newGauges(db, periods)
	counters := newCounters(db, periods)
	env.Metrics.MustRegister(gauges, counters)

	go func() {
		db.AwaitMigrated(ctx)
		failures := 0
		for retry.Sleep(ctx, periods.refresh) == nil {
			err := errors.Join(gauges.refresh(ctx), counters.refresh(ctx))
			if err == nil || ctx.Err() != nil {
				failures = 0
				continue
			}
			failures++
			env.Log.WithLevel(levelOf(err, failures)).Err(err).Msg("cannot update the fleet's metrics")
		}
	}()
}

// levelOf warns once of an error that lasts. An outage is logged by ingestion, and a schema that
// is being migrated mends itself.
func levelOf(err error, failures int) zerolog.Level {
	const lasting = 3
	if failures == lasting && !store.IsUnavailable(err) {
		return zerolog.WarnLevel
	}
	return zerolog.DebugLevel
}
