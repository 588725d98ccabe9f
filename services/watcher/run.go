package watcher

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// Run watches until ctx ends. It then stores what it has read, steps aside and returns nil. It waits for servers that
// are away, so an error means that a setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	err := runAll(ctx, cfg)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runAll runs one watcher for each cluster. They share nothing but the metrics and the readiness check.
func runAll(ctx context.Context, cfg Config) error {
	watchers, err := newWatchers(cfg)
	if err != nil {
		return err
	}

	env := cfg.WithDefaults()
	metrics := feed.NewCollector(env.Metrics)
	stalled := promauto.With(env.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "taskwire_watcher_stalled",
		Help: "1 while some work is pending and makes no progress.",
	}, []string{"cluster", "work"})

	var checks []readinessCheck
	for _, w := range watchers {
		w.status = monitor.NewStatus()
		w.process.Metrics = metrics.For(w.cfg.Cluster)
		clusterStalled := stalled.MustCurryWith(prometheus.Labels{"cluster": w.cfg.Cluster})
		w.process.Watchdog = monitor.NewWatchdog(w.cfg.Env, clusterStalled, w.status.Check)
		checks = append(checks, readinessCheck{cluster: w.cfg.Cluster, check: w.process.Watchdog.Ready})
	}
	env.Ready(func() error { return anyReady(checks) })

	group, ctx := errgroup.WithContext(ctx)
	for _, w := range watchers {
		group.Go(func() error { return w.run(ctx) })
		group.Go(func() error {
			w.process.Watchdog.Run(ctx)
			return nil
		})
	}
	return group.Wait()
}

// readinessCheck says whether the watcher of one cluster is ready.
type readinessCheck struct {
	cluster string
	check   func() error
}

// anyReady returns nil if at least one cluster's watcher is ready. One cluster that is away must not take the process
// out of service for the rest.
func anyReady(checks []readinessCheck) error {
	if len(checks) == 1 {
		return checks[0].check()
	}

	var problems []error
	for _, c := range checks {
		err := c.check()
		if err == nil {
			return nil
		}
		problems = append(problems, fmt.Errorf("%s: %w", c.cluster, err))
	}
	return errors.Join(problems...)
}
