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

// Needs is what the notifier does in NATS.
func Needs() journal.Needs {
	return journal.Needs{Events: []string{role.Events, journal.GapSubject}, Roles: []journal.Role{role}}
}

// SinkReport is what is known of one sink.
type SinkReport struct {
	Name, Type string
	// Err is why a test message did not arrive.
	Err error
	// Refusal describes the last alert that it refused for good, in the past 30 days.
	Refusal string
}

// CheckSinks builds every sink, and if asked sends each a test message. With a
// stream, it also looks up what they have refused.
func CheckSinks(ctx context.Context, cfg Config, stream *journal.Stream, send bool) ([]SinkReport, error) {
	s, err := cfg.load()
	if err != nil {
		return nil, err
	}
	delete(s.targets, rules.LogSink)
	core := alerting.New(cfg.alerting(s.rules))
	if stream != nil {
		soon, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		_ = foldToEnd(soon, stream, role, core) // Whoever opened the stream reports on it.
	}
	var reports []SinkReport
	for _, name := range slices.Sorted(maps.Keys(s.targets)) {
		target := s.targets[name]
		report := SinkReport{Name: name, Type: target.Settings.Type, Refusal: core.SinkState(name, delivery.LastRefusal)}
		if send {
			report.Err = sendTest(ctx, target)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// sendTest opens an alert, and resolves it where it would otherwise stay open.
func sendTest(ctx context.Context, target *sink.Target) error {
	now := time.Now().UTC()
	alert := &events.Alert{ID: "test-" + rand.Text(), Name: "test", Rule: "test", Severity: events.SeverityInfo, OpenedAt: now,
		Title: "This is a test message from Taskwire. Nothing is wrong."}
	send := func(t events.Type) error {
		e := events.New(alert.ID+"-"+t.Verb(), t, now, events.Data{Cluster: events.AllClusters, ObservedAt: now, Alert: alert})
		return target.Send(ctx, &sink.Message{ID: e.ID, Event: &e})
	}
	if err := send(events.AlertOpened); err != nil || target.Settings.HumanReadable() {
		return err
	}
	alert.Resolution, alert.ResolvedAt = events.ResolutionExpired, now
	return send(events.AlertResolved)
}
