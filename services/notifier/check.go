package notifier

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/delivery"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// loadRefusalsTimeout bounds how long CheckSinks reads the notifier's state.
const loadRefusalsTimeout = 20 * time.Second

// Needs describes what the notifier does in NATS, so that a NATS user's permissions can be checked against it.
func Needs() journal.Needs {
	return journal.Needs{
		Events: []string{notifierRole.Events, journal.GapSubject},
		Roles:  []journal.Role{notifierRole},
	}
}

// SinkReport is what [CheckSinks] found out about one sink.
type SinkReport struct {
	Name string
	Type string
	// Err is why the test message did not arrive. It is nil if it did, or if none was sent.
	Err error
	// Refusal describes the last alert that the sink refused for good in the past 30 days, if any.
	Refusal string
}

// CheckSinks builds every sink but the log, and reports on each in order of name. If send is true, it sends each a
// test message. If stream is not nil, it also looks up what each has refused.
func CheckSinks(ctx context.Context, cfg Config, stream *journal.Stream, send bool) ([]SinkReport, error) {
	loaded, err := cfg.load()
	if err != nil {
		return nil, err
	}
	delete(loaded.targets, rules.LogSink)

	core := alerting.New(cfg.coreConfig(loaded.rules))
	if stream != nil {
		loadCtx, cancel := context.WithTimeout(ctx, loadRefusalsTimeout)
		defer cancel()
		// The caller checks the stream itself. If it cannot be read, the sinks are still worth reporting on.
		_ = loadState(loadCtx, stream, notifierRole, core)
	}

	var reports []SinkReport
	for _, name := range slices.Sorted(maps.Keys(loaded.targets)) {
		target := loaded.targets[name]
		report := SinkReport{
			Name:    name,
			Type:    target.Settings.Type,
			Refusal: core.SinkState(name, delivery.LastRefusalKey),
		}
		if send {
			report.Err = sendTestAlert(ctx, target)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// sendTestAlert opens a harmless alert. A service that tracks alerts, such as PagerDuty, would keep it open, so there
// it is resolved again at once.
func sendTestAlert(ctx context.Context, target *sink.Target) error {
	now := time.Now().UTC()
	alert := &events.Alert{
		ID:       "test-" + rand.Text(),
		Name:     "test",
		Rule:     "test",
		Severity: events.SeverityInfo,
		Title:    "This is a test message from Taskwire. Nothing is wrong.",
		OpenedAt: now,
	}
	send := func(eventType events.Type) error {
		data := events.Data{Cluster: events.AllClusters, ObservedAt: now, Alert: alert}
		event := events.New(alert.ID+"-"+eventType.Verb(), eventType, now, data)
		return target.Send(ctx, &sink.Message{ID: event.ID, Event: &event})
	}

	if err := send(events.AlertOpened); err != nil {
		return err
	}
	if target.Settings.HumanReadable() {
		return nil
	}
	alert.Resolution = events.ResolutionExpired
	alert.ResolvedAt = now
	return send(events.AlertResolved)
}
