// Package recording reads Kubernetes objects from saved kubectl output: watch events, single
// objects and lists, in JSON or YAML.
//
// Start with [Read]. It takes the file line by line (lines.go), splits it into documents
// (json.go, yaml.go), and finds the objects in each (objects.go). A list is read one member
// at a time (document.go), so that its size is not bound by that of an object (limits.go).
package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// Advice tells the user how to make a file that can be read. Most errors end with it.
const Advice = "save it with: kubectl get nodes,jobs,pods,events -o json " +
	"(add your workload's kind; to record a watch of one kind, -w --output-watch-events)"

// These recognize, by the first line, the files that people give by mistake.
var (
	gzipMagic      = []byte{0x1f}
	zipMagic       = []byte("PK\x03")
	tableHeader    = regexp.MustCompile(`^(NAMESPACE|NAME|EVENT|LAST SEEN)\s+[A-Z]+`)
	describeHeader = []byte("Name: ")
)

// Item is one version of one object.
type Item struct {
	Object metav1.Object
	// Watched says that the object came in a watch event, rather than alone or in a list.
	Watched bool
	// Deleted says that the watch event was of type DELETED.
	Deleted bool
	// Time is the latest timestamp in the object, not counting deadlines. A recording does
	// not say when each version was seen, so this stands in for that.
	Time time.Time
}

// Read calls found for each item as soon as it has been read, so r can be a live pipe.
// An error gives the file's name, the line, and what was expected there.
func Read(name string, r io.Reader, found func(Item)) error {
	in := newLineReader(r)
	firstLine, err := in.peekFirstLine()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s:1: expected Kubernetes objects, but it is empty; %s", name, Advice)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	if bytes.HasPrefix(firstLine, gzipMagic) || bytes.HasPrefix(firstLine, zipMagic) {
		return fmt.Errorf("%s:1: expected JSON or YAML, but it is compressed; unpack it first, as with gunzip", name)
	}
	// In UTF-16, every ASCII character comes with a NUL byte, which neither parser accepts.
	if bytes.ContainsRune(firstLine, 0) {
		return fmt.Errorf("%s:1: expected JSON or YAML, but it holds NUL bytes, "+
			"so it is probably UTF-16 with no byte order mark; "+
			"convert it to UTF-8 first, as with iconv -f UTF-16LE -t UTF-8 (or -f UTF-16BE)", name)
	}
	if output := humanReadableOutput(firstLine); output != "" {
		return fmt.Errorf("%s:%d: expected JSON or YAML, but this is %s; %s", name, in.currentLine(), output, Advice)
	}

	readDocuments := readYAML
	if firstLine[0] == '{' || firstLine[0] == '[' {
		readDocuments = readJSON
	}
	if err := readDocuments(in, found); err != nil {
		return fmt.Errorf("%w; %s", yamlfile.InFile(name, err), Advice)
	}
	return nil
}

// humanReadableOutput names the kind of kubectl output that begins with firstLine, if it is
// one that kubectl prints when -o is left out. Otherwise it returns "".
func humanReadableOutput(firstLine []byte) string {
	switch {
	case tableHeader.Match(firstLine):
		return "kubectl's table output"
	case bytes.HasPrefix(firstLine, describeHeader):
		return "the output of kubectl describe"
	}
	return ""
}
