package natsd

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"
)

// storeFailures are how the server logs, in lower case, that a stream or all of JetStream takes no more writes. It
// never tries again, even when the disk has room.
var storeFailures = []string{"critical write error", "will be disabled", "disabling jetstream"}

// logger passes nats-server's log on to zerolog. Notices and debug lines each go down a
// level, since they are of little interest to someone who runs Taskwire.
type logger struct {
	log zerolog.Logger
	// fatal receives the first fatal error. The server has no other way than its log to say
	// that it could not start.
	fatal chan error
	// failed is closed, by markFailed, when the server has logged one of storeFailures or a fatal error.
	failed     chan struct{}
	markFailed func()
}

func newLogger(log zerolog.Logger) logger {
	failed := make(chan struct{})
	return logger{
		log:        log,
		fatal:      make(chan error, 1),
		failed:     failed,
		markFailed: sync.OnceFunc(func() { close(failed) }),
	}
}

func (l logger) Tracef(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l logger) Debugf(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }

// Errorf also notices that the store has failed.
func (l logger) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.log.Error().Msg(text)

	isMentioned := func(words string) bool { return strings.Contains(strings.ToLower(text), words) }
	if slices.ContainsFunc(storeFailures, isMentioned) {
		l.markFailed()
	}
}

// Fatalf reports the error to Start. Unlike the server's own logger it does not exit, since
// the rest of Taskwire runs in this process too.
func (l logger) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.log.Error().Msg(text)
	l.markFailed()

	err := fmt.Errorf("NATS did not start: %s", text)
	if strings.HasPrefix(text, "Error listening on port") {
		// Another process has taken the port since checkCanListen.
		err = fmt.Errorf("%w: %s", ErrListen, text)
	}
	select {
	case l.fatal <- err:
	default:
	}
}
