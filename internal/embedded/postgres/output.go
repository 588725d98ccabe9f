package postgres

import (
	"bytes"
	"strings"
	"sync"

	"github.com/rs/zerolog"
)

// tailLines is enough for a fatal error with its detail and hint.
const tailLines = 5

// output logs a program's lines, and keeps the last few to explain an exit.
type output struct {
	log zerolog.Logger

	mu      sync.Mutex
	partial []byte
	last    []string
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.partial = append(o.partial, p...)
	for {
		line, rest, complete := bytes.Cut(o.partial, []byte("\n"))
		if !complete {
			return len(p), nil
		}
		o.partial = rest
		if text := strings.TrimSpace(string(line)); text != "" {
			o.log.WithLevel(level(text)).Msg(text)
			o.last = append(o.last, text)
			o.last = o.last[max(0, len(o.last)-tailLines):]
		}
	}
}

func (o *output) tail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.last, "; ")
}

// level keeps ERROR and FATAL at debug: they end one statement or connection,
// whose client is told and knows better whether it matters.
func level(line string) zerolog.Level {
	switch {
	case strings.HasPrefix(line, "PANIC:"):
		return zerolog.ErrorLevel
	case strings.HasPrefix(line, "WARNING:"):
		return zerolog.WarnLevel
	default:
		return zerolog.DebugLevel
	}
}
