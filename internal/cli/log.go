package cli

import (
	"io"
	"sync"
	"time"

	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"

	"github.com/taskwire/taskwire/internal/cli/show"
)

// rfc3339Milli is the format of the times in JSON logs.
const rfc3339Milli = "2006-01-02T15:04:05.000Z07:00"

// setUpLibraries guards the logging libraries' global settings, since tests run several commands at once.
var setUpLibraries sync.Once

// newLogger returns the process's logger, for the values of --log-level and --log-format. It also sends client-go's
// logs there.
func newLogger(w io.Writer, level, format string) zerolog.Logger {
	if format == "auto" && show.IsTerminal(w) {
		format = "console"
	}
	if format == "console" {
		w = zerolog.ConsoleWriter{Out: w, TimeFormat: time.TimeOnly, NoColor: !show.StyleFor(w).Colour}
	}

	minLevel, _ := zerolog.ParseLevel(level) // The flag accepts only valid levels.
	log := zerolog.New(zerolog.SyncWriter(w)).Level(minLevel).With().Timestamp().Logger()

	setUpLibraries.Do(func() {
		zerolog.TimeFieldFormat = rfc3339Milli
		zerologr.VerbosityFieldName = "" // Leave out klog's verbosity.
		klog.SetLogger(zerologr.New(new(withServiceName(log, "client-go"))))
	})
	return log
}

// withServiceName returns a logger whose lines say which part of the process wrote them.
func withServiceName(log zerolog.Logger, service string) zerolog.Logger {
	return log.With().Str("service", service).Logger()
}
