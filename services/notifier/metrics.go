package notifier

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	rulesBroken                    prometheus.Gauge
	setAside, breaks               prometheus.Counter
	alerts, deliveries, ruleErrors *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer, leading *atomic.Pointer[term]) *metrics {
	r.MustRegister(progress{leading})
	with := promauto.With(r)
	return &metrics{
		rulesBroken: with.NewGauge(prometheus.GaugeOpts{
			Name: "taskwire_notifier_rules_broken", Help: "1 while the rules file cannot be used, and the old rules are kept.",
		}),
		setAside: with.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_set_aside_total", Help: "Messages that could not be read as events.",
		}),
		breaks: with.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_breaks_total", Help: "Times that the stream did not go on from the notifier's cursor, or from a sink's.",
		}),
		alerts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_alerts_total", Help: "Alert events, by verb.",
		}, []string{"verb"}),
		deliveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_deliveries_total", Help: "Tries to send a message, by sink and result: sent, failed (to be tried again) or refused.",
		}, []string{"sink", "result"}),
		ruleErrors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_rule_errors_total", Help: "Times that an expression failed or cost too much, by rule.",
		}, []string{"rule"}),
	}
}

var (
	leaderDesc      = prometheus.NewDesc("taskwire_notifier_leader", "1 while this process decides on alerts and can store them.", nil, nil)
	lagMessagesDesc = prometheus.NewDesc("taskwire_notifier_lag_messages", "Messages that were waiting behind the last one read.", nil, nil)
	lagSecondsDesc  = prometheus.NewDesc("taskwire_notifier_lag_seconds", "Age of the last message read. Up to 2 is caught up.", nil, nil)
	sinkLagDesc     = prometheus.NewDesc("taskwire_notifier_sink_lag_seconds", "Age of the last message that a sink is done with.", []string{"sink"}, nil)
)

// progress is worked out at each scrape, so that it stays true of a loop that is stuck.
type progress struct{ leading *atomic.Pointer[term] }

func (progress) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{leaderDesc, lagMessagesDesc, lagSecondsDesc, sinkLagDesc} {
		out <- desc
	}
}

func (p progress) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	t, leader := p.leading.Load(), 0.0
	if t != nil && t.Err() == nil && t.Check() == nil {
		leader = 1
	}
	if gauge(leaderDesc, leader); t == nil {
		return
	}
	gauge(lagMessagesDesc, float64(t.pending.Load()))
	if stamp := t.read.Load().Stamp; stamp != 0 {
		gauge(lagSecondsDesc, max(time.Since(time.Unix(0, stamp)).Seconds(), 0))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, s := range t.shifts {
		gauge(sinkLagDesc, s.Lag().Seconds(), name)
	}
}
