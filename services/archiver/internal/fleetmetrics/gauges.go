package fleetmetrics

import (
	"context"
	"crypto/rand"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

var reporterDesc = prometheus.NewDesc(
	namePrefix+"reporter", "1 while this archiver is the one that reports the fleet's gauges.", nil, nil)

// gauges reports the latest reading, while this archiver holds the reporter's place in Postgres.
// At any other time it leaves the series out: no value is better than an old one, or a second one.
type gauges struct {
	db      *store.Store
	periods schedule
	// holder tells this process from the other archivers.
	holder string
	// latest is nil while there is nothing to report.
	latest atomic.Pointer[reading]
}

func newGauges(db *store.Store, periods schedule) *gauges {
	return &gauges{db: db, periods: periods, holder: rand.Text()}
}

// Describe implements [prometheus.Collector].
func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	out <- reporterDesc
	for _, vector := range newReading(time.Time{}).vectors {
		vector.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (g *gauges) Collect(out chan<- prometheus.Metric) {
	latest := g.latest.Load()
	if latest == nil || time.Since(latest.takenAt) > g.periods.maxAge {
		out <- prometheus.MustNewConstMetric(reporterDesc, prometheus.GaugeValue, 0)
		return
	}
	out <- prometheus.MustNewConstMetric(reporterDesc, prometheus.GaugeValue, 1)
	for _, vector := range latest.vectors {
		vector.Collect(out)
	}
}

// refresh replaces the reading, or drops it if there can be no new one.
func (g *gauges) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, g.periods.maxAge)
	defer cancel()
	latest, err := g.read(ctx)
	g.latest.Store(latest)
	return err
}

// read returns nil if another archiver is the reporter.
func (g *gauges) read(ctx context.Context) (*reading, error) {
	now := time.Now() // This precedes the claim, so the reading is too old before the term is over.
	isReporter, err := g.db.ClaimReporter(ctx, g.holder, g.periods.term)
	if err != nil || !isReporter {
		return nil, err
	}

	fleet, err := g.db.Fleet(ctx, now)
	if err != nil {
		return nil, err
	}
	suspects, err := g.db.Suspects(ctx, store.Query{Now: now, Limit: math.MaxInt32 - 1})
	if err != nil {
		return nil, err
	}
	lastDay := store.Query{Now: now, Since: now.Add(-24 * time.Hour)}
	usage, err := g.db.Usage(ctx, lastDay, []string{"cluster", "cause", "fault"}, nil)
	if err != nil {
		return nil, err
	}

	r := newReading(now)
	r.addFleet(fleet)
	r.addSuspects(suspects.Items)
	r.addLosses(usage.Items)
	return r, nil
}
