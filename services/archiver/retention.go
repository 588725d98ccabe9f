package archiver

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// Retention says how long the archive keeps what has ended. Zero means the default.
type Retention struct {
	// Events is for routine events. The default is 7 days.
	Events time.Duration
	// Pods is for pods, alerts, deleted nodes and the events that report trouble.
	// The default is 90 days.
	Pods time.Duration
	// Tasks is for tasks with their root cause and last log lines, and for usage.
	// The default is 400 days.
	Tasks time.Duration
}

func (r Retention) withDefaults() Retention {
	const day = 24 * time.Hour
	return Retention{
		Events: cmp.Or(r.Events, 7*day),
		Pods:   cmp.Or(r.Pods, 90*day),
		Tasks:  cmp.Or(r.Tasks, 400*day),
	}
}

func (r Retention) validate() error {
	r = r.withDefaults()
	switch {
	case min(r.Events, r.Pods, r.Tasks) < 0:
		return usage.Errorf("--keep-events, --keep-pods and --keep-tasks cannot be negative: " +
			"give a length of time like 30d")
	case r.Events > r.Pods:
		return usage.Errorf("--keep-events is longer than --keep-pods, so failures would go before routine events: " +
			"shorten the first or lengthen the second")
	case r.Pods > r.Tasks:
		return usage.Errorf("--keep-pods is longer than --keep-tasks, so pods would outlive their tasks: " +
			"shorten the first or lengthen the second")
	}
	return nil
}

// enforce prunes the archive from time to time until ctx ends.
func (r Retention) enforce(ctx context.Context, env services.Env, db *store.Store) {
	r = r.withDefaults()
	failures := promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "taskwire_archiver_prune_failures_total",
		Help: "Passes of retention that this process could not finish.",
	})

	db.AwaitMigrated(ctx)
	// The first pass comes early, so that a process that restarts often still prunes.
	wait := min(r.pruneInterval(), time.Minute)
	for retry.Sleep(ctx, wait) == nil {
		removed, err := r.prune(ctx, db, time.Now())
		if len(removed) > 0 {
			env.Log.Info().Interface("removed", removed).Msg("pruned the archive")
		}
		if err != nil && ctx.Err() == nil {
			failures.Inc()
			env.Log.Warn().Err(err).Msg("could not prune the archive; the next pass tries again")
		}
		wait = r.pruneInterval()
	}
}

// prune runs one pass. now is by the archiver's own clock. What is removed cannot be brought back,
// so the database's clock must agree that it is old enough.
func (r Retention) prune(ctx context.Context, db *store.Store, now time.Time) (map[string]int64, error) {
	databaseNow, err := db.Now(ctx)
	if err != nil {
		return nil, err
	}
	return db.Prune(ctx, r.withDefaults().cutoffs(times.Earliest(now, databaseNow)))
}

// pruneInterval is a tenth of the shortest retention, kept between a second and an hour.
func (r Retention) pruneInterval() time.Duration {
	return min(max(r.Events/10, time.Second), time.Hour)
}

func (r Retention) cutoffs(now time.Time) store.Cutoffs {
	return store.Cutoffs{
		Events: now.Add(-r.Events),
		Pods:   now.Add(-r.Pods),
		Tasks:  now.Add(-r.Tasks),
	}
}
