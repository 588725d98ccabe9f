package recording

import (
	"bytes"
	"errors"
	"fmt"
)

// A file may be of any size. But what is parsed in one piece is limited: an object, or what a
// list has besides its members. The API server itself takes no object above 3 MiB.
const (
	maxObjectBytes = 16 << 20
	// maxObjectMarks is needed too, because a value of two bytes takes hundreds in memory.
	maxObjectMarks = 1_000_000
	// valueMarks are the characters of which every value in JSON or YAML needs at least one.
	valueMarks = ",:-?[{"
)

// A list is kept in memory until it ends.
const (
	// MaxListItems is twice the pods that a cluster may have.
	MaxListItems = 300_000
	maxListBytes = 1 << 30
)

// maxContainerLogBytes limits a log in `kubectl cluster-info dump`, which is only skipped.
const maxContainerLogBytes = 1 << 30

// In YAML, aliases may stand for aliasedPerByte times the text that has been read, and for
// maxObjectBytes at a time.
const aliasedPerByte = 10

var (
	errLargeObject   = errors.New("expected a Kubernetes object, but this is larger than 16 MiB")
	errTooManyValues = errors.New("expected a Kubernetes object, but this has over a million values")
	errLargeList     = fmt.Errorf("expected a list of at most %d objects and 1 GiB: split it, as by namespace",
		MaxListItems)
	errLargeLog = errors.New("expected the end of a container's log, but it is larger than 1 GiB")
)

// objectSize measures the text of an object while it is read.
type objectSize struct {
	bytes, marks int
}

// add returns an error once the object is past a limit.
func (s *objectSize) add(text []byte) error {
	s.bytes += len(text)
	for i := range len(valueMarks) {
		s.marks += bytes.Count(text, []byte{valueMarks[i]})
	}

	if s.bytes > maxObjectBytes {
		return errLargeObject
	}
	if s.marks > maxObjectMarks {
		return errTooManyValues
	}
	return nil
}
