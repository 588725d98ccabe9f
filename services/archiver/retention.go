package archiver

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// Retention says how long the archive keeps what has ended. Zero means the default.
type Retention struct {
	// Events is for routine events: 7 days.
	Events time.Duration
	// Pods is for pods, alerts, deleted nodes and the events that tell of trouble: 90 days.
	Pods time.Duration
	// Tasks is for tasks with their root cause and last lines, and for usage: 400 days.
	Tasks time.Duration
}

func (r Retention) withDefaults() Retention {
	const day = 24 * time.Hour
	return Retention{cmp.Or(r.Events, 7*day), cmp.Or(r.Pods, 90*day), cmp.Or(r.Tasks, 400*day)}
}

func (r Retention) validate() error {
	switch r = r.withDefaults(); {
	case min(r.Events, r.Pods, r.Tasks) < 0:
		return usage.Errorf("--keep-events, --keep-pods and --keep-tasks cannot be negative: give a length of time like 30d")
	case r.Events > r.Pods:
		return usage.Errorf("--keep-events is longer than --keep-pods, so failures would go before routine events: shorten the first or lengthen the second")
	case r.Pods > r.Tasks:
		return usage.Errorf("--keep-pods is longer than --keep-tasks, so pods would outlive their tasks: shorten the first or lengthen the second")
	}
	return nil
}

// enforce prunes the archive from time to time until ctx ends.
func (r Retention) enforce(ctx context.Context, env services.Env, db *store.Store) {
	r = r.withDefaults()
	failures := promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "taskwire_archiver_prune_failures_total", Help: "Passes of retention that this process could not finish.",
	})
	every := min(max(r.Events/10, time.Second), time.Hour)
	for wait := min(every, time.Minute); retry.Sleep(ctx, wait) == nil; wait = every {
		now := time.Now()
		removed, err := db.Prune(ctx, store.Cutoffs{Events: now.Add(-r.Events), Pods: now.Add(-r.Pods), Tasks: now.Add(-r.Tasks)})
		if len(removed) > 0 {
			env.Log.Info().Interface("removed", removed).Msg("pruned the archive")
		}
		if err != nil && ctx.Err() == nil {
			failures.Inc()
			env.Log.Warn().Err(err).Msg("could not prune the archive; the next pass tries again")
		}
	}
}
