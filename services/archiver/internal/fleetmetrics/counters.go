package fleetmetrics

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

var causeLabels = []string{"cluster", "cause", "fault"}

// counters are this process's share of the failures and the interruptions.
//
// Prometheus takes a series' first value for its starting point, and not for an increase. So a
// cluster's series all start at zero, and this process counts nothing for the cluster until a
// scrape has shown them. What it leaves waits in Postgres.
type counters struct {
	db      *store.Store
	periods schedule

	failures      *prometheus.CounterVec
	interruptions *prometheus.CounterVec
	// started has the clusters whose series exist, and scraped has those that a scrape has shown.
	started atomic.Pointer[[]string]
	scraped atomic.Pointer[[]string]
}

func newCounters(db *store.Store, periods schedule) *counters {
	return &counters{
		db:      db,
		periods: periods,
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: namePrefix + "task_failures_total",
			Help: "Tasks that failed, by root cause. Each is counted by one archiver.",
		}, causeLabels),
		interruptions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: namePrefix + "interruptions_total",
			Help: "Interruptions that tasks outlived, by root cause. Each is counted by one archiver.",
		}, causeLabels),
	}
}

// Describe implements [prometheus.Collector].
func (c *counters) Describe(out chan<- *prometheus.Desc) {
	c.failures.Describe(out)
	c.interruptions.Describe(out)
}

// Collect implements [prometheus.Collector].
func (c *counters) Collect(out chan<- prometheus.Metric) {
	shown := c.started.Load()
	c.failures.Collect(out)
	c.interruptions.Collect(out)
	c.scraped.Store(shown)
}

// refresh starts the series of new clusters, and counts what has happened since the last call.
func (c *counters) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.periods.term)
	defer cancel()

	clusters, err := c.db.Clusters(ctx)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		c.startAtZero(cluster)
	}
	c.started.Store(&clusters)

	scraped := c.scraped.Load()
	if scraped == nil {
		return nil
	}
	counts, err := c.db.TakeUncounted(ctx, *scraped, c.periods.settle)
	if err != nil {
		return err
	}
	for _, count := range counts {
		counter := c.failures
		if count.Interrupted {
			counter = c.interruptions
		}
		cause, fault := knownCause(count.Cause, count.Fault)
		counter.WithLabelValues(count.Cluster, cause, fault).Add(float64(count.Count))
	}
	return nil
}

func (c *counters) startAtZero(cluster string) {
	for _, cause := range vocabulary.Causes {
		for _, fault := range vocabulary.Faults {
			c.failures.WithLabelValues(cluster, string(cause), string(fault))
			c.interruptions.WithLabelValues(cluster, string(cause), string(fault))
		}
	}
}

// knownCause returns the values of the labels cause and fault. One that this program does not
// know becomes "unknown", so that the number of series has a bound.
func knownCause(cause events.CauseCode, fault events.Fault) (causeLabel, faultLabel string) {
	if !slices.Contains(vocabulary.Causes, cause) {
		cause = events.CauseUnknown
	}
	if !slices.Contains(vocabulary.Faults, fault) {
		fault = events.FaultUnknown
	}
	return string(cause), string(fault)
}
