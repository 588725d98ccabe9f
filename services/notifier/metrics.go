package notifier

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/record"
)

type metrics struct {
	leader, lag        prometheus.Gauge
	setAside, breaks   prometheus.Counter
	alerts, deliveries *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer) *metrics {
	with := promauto.With(r)
	return &metrics{
		leader: with.NewGauge(prometheus.GaugeOpts{
			Name: "taskwire_notifier_leader", Help: "1 while this process decides on alerts and sends them.",
		}),
		lag: with.NewGauge(prometheus.GaugeOpts{
			Name: "taskwire_notifier_lag_messages", Help: "Messages on the stream that were waiting behind the last one read.",
		}),
		setAside: with.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_set_aside_total", Help: "Messages that could not be read as events.",
		}),
		breaks: with.NewCounter(prometheus.CounterOpts{
			Name: "taskwire_notifier_breaks_total", Help: "Times that the stream did not go on from the notifier's cursor.",
		}),
		alerts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_alerts_total", Help: "Alert events, by verb.",
		}, []string{"verb"}),
		deliveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "taskwire_notifier_deliveries_total", Help: "Tries to send an alert, by sink and result: sent, failed (to be tried again) or refused.",
		}, []string{"sink", "result"}),
	}
}

func (m *metrics) count(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			m.alerts.WithLabelValues(r.Event.Type.Verb()).Inc()
		}
	}
}
