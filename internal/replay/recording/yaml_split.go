package recording

import (
	"bytes"
	"slices"
)

// pieceTag marks a document that goes on from the one before it.
const pieceTag = "!piece"

var (
	itemsLine     = []byte(itemsKey + ":")
	documentStart = []byte("--- " + pieceTag + "\n")
)

// listSplitter is the io.Reader that the YAML parser reads from. That parser keeps a whole
// document in memory, at about twenty times its size. So listSplitter cuts a list, as kubectl
// prints it, into several documents by adding lines:
//
//	apiVersion: v1
//	items:
//	--- !piece       (added)
//	- kind: Pod
//	--- !piece       (added)
//	- kind: Pod
//	--- !piece       (added)
//	kind: List
//
// Any other text passes unchanged.
type listSplitter struct {
	in *lineReader
	// pending has been taken from in, but not yet returned by Read.
	pending   []byte
	isMidLine bool
	// lines counts the lines that have been started, with the added ones.
	lines int

	// inItems is set from the line "items:" up to the next key.
	inItems bool
	// memberIndent is the column of the members' dashes, or -1 before the first member.
	memberIndent int

	// added holds the numbers of the added lines that forgetBefore has not passed yet, and
	// addedEarlier counts the others.
	added        []int
	addedEarlier int
}

// Read implements io.Reader.
func (s *listSplitter) Read(p []byte) (int, error) {
	if len(s.pending) == 0 {
		part, err := s.in.next()
		if err != nil {
			return 0, err
		}
		s.pending = part
		if !s.isMidLine {
			s.startLine(part)
		}
		s.isMidLine = !bytes.HasSuffix(part, newline)
	}

	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

func (s *listSplitter) startLine(line []byte) {
	s.lines++
	if s.startsDocument(line) {
		s.added = append(s.added, s.lines)
		s.lines++
		s.pending = slices.Concat(documentStart, line)
	}
}

// startsDocument follows the file line by line, and reports whether to cut before this one.
func (s *listSplitter) startsDocument(line []byte) bool {
	text := bytes.TrimSpace(line)
	if len(text) == 0 || text[0] == '#' {
		return false
	}
	indent := len(line) - len(bytes.TrimLeft(line, " "))
	if !s.inItems {
		s.inItems = indent == 0 && bytes.Equal(text, itemsLine)
		s.memberIndent = -1
		return false
	}

	isEntry := string(text) == "-" || bytes.HasPrefix(text, []byte("- "))
	switch {
	case s.memberIndent < 0:
		s.inItems = isEntry
		s.memberIndent = indent
		return isEntry
	case isEntry && indent == s.memberIndent:
		return true
	case indent > 0:
		return false
	default:
		s.inItems = false
		endsDocument := bytes.HasPrefix(text, []byte("---")) || bytes.HasPrefix(text, []byte("..."))
		return !endsDocument
	}
}

// lineInFile converts the number of a line from the parser's count.
func (s *listSplitter) lineInFile(line int) int {
	before, _ := slices.BinarySearch(s.added, line)
	return max(line-before-s.addedEarlier, 1)
}

// forgetBefore keeps an endless pipe from filling the memory. Earlier lines can no longer be converted.
func (s *listSplitter) forgetBefore(line int) {
	passed, _ := slices.BinarySearch(s.added, line)
	s.added = s.added[passed:]
	s.addedEarlier += passed
}
