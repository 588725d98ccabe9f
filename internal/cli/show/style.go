package show

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style says how text is written for one destination. The zero value writes plain text.
type Style struct {
	// Colour turns on ANSI colours.
	Colour bool
}

// StyleFor returns the style that suits w. It uses colour only on a terminal, and honours NO_COLOR and TERM=dumb.
func StyleFor(w io.Writer) Style {
	return Style{Colour: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// colour is the parameter of an ANSI escape sequence that sets how text looks.
type colour string

const (
	defaultColour colour = "39"
	bold          colour = "1"
	dim           colour = "2"
	red           colour = "31"
	green         colour = "32"
	yellow        colour = "33"
	boldMagenta   colour = "1;35"
)

// paint returns text in a colour, if the style uses colours.
func (s Style) paint(c colour, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// colourOf returns the colour for an event's verb, a state or a severity.
func colourOf(word string) colour {
	switch word {
	case "failed", "notready", "gap", "unavailable", "critical":
		return red
	case "restarted", "interrupted", "stuck", "unschedulable", "warning", "cordoned":
		return yellow
	case "succeeded", "running", "ready", "resolved", "available":
		return green
	case "opened":
		return boldMagenta
	case "updated", "deleted", "normal", "heartbeat":
		return dim
	}
	return defaultColour
}
