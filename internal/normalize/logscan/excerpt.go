package logscan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxLineBytes bounds a line that is published.
	maxLineBytes = 1000
	// MaxExcerptBytes is how much of a log is published.
	MaxExcerptBytes = 16 << 10
)

// Size is how large an excerpt may be.
type Size struct {
	Lines, Bytes int
}

// Excerpt returns the last lines of a log that fit, cleaned and masked. If those would not
// include the finding's line, the lines around that one come first, then one that says how
// many are left out. finding may be nil. truncated says that a line was shortened or left out.
func Excerpt(raw []string, finding *Finding, size Size) (lines []string, truncated bool) {
	all := cleanLines(raw)
	for len(all) > 0 && strings.TrimSpace(all[len(all)-1]) == "" {
		all = all[:len(all)-1]
	}

	tailStart := startOfLast(all, size)
	if finding == nil || finding.Index >= tailStart {
		lines, wereCut := publishedLines(all[tailStart:])
		return fitBytes(lines, size.Bytes), wereCut || tailStart > 0
	}

	// The error gets half of the room, most of it for the traceback before it.
	const linesAfterError = 3
	half := Size{Lines: (size.Lines + 1) / 2, Bytes: size.Bytes / 2}
	errorEnd := min(finding.Index+1+min(linesAfterError, half.Lines/3), tailStart)
	errorStart := startOfLast(all[:errorEnd], half)
	if errorStart > finding.Index {
		errorStart, errorEnd = finding.Index, finding.Index+1
	}
	lines, _ = publishedLines(all[errorStart:errorEnd])

	const markerBytes = 40
	rest := Size{Lines: size.Lines - len(lines) - 1, Bytes: size.Bytes - bytesOf(lines) - markerBytes}
	if rest.Lines < 0 {
		return lines, true
	}
	tailStart = max(startOfLast(all, rest), errorEnd)
	tail, _ := publishedLines(all[tailStart:])
	lines = append(lines, fmt.Sprintf("[… %d lines left out …]", tailStart-errorEnd))
	return append(lines, fitBytes(tail, rest.Bytes)...), true
}

// startOfLast returns the index from which the last lines fit into a size.
func startOfLast(lines []string, size Size) int {
	totalBytes := 0
	for i, line := range slices.Backward(lines) {
		totalBytes += min(len(line), maxLineBytes) + len("\n")
		if len(lines)-i > size.Lines || totalBytes > size.Bytes {
			return i + 1
		}
	}
	return 0
}

// publishedLines masks lines and bounds each. It masks them as one text, because a private
// key spans several.
func publishedLines(lines []string) (published []string, wereCut bool) {
	if len(lines) == 0 {
		return nil, false
	}
	published = strings.Split(Mask(strings.Join(lines, "\n")), "\n")
	for i, line := range published {
		if len(line) > maxLineBytes {
			published[i] = text.Cut(line, maxLineBytes)
			wereCut = true
		}
	}
	return published, wereCut
}

func publishedLine(line string) string { return text.Cut(Mask(line), maxLineBytes) }

// fitBytes drops lines from the start, since masking can make a line longer.
func fitBytes(lines []string, maxBytes int) []string {
	return lines[startOfLast(lines, Size{Lines: len(lines), Bytes: maxBytes}):]
}

func bytesOf(lines []string) int {
	total := 0
	for _, line := range lines {
		total += len(line) + len("\n")
	}
	return total
}
