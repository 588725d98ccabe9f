package logscan

import (
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxLineBytes and maxTotalBytes bound what CleanLines returns.
	maxLineBytes  = 1000
	maxTotalBytes = 16 << 10
	// maxUnmaskedLineBytes bounds a line before it is masked. It is generous, because a
	// secret that is cut in two may no longer be recognized.
	maxUnmaskedLineBytes = 8 * maxLineBytes
	// maxIndent is how many leading spaces a line keeps.
	maxIndent = 40
)

// CleanLines makes raw log lines safe to publish: it cleans them, masks secrets,
// and keeps as many of the last lines as fit. truncated reports whether a line was
// shortened or left out.
func CleanLines(raw []string) (lines []string, truncated bool) {
	cleaned := make([]string, len(raw))
	for i, line := range raw {
		cleaned[i] = cleanLine(line)
	}

	// Mask the lines as one text, because a private key spans several of them.
	masked := Mask(strings.Join(cleaned, "\n"))
	masked = strings.TrimRight(masked, "\n ")

	return lastLinesThatFit(strings.Split(masked, "\n"))
}

func cleanLine(line string) string {
	line = strings.TrimRight(line, "\r\n")

	// A progress bar redraws itself after each carriage return. Keep its last frame.
	line = line[strings.LastIndexByte(line, '\r')+1:]

	// text.Clean trims spaces, but a traceback needs its indentation.
	indent := len(line) - len(strings.TrimLeft(line, " "))
	return line[:min(indent, maxIndent)] + text.Clean(line, maxUnmaskedLineBytes)
}

func lastLinesThatFit(all []string) (kept []string, truncated bool) {
	totalBytes := 0
	for _, line := range slices.Backward(all) {
		if len(line) > maxLineBytes {
			line = text.Cut(line, maxLineBytes)
			truncated = true
		}

		totalBytes += len(line) + len("\n")
		if totalBytes > maxTotalBytes {
			truncated = true
			break
		}
		kept = append(kept, line)
	}

	slices.Reverse(kept)
	return kept, truncated
}
