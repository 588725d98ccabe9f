package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// LineError is a mistake at a known line of some YAML.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// At returns a [*LineError] with a formatted message.
func At(line int, format string, args ...any) error {
	return &LineError{Line: line, Err: fmt.Errorf(format, args...)}
}

// locate gives err the line of node. An error that has a line keeps it, since it
// comes from something inside the node and so is more exact.
func locate(node *yaml.Node, err error) error {
	if _, hasLine := errors.AsType[*LineError](err); hasLine {
		return err
	}
	return &LineError{Line: node.Line, Err: err}
}

// DuplicateKeyError says that a mapping has the same key twice. It comes wrapped in
// a [*LineError].
type DuplicateKeyError struct {
	// Key is the second occurrence.
	Key       *yaml.Node
	FirstLine int
}

func (e *DuplicateKeyError) Error() string {
	return fmt.Sprintf("%.80s is already set on line %d: remove one", e.Key.Value, e.FirstLine)
}

// SyntaxError says that some text is not YAML. Its message is the YAML library's,
// which may quote the text.
type SyntaxError struct {
	// Line is 0 if the library gives none.
	Line int
	err  error
}

// syntaxErrorLine finds the line, which the YAML library gives only in its message.
var syntaxErrorLine = regexp.MustCompile(`^yaml: line (\d+):`)

func newSyntaxError(err error) *SyntaxError {
	syntaxErr := &SyntaxError{err: err}
	if match := syntaxErrorLine.FindStringSubmatch(err.Error()); match != nil {
		syntaxErr.Line, _ = strconv.Atoi(match[1]) // The library printed it from an int.
	}
	return syntaxErr
}

func (e *SyntaxError) Error() string { return e.err.Error() }

// InFile puts a file's path into an error from reading that file. A [*LineError]
// takes the form that editors understand, as in "rules.yaml:12: the value is missing".
func InFile(path string, err error) error {
	if lineErr, ok := errors.AsType[*LineError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, lineErr.Line, lineErr.Err)
	}
	if syntaxErr, ok := errors.AsType[*SyntaxError](err); ok {
		return fmt.Errorf("%s is not valid YAML: %s", path, strings.TrimPrefix(syntaxErr.Error(), "yaml: "))
	}
	return fmt.Errorf("%s: %w", path, err)
}
