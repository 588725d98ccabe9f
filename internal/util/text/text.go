// Package text makes text from outside, such as a pod's name, an Event's message or
// a log line, safe to store and to show. Such text can be of any length, and can hold
// invalid UTF-8, NUL bytes that Postgres refuses, or escapes that control a terminal.
//
// Use [Clean] for text that may span lines, and [Line] for names and titles. Neither
// escapes HTML or other markup.
package text

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ellipsis marks the place where text was cut.
const ellipsis = "…"

// Clean looks at no more than scanFactor*limit+scanSlack bytes, so that it does not
// work through megabytes that it would cut anyway. That is more than the limit
// because cleaning makes text shorter.
const (
	scanFactor = 4
	scanSlack  = 64
)

// terminalEscapes matches the sequences that control a terminal.
var terminalEscapes = regexp.MustCompile(
	`\x1b\[[0-?]*[ -/]*[@-~]` + // CSI, such as a change of colour
		`|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)`) // OSC, such as a window's title

// Clean returns valid UTF-8 of at most limit bytes with no terminal escapes, no
// surrounding space and no control characters but tab and newline. A cut falls
// between characters and ends in an ellipsis.
func Clean(s string, limit int) string {
	if len(s) <= limit && isASCIIWord(s) {
		return s
	}

	if scanLimit := scanFactor*limit + scanSlack; len(s) > scanLimit {
		s = s[:scanLimit] + ellipsis
	}
	if !utf8.ValidString(s) || strings.ContainsFunc(s, isUnsafe) {
		s = strings.ToValidUTF8(s, string(utf8.RuneError))
		s = terminalEscapes.ReplaceAllString(s, "")
		s = strings.Map(dropUnsafe, s)
	}
	return Cut(strings.TrimSpace(s), limit)
}

// Line is Clean for text that must stay on one line. If the text has a line break
// or a tab, each run of white space in it becomes one space.
func Line(s string, limit int) string {
	if len(s) <= limit && isASCIIWord(s) {
		return s
	}

	s = Clean(s, limit)
	// U+2028 and U+2029 are Unicode's line and paragraph separators.
	if strings.ContainsAny(s, "\n\t\u2028\u2029") {
		s = strings.Join(strings.Fields(s), " ")
	}
	return s
}

// Cut shortens valid UTF-8 to at most limit bytes, including the ellipsis that marks
// the cut. It never splits a character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}

	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// CutStart is Cut for text whose end matters most: the ellipsis comes first.
func CutStart(s string, limit int) string {
	if len(s) <= limit {
		return s
	}

	start := len(s) - max(limit-len(ellipsis), 0)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return ellipsis + s[start:]
}

// isASCIIWord reports whether s is printable ASCII with no space. Most names are,
// and they need no cleaning.
func isASCIIWord(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// isUnsafe reports whether r is a control character other than newline and tab, or
// changes the direction in which the text around it is shown.
func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// dropUnsafe is a mapping for strings.Map. It removes unsafe characters, except that
// NUL becomes the replacement character, as invalid UTF-8 does.
func dropUnsafe(r rune) rune {
	const drop = -1
	if r == 0 {
		return utf8.RuneError
	}
	if isUnsafe(r) {
		return drop
	}
	return r
}
