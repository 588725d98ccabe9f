// Package show writes events and records for people at a terminal. Whatever
// came from a cluster goes through text.Line, so it cannot drive the terminal.
package show

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/taskwire/taskwire/internal/util/text"
)

const maxText = 500

// Style colours text, or not.
type Style bool

// StyleFor colours only a terminal, and honours NO_COLOR.
func StyleFor(w io.Writer) Style {
	return Style(IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

const (
	plain  = "39"
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	alarm  = "1;35"
)

func (s Style) paint(colour, words string) string {
	if !s || words == "" {
		return words
	}
	return "\x1b[" + colour + "m" + words + "\x1b[0m"
}

// colourOf is the colour of a verb or a state.
func colourOf(word string) string {
	switch word {
	case "failed", "notready", "gap", "unavailable", "critical":
		return red
	case "restarted", "stuck", "unschedulable", "warning", "cordoned":
		return yellow
	case "succeeded", "running", "ready", "resolved", "available":
		return green
	case "opened":
		return alarm
	case "updated", "deleted", "normal", "heartbeat":
		return dim
	}
	return plain
}

func safe(s string) string { return text.Line(s, maxText) }
