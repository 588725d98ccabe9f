package recording

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// yamlErrorPrefix captures the line number, which the YAML library gives only in an error's text.
var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s*)?line (\d+): `)

// readYAML reads YAML documents until the file ends. If it fails, it also returns the line
// at fault.
func readYAML(in *lineReader, found func(Item)) (errorLine int, err error) {
	decoder := yaml.NewDecoder(bufio.NewReader(in))
	for {
		// Decoding into a node first gives us the document's line.
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err != nil {
			return explainYAMLError(&node, err)
		}
		var document any
		if err := node.Decode(&document); err != nil {
			return explainYAMLError(&node, err)
		}
		if document == nil {
			continue // There is nothing between two "---".
		}

		// Going through JSON turns YAML's own types, such as timestamps, into Kubernetes's.
		startLine := node.Content[0].Line
		asJSON, err := json.Marshal(document)
		if err != nil {
			return startLine, err
		}
		if err := findItemsInJSON(asJSON, found); err != nil {
			return startLine, err
		}
	}
}

// explainYAMLError returns the line at which decoding node failed, and an error for the user.
func explainYAMLError(node *yaml.Node, decodeErr error) (errorLine int, err error) {
	errorLine = max(node.Line, 1)
	problem := decodeErr.Error()
	if match := yamlErrorPrefix.FindStringSubmatch(problem); match != nil {
		errorLine, _ = strconv.Atoi(match[1])
		problem = problem[len(match[0]):]
	}
	return errorLine, fmt.Errorf("expected JSON or YAML, whole: %s", problem)
}
