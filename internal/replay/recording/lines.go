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

var newline = []byte("\n")

// maxPartBytes is how much of a line is loaded at a time. A whole list can be on one line.
const maxPartBytes = 64 << 10

// lineReader is the io.Reader that the JSON and YAML parsers read from. It can turn a parser's
// byte offset into a line number. It also replaces each line of a container's log with an
// empty one, which both parsers skip, and fails once an object is past its limits.
type lineReader struct {
	in *bufio.Reader
	// dropBlankLines leaves such lines out, though they still count in line numbers.
	dropBlankLines bool
	// pending has been loaded from in, but not yet returned.
	pending []byte
	// err is why nothing more can be loaded.
	err error

	// lineHasText is set in the middle of a line, once any of it has been kept.
	lineHasText    bool
	inContainerLog bool
	logBytes       int
	object         objectSize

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
	return &lineReader{in: bufio.NewReaderSize(transform.NewReader(r, toUTF8), maxPartBytes)}
}

func isByteOrderMark(r rune) bool { return r == '\uFEFF' }

// startObject says that the parser is done with an object, so the limits apply afresh.
func (r *lineReader) startObject() { r.object = objectSize{} }

// peekFirstLine returns the start of the first line that is not blank, trimmed. It consumes nothing.
func (r *lineReader) peekFirstLine() ([]byte, error) {
	for {
		part, err := r.load()
		if err != nil {
			return nil, err
		}
		r.pending = append(r.pending, part...)
		if trimmed := bytes.TrimSpace(part); len(trimmed) > 0 {
			return bytes.Clone(trimmed), nil
		}
	}
}

// Read implements io.Reader. It loads one line at most, so it never waits on a pipe for more.
func (r *lineReader) Read(p []byte) (n int, err error) {
	if len(r.pending) == 0 {
		if r.pending, err = r.load(); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.pending)
	r.pending = r.pending[n:]
	r.bytesReturned += int64(n)
	return n, nil
}

// next is Read for a caller that wants one line, or part of a long one, at a time. The result
// is valid until the next call.
func (r *lineReader) next() ([]byte, error) {
	if len(r.pending) == 0 {
		return r.load()
	}
	part := r.pending
	if end := bytes.IndexByte(part, '\n'); end >= 0 {
		part = part[:end+1]
	}
	r.pending = r.pending[len(part):]
	return part, nil
}

// load returns the next line, or the next part of a long one. The result is never empty, and
// is valid until the next call.
func (r *lineReader) load() ([]byte, error) {
	for r.err == nil {
		var part []byte
		if part, r.err = r.readPart(); r.err != nil {
			break
		}
		if r.err = r.object.add(part); r.err != nil {
			break
		}

		isDropped := r.dropBlankLines && !r.lineHasText && len(bytes.TrimSpace(part)) == 0
		if !isDropped {
			r.bytesLoaded += int64(len(part))
			r.lineHasText = true
		}
		if bytes.HasSuffix(part, newline) {
			r.newlines = append(r.newlines, r.bytesLoaded-1)
			r.lineHasText = false
		}
		if !isDropped {
			return part, nil
		}
	}
	return nil, r.err
}

// readPart reads up to a newline, or maxPartBytes. For a line of a container's log, it gives an empty line.
func (r *lineReader) readPart() ([]byte, error) {
	part, err := r.in.ReadSlice('\n')
	if len(part) == 0 {
		if r.inContainerLog {
			return nil, errors.New("expected the end of a container's log, but the file is cut off")
		}
		return nil, err
	}

	if !r.inContainerLog && !r.lineHasText && bytes.HasPrefix(part, containerLogStart) {
		r.inContainerLog = true
		r.logBytes = 0
	}
	if r.inContainerLog {
		return newline, r.skipLogLine(part)
	}
	return part, nil
}

// skipLogLine reads the rest of the line that starts with part, and notes whether the log ends in it.
// The end is in the middle of a line if the log has no final newline.
func (r *lineReader) skipLogLine(part []byte) error {
	// The end may also fall across two parts, so each is searched with the last bytes of the one before.
	var window []byte
	for len(part) > 0 {
		r.logBytes += len(part)
		if r.logBytes > maxContainerLogBytes {
			return errLargeLog
		}
		overlap := window[max(len(window)-len(containerLogEnd), 0):]
		window = append(append(window[:0], overlap...), part...)
		if bytes.Contains(window, containerLogEnd) {
			r.inContainerLog = false
		}
		if bytes.HasSuffix(part, newline) {
			break
		}
		part, _ = r.in.ReadSlice('\n') // An error leaves it empty, and comes again with the next read.
	}
	return nil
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
