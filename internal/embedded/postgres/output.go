package postgres

import (
	"bytes"
	"strings"
	"sync"

	"github.com/rs/zerolog"
)

// tailLines is enough for a fatal error with its DETAIL and HINT lines.
const tailLines = 5

// outputLog is the io.Writer for a program's output. It logs each line, and keeps the last few
// to explain why the program exited.
type outputLog struct {
	log zerolog.Logger

	mu             sync.Mutex
	unfinishedLine []byte
	lastLines      []string
}

func (o *outputLog) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	o.unfinishedLine = append(o.unfinishedLine, p...)
	for {
		line, rest, complete := bytes.Cut(o.unfinishedLine, []byte("\n"))
		if !complete {
			return len(p), nil
		}
		o.unfinishedLine = rest
		o.addLine(strings.TrimSpace(string(line)))
	}
}

func (o *outputLog) addLine(line string) {
	if line == "" {
		return
	}
	o.log.WithLevel(logLevelOf(line)).Msg(line)
	o.lastLines = append(o.lastLines, line)
	if len(o.lastLines) > tailLines {
		o.lastLines = o.lastLines[1:]
	}
}

// tail returns the last lines, joined into one.
func (o *outputLog) tail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.lastLines, "; ")
}

// logLevelOf chooses the level for one of Postgres's lines. ERROR and FATAL get only debug.
// They end one statement or one connection, whose client is told, and knows better whether
// that matters.
func logLevelOf(line string) zerolog.Level {
	switch {
	case strings.HasPrefix(line, "PANIC:"):
		return zerolog.ErrorLevel
	case strings.HasPrefix(line, "WARNING:"):
		return zerolog.WarnLevel
	default:
		return zerolog.DebugLevel
	}
}
