// Package text makes outside text safe to store and to show.
package text

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const cutMark = "…"

// escapes matches a terminal's CSI and OSC sequences.
var escapes = regexp.MustCompile("\x1b(\\[[0-?]*[ -/]*[@-~]|\\][^\x07\x1b]*(\x07|\x1b\\\\))")

// Clean returns valid UTF-8 of at most limit bytes with no terminal escapes, no
// surrounding space and no control characters but tab and newline. A cut falls
// between characters and ends in an ellipsis.
func Clean(s string, limit int) string {
	if len(s) <= limit && isWord(s) {
		return s
	}
	if len(s) > 4*limit+64 { // Spare the work on megabytes that would be cut anyway.
		s = s[:4*limit+64] + cutMark
	}
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unwanted) {
		s = strings.Map(func(r rune) rune {
			switch {
			case r == 0:
				return utf8.RuneError
			case unwanted(r):
				return -1
			}
			return r
		}, escapes.ReplaceAllString(strings.ToValidUTF8(s, string(utf8.RuneError)), ""))
	}
	return Cut(strings.TrimSpace(s), limit)
}

// Line is Clean for text that must stay on one line.
func Line(s string, limit int) string {
	if len(s) <= limit && isWord(s) {
		return s
	}
	s = Clean(s, limit)
	if strings.ContainsAny(s, "\n\t\u2028\u2029") {
		s = strings.Join(strings.Fields(s), " ")
	}
	return s
}

// Cut shortens valid UTF-8 to at most limit bytes and marks the cut.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit-len(cutMark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + cutMark
}

// isWord reports printable ASCII with no space, as most names are.
func isWord(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// unwanted reports control characters, and those that reverse the text around them.
func unwanted(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}
