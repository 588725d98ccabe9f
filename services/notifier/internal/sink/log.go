package sink

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
)

const logMaxMessageBytes = 1000

// logSink writes one line for each alert event: a warning while the alert is open, and info when it resolves.
type logSink struct {
	logger zerolog.Logger
}

// NewLog returns the sink that writes every alert event to the notifier's own log. Its Send never fails.
func NewLog(logger zerolog.Logger) *Target {
	return builtInTarget(rules.LogSink, logSink{logger: logger})
}

// Send implements [Sink].
func (l logSink) Send(_ context.Context, msg *Message) error {
	alert := msg.Event.Data.Alert

	var line *zerolog.Event
	if alert.Resolution == "" {
		line = l.logger.Warn()
	} else {
		line = l.logger.Info().Str("resolution", string(alert.Resolution))
	}
	if cause := msg.Event.Data.Cause; cause != nil {
		line = line.Str("cause", string(cause.Code))
	}
	if len(alert.Sinks) > 0 {
		line = line.Strs("sinks", alert.Sinks)
	}
	if alert.Silence != "" {
		line = line.Str("silence", alert.Silence)
	}
	line.Str("alert", alert.ID).
		Str("severity", string(alert.Severity)).
		Int("pods", alert.Pods).
		Msg(text.Line("alert "+msg.Event.Type.Verb()+": "+alert.Title, logMaxMessageBytes))
	return nil
}
