package feed

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/journal/record"
)

var (
	leaderGauge = prometheus.NewDesc(
		"taskwire_watcher_leader",
		"1 while this process publishes the cluster's events.",
		[]string{"cluster"}, nil)
	bufferGauge = prometheus.NewDesc(
		"taskwire_watcher_buffer_bytes",
		"Records that have been read and are not yet stored in NATS.",
		[]string{"cluster"}, nil)
	watchAgeGauge = prometheus.NewDesc(
		"taskwire_watcher_watch_age_seconds",
		"Time since a watch was last known to be current. It stays under 40 while the watch works.",
		[]string{"cluster", "watch"}, nil)
)

// Collector holds the metrics of all the clusters that one process watches.
type Collector struct {
	events     *prometheus.CounterVec
	gaps       *prometheus.CounterVec
	logFetches *prometheus.CounterVec
	logProbes  *prometheus.CounterVec

	mu sync.Mutex
	// terms has an entry for every cluster. It is nil while that cluster's watcher stands by.
	terms map[string]*Term
}

// NewCollector registers the watcher's metrics.
func NewCollector(registerer prometheus.Registerer) *Collector {
	factory := promauto.With(registerer)
	c := &Collector{
		events: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_events_total",
			Help: "Events handed to the journal.",
		}, []string{"cluster", "type"}),
		gaps: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_gaps_total",
			Help: "Times that a watch, or the stream, could not go on from its position.",
		}, []string{"cluster", "resource"}),
		logFetches: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_log_fetches_total",
			Help: "Requests for a container's last lines, by result: fetched, failed or skipped.",
		}, []string{"cluster", "result"}),
		logProbes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_watcher_log_probes_total",
			Help: "Reads of a running container's last line, to find tasks that hang, by result: fetched or failed.",
		}, []string{"cluster", "result"}),
		terms: map[string]*Term{},
	}
	registerer.MustRegister(c)
	return c
}

// Describe implements prometheus.Collector.
func (*Collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- leaderGauge
	descs <- bufferGauge
	descs <- watchAgeGauge
}

// Collect implements prometheus.Collector. The gauges are worked out at each scrape, so that they stay true even if
// the watcher is stuck.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	terms := maps.Clone(c.terms)
	c.mu.Unlock()

	for cluster, term := range terms {
		if term == nil {
			term = &Term{} // A standby has neither a writer nor watches.
		}
		collectGauges(out, cluster, term)
	}
}

func collectGauges(out chan<- prometheus.Metric, cluster string, term *Term) {
	var leader, bufferedBytes float64
	if term.IsStoring() {
		leader = 1
	}
	if term.Writer != nil {
		bufferedBytes = float64(term.Writer.Buffered())
	}
	out <- prometheus.MustNewConstMetric(leaderGauge, prometheus.GaugeValue, leader, cluster)
	out <- prometheus.MustNewConstMetric(bufferGauge, prometheus.GaugeValue, bufferedBytes, cluster)

	if term.Watches == nil {
		return
	}
	for key, age := range term.Watches.Ages {
		out <- prometheus.MustNewConstMetric(watchAgeGauge, prometheus.GaugeValue, age.Seconds(), cluster, key)
	}
}

// Metrics are the metrics of one cluster, with the label "cluster" filled in.
type Metrics struct {
	// LogFetches counts requests for containers' logs by their result.
	LogFetches *prometheus.CounterVec
	// LogProbes counts reads of running containers' last lines by their result.
	LogProbes *prometheus.CounterVec

	events    *prometheus.CounterVec
	gaps      *prometheus.CounterVec
	collector *Collector
	cluster   string
}

// For returns the metrics of one cluster.
func (c *Collector) For(cluster string) *Metrics {
	labels := prometheus.Labels{"cluster": cluster}
	m := &Metrics{
		LogFetches: c.logFetches.MustCurryWith(labels),
		LogProbes:  c.logProbes.MustCurryWith(labels),
		events:     c.events.MustCurryWith(labels),
		gaps:       c.gaps.MustCurryWith(labels),
		collector:  c,
		cluster:    cluster,
	}
	// Export a zero from the start, so that Prometheus sees the first gap as an increase.
	m.gaps.WithLabelValues("pods")
	m.SetTerm(nil)
	return m
}

// SetTerm says which term the gauges are read from. It takes nil when the watcher stands by.
func (m *Metrics) SetTerm(term *Term) {
	m.collector.mu.Lock()
	defer m.collector.mu.Unlock()
	m.collector.terms[m.cluster] = term
}

func (m *Metrics) countEvents(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			m.events.WithLabelValues(string(r.Event.Type)).Inc()
		}
	}
}
