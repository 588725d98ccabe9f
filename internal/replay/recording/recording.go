// Package recording reads Kubernetes objects from files as people save them:
// watch events, single objects and lists, in JSON or YAML.
package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Advice is how to make a file that can be read.
const Advice = "save it with: kubectl get nodes,jobs,pods,events -o json (add your workload's kind; to record a watch of one kind, -w --output-watch-events)"

// Item is one version of one object.
type Item struct {
	Object metav1.Object
	// Watched says that it came in a watch event, not a dump.
	Watched bool
	Deleted bool
	// Time is the greatest timestamp in the object, deadlines aside.
	Time time.Time
}

// Read calls found for each item as soon as it has been read. An error gives
// the name, the line and what was expected.
func Read(name string, r io.Reader, found func(Item)) error {
	in := newText(r)
	read := readYAML
	start, err := in.firstLine()
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s:1: expected Kubernetes objects, but it is empty; %s", name, Advice)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case start[0] == '{', start[0] == '[':
		read = readJSON
	case start[0] == 0x1f, bytes.HasPrefix(start, []byte("PK\x03")):
		return fmt.Errorf("%s:1: expected JSON or YAML, but it is compressed; unpack it first, as with gunzip", name)
	case table.Match(start):
		return fmt.Errorf("%s:%d: expected JSON or YAML, but this is kubectl's table output; %s", name, in.lineAt(in.buffered-1), Advice)
	case bytes.HasPrefix(start, []byte("Name: ")):
		return fmt.Errorf("%s:%d: expected JSON or YAML, but this is the output of kubectl describe; %s", name, in.lineAt(in.buffered-1), Advice)
	}
	if line, err := read(in, found); err != nil {
		return fmt.Errorf("%s:%d: %w; %s", name, line, err, Advice)
	}
	return nil
}

var table = regexp.MustCompile(`^(NAMESPACE|NAME|EVENT|LAST SEEN)\s+[A-Z]+`)

func readJSON(in *text, found func(Item)) (int, error) {
	dec := json.NewDecoder(in)
	for {
		var raw json.RawMessage
		err := dec.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err != nil {
			return locate(in, dec, err)
		}
		line := in.lineAt(dec.InputOffset() - int64(len(raw)))
		var doc any
		if err := decodeJSON(raw, &doc); err != nil {
			return line, err
		}
		if err := unpack(doc, found); err != nil {
			return line, err
		}
	}
}

// locate finds the line of a syntax error. The decoder's own offset leaves out
// what it has skipped, so the faulty value is scanned again.
func locate(in *text, dec *json.Decoder, err error) (int, error) {
	rest, _ := io.ReadAll(dec.Buffered())
	begin := in.lineAt(dec.InputOffset() + int64(len(rest)-len(bytes.TrimLeft(rest, " \t\r\n"))))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return in.lineAt(in.offset - 2), fmt.Errorf("expected the rest of the object that starts on line %d, but the file is cut off", begin)
	}
	syntax := new(json.SyntaxError)
	if !errors.As(err, &syntax) || !errors.As(json.Unmarshal(rest, new(any)), &syntax) {
		return begin, err
	}
	line := in.lineAt(dec.InputOffset() + syntax.Offset - 1)
	if line > begin && bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`{"`)) && line == begin+1 {
		line = begin // One object a line, and this one is cut short.
	}
	return line, fmt.Errorf("expected JSON: %w", syntax)
}

var yamlError = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s*)?line (\d+): `)

func readYAML(in *text, found func(Item)) (int, error) {
	dec := yaml.NewDecoder(bufio.NewReader(in))
	for {
		var node yaml.Node
		var doc any
		err := dec.Decode(&node)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err == nil {
			err = node.Decode(&doc)
		}
		if err != nil {
			line, problem := max(node.Line, 1), err.Error()
			if m := yamlError.FindStringSubmatch(problem); m != nil {
				_, _ = fmt.Sscan(m[1], &line)
				problem = problem[len(m[0]):]
			}
			return line, fmt.Errorf("expected JSON or YAML, whole: %s", problem)
		}
		if doc == nil {
			continue
		}
		raw, err := json.Marshal(doc)
		if err == nil {
			doc = nil
			err = decodeJSON(raw, &doc)
		}
		if err == nil {
			err = unpack(doc, found)
		}
		if err != nil {
			return node.Content[0].Line, err
		}
	}
}
