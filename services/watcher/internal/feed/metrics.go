package feed

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/record"
)

// Metrics are the watcher's.
type Metrics struct {
	// Leader is 1 for a cluster while this process publishes for it.
	Leader *prometheus.GaugeVec

	events, gaps *prometheus.CounterVec
}

// NewMetrics registers the metrics.
func NewMetrics(r prometheus.Registerer) *Metrics {
	with := promauto.With(r)
	return &Metrics{
		Leader: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "taskwire_watcher_leader", Help: "1 while this process publishes the cluster's events.",
		}, []string{"cluster"}),
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_events_total", Help: "Events handed to the journal.",
		}, []string{"cluster", "type"}),
		gaps: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_gaps_total", Help: "Times that a watch could not go on from its position.",
		}, []string{"cluster", "resource"}),
	}
}

func (m *Metrics) count(cluster string, records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			m.events.WithLabelValues(cluster, string(r.Event.Type)).Inc()
		}
	}
}
