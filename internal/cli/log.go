package cli

import (
	"io"
	"time"

	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"

	"github.com/taskwire/taskwire/internal/cli/show"
)

// newLog makes the process's logger, and routes client-go's into it.
func newLog(w io.Writer, level, format string) zerolog.Logger {
	if format == "console" || format == "auto" && show.IsTerminal(w) {
		w = zerolog.ConsoleWriter{Out: w, TimeFormat: time.TimeOnly, NoColor: !bool(show.StyleFor(w))}
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	threshold, _ := zerolog.ParseLevel(level) // The flag admits only levels.
	log := zerolog.New(zerolog.SyncWriter(w)).Level(threshold).With().Timestamp().Logger()

	zerologr.VerbosityFieldName = ""
	klog.SetLogger(zerologr.New(new(log.With().Str("service", "client-go").Logger())))
	return log
}
