package notifier

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics are updated as things happen. The notifier's other metrics come from progressCollector.
type metrics struct {
	rulesBroken prometheus.Gauge
	setAside    prometheus.Counter
	gaps        prometheus.Counter
	alerts      *prometheus.CounterVec
	deliveries  *prometheus.CounterVec
	ruleErrors  *prometheus.CounterVec
	stalled     *prometheus.GaugeVec
}

// newMetrics registers all of the notifier's metrics.
func newMetrics(registry prometheus.Registerer, currentTerm *atomic.Pointer[term]) *metrics {
	registry.MustRegister(progressCollector{currentTerm: currentTerm})

	factory := promauto.With(registry)
	return &metrics{
		rulesBroken: factory.NewGauge(prometheus.GaugeOpts{
			Name: "taskwire_notifier_rules_broken",
			Help: "1 while the rules file cannot be used, and the old rules are kept.",
		}),
		setAside: factory.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_set_aside_total",
			Help: "Messages that could not be read as events.",
		}),
		gaps: factory.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_breaks_total",
			Help: "Times that the stream did not go on from the notifier's cursor, or from a sink's.",
		}),
		alerts: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_alerts_total",
			Help: "Alert events, by verb.",
		}, []string{"verb"}),
		deliveries: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_deliveries_total",
			Help: "Tries to send a message, by sink and result: sent, failed (to be tried again) or refused.",
		}, []string{"sink", "result"}),
		ruleErrors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_rule_errors_total",
			Help: "Times that an expression failed or cost too much, by rule.",
		}, []string{"rule"}),
		stalled: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "taskwire_notifier_stalled",
			Help: "1 while some work is pending and makes no progress.",
		}, []string{"work"}),
	}
}

var (
	leaderDesc = prometheus.NewDesc(
		"taskwire_notifier_leader",
		"1 while this process decides on alerts and can store them.",
		nil, nil,
	)
	lagMessagesDesc = prometheus.NewDesc(
		"taskwire_notifier_lag_messages",
		"Messages that were waiting behind the last one read.",
		nil, nil,
	)
	lagSecondsDesc = prometheus.NewDesc(
		"taskwire_notifier_lag_seconds",
		"Age of the last message read. Up to 2 is caught up.",
		nil, nil,
	)
	sinkLagDesc = prometheus.NewDesc(
		"taskwire_notifier_sink_lag_seconds",
		"Age of the last message that a sink is done with.",
		[]string{"sink"}, nil,
	)
)

// progressCollector reports whether this replica leads, and how far behind it is. It works the values out at each
// scrape: a gauge that a loop had to update would keep showing a small lag if that loop got stuck.
type progressCollector struct {
	currentTerm *atomic.Pointer[term]
}

// Describe implements [prometheus.Collector].
func (progressCollector) Describe(out chan<- *prometheus.Desc) {
	out <- leaderDesc
	out <- lagMessagesDesc
	out <- lagSecondsDesc
	out <- sinkLagDesc
}

// Collect implements [prometheus.Collector]. A replica that stands by reports no lag.
func (p progressCollector) Collect(out chan<- prometheus.Metric) {
	t := p.currentTerm.Load()
	if t == nil {
		out <- gauge(leaderDesc, 0)
		return
	}

	canStore := t.writer.Err() == nil && t.writer.Check() == nil
	if canStore {
		out <- gauge(leaderDesc, 1)
	} else {
		out <- gauge(leaderDesc, 0)
	}

	out <- gauge(lagMessagesDesc, float64(t.backlog.Load()))
	if lastRead := *t.lastRead.Load(); lastRead.Stamp != 0 {
		lag := max(time.Since(storedAt(lastRead)), 0)
		out <- gauge(lagSecondsDesc, lag.Seconds())
	}

	t.workersMu.Lock()
	defer t.workersMu.Unlock()
	for name, worker := range t.workers {
		out <- gauge(sinkLagDesc, worker.Lag().Seconds(), name)
	}
}

func gauge(desc *prometheus.Desc, value float64, labelValues ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labelValues...)
}
