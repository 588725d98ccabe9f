package sink

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
)

// NewLog returns the sink that writes every alert event to the notifier's own log.
func NewLog(to zerolog.Logger) *Target {
	return &Target{Sink: log{to}, Settings: &rules.Sink{Name: rules.LogSink, Type: "webhook"}, Unrouted: true}
}

type log struct{ to zerolog.Logger }

func (l log) Send(_ context.Context, m *Message) error {
	alert := m.Event.Data.Alert
	line := l.to.Warn()
	if alert.Resolution != "" {
		line = l.to.Info().Str("resolution", string(alert.Resolution))
	}
	if cause := m.Event.Data.Cause; cause != nil {
		line = line.Str("cause", string(cause.Code))
	}
	if len(alert.Sinks) > 0 {
		line = line.Strs("sinks", alert.Sinks)
	}
	if alert.Silence != "" {
		line = line.Str("silence", alert.Silence)
	}
	line.Str("alert", alert.ID).Str("severity", string(alert.Severity)).Int("pods", alert.Pods).
		Msg(text.Line("alert "+m.Event.Type.Verb()+": "+alert.Title, 1000))
	return nil
}
