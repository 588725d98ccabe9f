package natsd

import (
	"fmt"
	"strings"

	"github.com/rs/zerolog"
)

// logger routes nats-server's log into zerolog.
type logger struct {
	log zerolog.Logger
	// fatal holds the first fatal error: the log is the server's only way to
	// say that it could not start.
	fatal chan error
}

func newLogger(log zerolog.Logger) logger {
	return logger{log: log, fatal: make(chan error, 1)}
}

func (l logger) Tracef(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l logger) Debugf(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (l logger) Errorf(format string, v ...any)  { l.log.Error().Msgf(format, v...) }

// Fatalf does not exit, since the process is not the server's to end.
func (l logger) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.log.Error().Msg(text)

	err := fmt.Errorf("NATS did not start: %s", text)
	if strings.HasPrefix(text, "Error listening on port") { // taken since checkListen
		err = fmt.Errorf("%w: %s", ErrListen, text)
	}
	select {
	case l.fatal <- err:
	default:
	}
}
