package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// yamlErrorPrefix captures the line number, which the YAML library gives only in an error's text.
var yamlErrorPrefix = regexp.MustCompile(`^yaml: line (\d+): `)

// yamlReader reads YAML documents, and joins those that listSplitter has cut a list into.
type yamlReader struct {
	in       *lineReader
	splitter *listSplitter
	found    func(Item)

	aliases yamlfile.AliasBudget
	// bytesCredited is how much of the file has been added to aliases.
	bytesCredited int64
	// list is the document that may still have more pieces, or nil.
	list *document
}

// readYAML reads until the file ends. Its error has the line at fault.
func readYAML(in *lineReader, found func(Item)) error {
	r := &yamlReader{in: in, splitter: &listSplitter{in: in}, found: found, aliases: maxObjectBytes}
	decoder := yaml.NewDecoder(r.splitter)
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return r.finishList()
		}
		if err != nil {
			return r.explain(err)
		}

		in.startObject()
		in.currentLine() // This lets it forget the earlier lines.
		r.splitter.forgetBefore(node.Line)
		if err := r.readPiece(node.Content[0]); err != nil {
			return err
		}
	}
}

// readPiece takes the top node of a document, as the parser sees them.
func (r *yamlReader) readPiece(top *yaml.Node) error {
	continuesList := r.list != nil && top.Tag == pieceTag
	if !continuesList {
		if err := r.finishList(); err != nil {
			return err
		}
	}

	if continuesList && top.Kind == yaml.SequenceNode {
		return r.addMembers(top.Content)
	}

	line := r.splitter.lineInFile(top.Line)
	text, err := r.toJSON(top)
	if err != nil {
		return err
	}
	value, err := decodeJSON(text)
	if err != nil || value == nil { // It is nil if there is nothing between two "---".
		return atLine(line, err)
	}

	fields, _ := value.(map[string]any)
	items, hasItems := fields[itemsKey]
	switch {
	case continuesList:
		maps.Copy(r.list.fields, fields)
		return r.finishList()
	case hasItems && items == nil:
		r.list = &document{line: line, fields: fields}
		return nil
	default:
		return atLine(line, findItems(value, r.found))
	}
}

func (r *yamlReader) addMembers(members []*yaml.Node) error {
	for _, member := range members {
		text, err := r.toJSON(member)
		if err != nil {
			return err
		}
		if err := r.list.addMember(r.splitter.lineInFile(member.Line), text); err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) finishList() error {
	if r.list == nil {
		return nil
	}
	list := r.list
	r.list = nil
	return list.finish(r.found)
}

// toJSON turns YAML's own types, such as timestamps, into Kubernetes's.
func (r *yamlReader) toJSON(node *yaml.Node) ([]byte, error) {
	credit := aliasedPerByte * (r.in.bytesLoaded - r.bytesCredited)
	r.aliases = min(r.aliases+yamlfile.AliasBudget(credit), maxObjectBytes)
	r.bytesCredited = r.in.bytesLoaded
	if err := r.aliases.Spend(node); err != nil {
		return nil, r.withLinesOfFile(node, err)
	}

	value, err := plainValue(node)
	if err != nil {
		return nil, r.withLinesOfFile(node, err)
	}
	text, err := json.Marshal(value)
	return text, atLine(r.splitter.lineInFile(node.Line), err)
}

// plainValue decodes a node. It leaves only single values to the YAML library, which takes time
// and memory by the square of a mapping's size.
func plainValue(node *yaml.Node) (any, error) {
	node = yamlfile.Resolve(node)
	switch node.Kind {
	case yaml.MappingNode:
		fields := map[string]any{}
		return fields, yamlfile.EachMergedPair(node, func(key, value *yaml.Node) (err error) {
			fields[key.Value], err = plainValue(value)
			return err
		})
	case yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, child := range node.Content {
			element, err := plainValue(child)
			if err != nil {
				return nil, err
			}
			elements[i] = element
		}
		return elements, nil
	default:
		var value any
		err := node.Decode(&value)
		return value, err
	}
}

// withLinesOfFile converts the lines in an error about a node from the parser's count.
func (r *yamlReader) withLinesOfFile(node *yaml.Node, err error) error {
	line := node.Line
	if lineErr, ok := errors.AsType[*yamlfile.LineError](err); ok {
		line, err = lineErr.Line, lineErr.Err
	}
	if repeated, ok := errors.AsType[*yamlfile.DuplicateKeyError](err); ok {
		repeated.FirstLine = r.splitter.lineInFile(repeated.FirstLine)
	}
	return atLine(r.splitter.lineInFile(line), err)
}

// explain turns the parser's error into one for the user, with the line at fault.
func (r *yamlReader) explain(decodeErr error) error {
	line := r.in.currentLine()
	if r.in.err != nil && !errors.Is(r.in.err, io.EOF) {
		return atLine(line, r.in.err)
	}

	problem := decodeErr.Error()
	if match := yamlErrorPrefix.FindStringSubmatch(problem); match != nil {
		parsersLine, _ := strconv.Atoi(match[1])
		line = r.splitter.lineInFile(parsersLine)
		problem = problem[len(match[0]):]
	}
	return atLine(line, fmt.Errorf("expected JSON or YAML, whole: %.200s", problem))
}
