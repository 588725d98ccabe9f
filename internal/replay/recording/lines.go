package recording

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// `kubectl cluster-info dump` prints each container's log between these two lines.
var (
	containerLogStart = []byte("==== START logs for ")
	containerLogEnd   = []byte("==== END logs for ")
)

// lineReader is the io.Reader that the JSON and YAML parsers read from. It can turn a parser's
// byte offset into a line number. It also replaces each line of a container's log with an
// empty one, which both parsers skip.
type lineReader struct {
	in *bufio.Reader
	// pending has been loaded from in, but not yet returned by Read.
	pending        []byte
	inContainerLog bool

	bytesLoaded   int64
	bytesReturned int64
	// newlines holds the offsets of the newlines that lineAt has not passed yet, and
	// linesPassed counts the earlier ones. This way an endless pipe needs little memory.
	newlines    []int64
	linesPassed int
}

// newLineReader reads UTF-8, or UTF-16 that starts with a byte order mark, as PowerShell
// writes it. It drops the marks that are left in the middle when files are joined with cat.
func newLineReader(r io.Reader) *lineReader {
	toUTF8 := transform.Chain(
		unicode.BOMOverride(unicode.UTF8.NewDecoder()),
		runes.Remove(runes.Predicate(isByteOrderMark)),
	)
	return &lineReader{in: bufio.NewReader(transform.NewReader(r, toUTF8))}
}

func isByteOrderMark(r rune) bool { return r == '\uFEFF' }

// peekFirstLine returns the first line that is not blank, trimmed. It consumes nothing.
func (r *lineReader) peekFirstLine() ([]byte, error) {
	for {
		line, err := r.loadLine()
		if err != nil {
			return nil, err
		}
		r.pending = append(r.pending, line...)
		if trimmed := bytes.TrimSpace(line); len(trimmed) > 0 {
			return trimmed, nil
		}
	}
}

// Read implements io.Reader. It loads one line at most, so it never waits on a pipe for more.
func (r *lineReader) Read(p []byte) (int, error) {
	if len(r.pending) == 0 {
		line, err := r.loadLine()
		if err != nil {
			return 0, err
		}
		r.pending = line
	}

	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	r.bytesReturned += int64(n)
	return n, nil
}

// loadLine returns the next line, with its newline if it has one. The line is never empty.
func (r *lineReader) loadLine() ([]byte, error) {
	line, err := r.in.ReadBytes('\n')
	if len(line) == 0 {
		if r.inContainerLog {
			return nil, errors.New("expected the end of a container's log, but the file is cut off")
		}
		return nil, err
	}

	if r.inContainerLog || bytes.HasPrefix(line, containerLogStart) {
		// The end is in the middle of a line if the log has no final newline.
		r.inContainerLog = !bytes.Contains(line, containerLogEnd)
		line = []byte("\n")
	}

	r.bytesLoaded += int64(len(line))
	if bytes.HasSuffix(line, []byte("\n")) {
		r.newlines = append(r.newlines, r.bytesLoaded-1)
	}
	return line, nil
}

// lineAt returns the number of the line that holds the byte at offset, counting from 1.
// It forgets the lines before that one, so offsets must not decrease from call to call.
func (r *lineReader) lineAt(offset int64) int {
	passed, _ := slices.BinarySearch(r.newlines, offset)
	r.newlines = r.newlines[passed:]
	r.linesPassed += passed
	return r.linesPassed + 1
}

// currentLine returns the number of the line that was loaded last.
func (r *lineReader) currentLine() int { return r.lineAt(r.bytesLoaded - 1) }
