package sink

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// Log writes alerts to the notifier's own log.
type Log struct{ Log zerolog.Logger }

// Send implements Sink.
func (l Log) Send(_ context.Context, e *events.Event, _ []byte) error {
	alert := e.Data.Alert
	line := l.Log.Warn()
	if alert.Resolution != "" {
		line = l.Log.Info().Str("resolution", string(alert.Resolution))
	}
	if cause := e.Data.Cause; cause != nil {
		line = line.Str("cause", string(cause.Code))
	}
	line.Str("alert", alert.ID).Str("severity", string(alert.Severity)).Int("pods", alert.Pods).
		Msg(text.Line("alert "+e.Type.Verb()+": "+alert.Title, 1000))
	return nil
}
