package feed

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
)

// AllMetrics are those of a process's watchers.
type AllMetrics struct {
	events, gaps, logs *prometheus.CounterVec

	mu    sync.Mutex
	terms map[string]*Term // by cluster; nil while standing by
}

// Term is what the gauges are read from while a watcher leads. Either part may be nil.
type Term struct {
	Writer  *journal.Writer
	Watches *Watches
}

var (
	leaderGauge = prometheus.NewDesc("taskwire_watcher_leader", "1 while this process publishes the cluster's events.", []string{"cluster"}, nil)
	bufferGauge = prometheus.NewDesc("taskwire_watcher_buffer_bytes", "Records that have been read and are not yet stored in NATS.", []string{"cluster"}, nil)
	ageGauge    = prometheus.NewDesc("taskwire_watcher_watch_age_seconds",
		"Time since a watch was last known to be current. It stays under 40 while the watch works.", []string{"cluster", "watch"}, nil)
)

// NewMetrics registers the metrics.
func NewMetrics(r prometheus.Registerer) *AllMetrics {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"cluster", label})
	}
	m := &AllMetrics{
		events: counter("taskwire_watcher_events_total", "Events handed to the journal.", "type"),
		gaps:   counter("taskwire_watcher_gaps_total", "Times that a watch, or the stream, could not go on from its position.", "resource"),
		logs:   counter("taskwire_watcher_log_fetches_total", "Requests for a container's last lines, by result: fetched, failed or skipped.", "result"),
		terms:  map[string]*Term{},
	}
	r.MustRegister(m)
	return m
}

// Describe implements prometheus.Collector.
func (*AllMetrics) Describe(descs chan<- *prometheus.Desc) {
	descs <- leaderGauge
	descs <- bufferGauge
	descs <- ageGauge
}

// Collect reads the gauges when asked, so that they stay true if the watcher is stuck.
func (m *AllMetrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	terms := maps.Clone(m.terms)
	m.mu.Unlock()
	for cluster, term := range terms {
		leader, buffered := 0.0, 0.0
		if term != nil && term.Writer != nil {
			if buffered = float64(term.Writer.Buffered()); term.Writer.Check() == nil {
				leader = 1
			}
		}
		out <- prometheus.MustNewConstMetric(leaderGauge, prometheus.GaugeValue, leader, cluster)
		out <- prometheus.MustNewConstMetric(bufferGauge, prometheus.GaugeValue, buffered, cluster)
		if term != nil && term.Watches != nil {
			for watch, age := range term.Watches.Ages {
				out <- prometheus.MustNewConstMetric(ageGauge, prometheus.GaugeValue, age.Seconds(), cluster, watch)
			}
		}
	}
}

// Metrics are one cluster's.
type Metrics struct {
	// Logs counts fetches by their result.
	Logs *prometheus.CounterVec

	all          *AllMetrics
	cluster      string
	events, gaps *prometheus.CounterVec
}

// For returns a cluster's metrics.
func (m *AllMetrics) For(cluster string) *Metrics {
	of := prometheus.Labels{"cluster": cluster}
	one := &Metrics{all: m, cluster: cluster, Logs: m.logs.MustCurryWith(of), events: m.events.MustCurryWith(of), gaps: m.gaps.MustCurryWith(of)}
	one.gaps.WithLabelValues("pods") // So that the first gap shows as a rise.
	one.SetTerm(nil)
	return one
}

// SetTerm takes nil when the watcher stands by.
func (m *Metrics) SetTerm(term *Term) {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	m.all.terms[m.cluster] = term
}

func (m *Metrics) count(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			m.events.WithLabelValues(string(r.Event.Type)).Inc()
		}
	}
}
