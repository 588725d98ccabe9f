package recording

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sort"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// text reads a file as UTF-8, whatever its byte order mark says, and keeps
// track of lines. It blanks the container logs that kubectl cluster-info dump
// puts between its lists.
type text struct {
	in      *bufio.Reader
	pending []byte
	inLogs  bool

	offset   int64   // bytes given out
	lines    int     // newlines before those in breaks
	breaks   []int64 // where the later ones are
	buffered int64   // bytes taken from in
}

var (
	bom       = []byte("\uFEFF")
	logsStart = []byte("==== START logs for ")
	logsEnd   = []byte("==== END logs for ")
)

func newText(r io.Reader) *text {
	in := bufio.NewReader(r)
	fallback := unicode.UTF8.NewDecoder()
	if head, _ := in.Peek(2); len(head) == 2 && head[0] != 0 && head[1] == 0 {
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return &text{in: bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(fallback)))}
}

// firstLine skips blank lines and returns the next one without consuming it.
func (t *text) firstLine() ([]byte, error) {
	var blank []byte
	for {
		if err := t.fill(); err != nil {
			return nil, err
		}
		if line := bytes.TrimSpace(t.pending); len(line) > 0 {
			t.pending = append(blank, t.pending...)
			return line, nil
		}
		blank, t.pending = append(blank, t.pending...), nil
	}
}

func (t *text) fill() error {
	line, err := t.in.ReadBytes('\n')
	if len(line) == 0 && t.inLogs {
		return errors.New("expected the end of a container's log, but the file is cut off")
	}
	if len(line) == 0 {
		return err
	}
	ends := bytes.HasSuffix(line, []byte("\n"))
	line = bytes.TrimPrefix(line, bom) // Files that were joined keep theirs.
	if t.inLogs = t.inLogs || bytes.HasPrefix(line, logsStart); t.inLogs {
		t.inLogs, line, ends = !bytes.Contains(line, logsEnd), []byte("\n"), true
	}
	t.pending, t.buffered = line, t.buffered+int64(len(line))
	if ends {
		t.breaks = append(t.breaks, t.buffered-1)
	}
	return nil
}

func (t *text) Read(p []byte) (int, error) {
	for len(t.pending) == 0 {
		if err := t.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, t.pending)
	t.pending, t.offset = t.pending[n:], t.offset+int64(n)
	return n, nil
}

// lineAt is the line of a byte. Offsets must not go back from call to call.
func (t *text) lineAt(offset int64) int {
	passed := sort.Search(len(t.breaks), func(i int) bool { return t.breaks[i] >= offset })
	t.lines, t.breaks = t.lines+passed, t.breaks[passed:]
	return t.lines + 1
}
