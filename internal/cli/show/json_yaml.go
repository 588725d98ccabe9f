package show

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// unprintable matches the characters that JSON allows unescaped, but that a terminal may act on or YAML refuses.
var unprintable = regexp.MustCompile(`[` +
	`\x{7f}-\x{9f}` + // DEL and the C1 controls
	`\x{61c}\x{200e}\x{200f}\x{2066}-\x{2069}` + // marks and isolates that change the direction of text
	`\x{2028}-\x{202e}` + // line and paragraph separators, and overrides of direction
	`\x{feff}\x{fffe}\x{ffff}` + // the byte order mark and noncharacters
	`]`)

var (
	// simpleText matches printable ASCII that starts with a letter, so that no parser takes it for a number or a date.
	simpleText = regexp.MustCompile(`^[A-Za-z][ -~]*$`)
	// yaml11Boolean matches the words that a YAML 1.1 parser reads as booleans unless they are quoted.
	yaml11Boolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// JSON writes a value on one line.
func JSON(w io.Writer, value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(escapeUnprintable(line.Bytes()))
	return err
}

// YAML writes a value as a YAML document of its own. It goes by way of JSON, so that the fields have the same names
// and order in both formats.
func YAML(w io.Writer, value any) error {
	var asJSON bytes.Buffer
	if err := JSON(&asJSON, value); err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(asJSON.Bytes(), &document); err != nil {
		return err
	}
	dropJSONStyle(&document)

	asYAML := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(asYAML)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := w.Write(escapeUnprintable(asYAML.Bytes()))
	return err
}

// escapeUnprintable replaces each unprintable character by its \uXXXX escape. Such characters occur only inside
// double quotes, where parsers of both JSON and YAML turn the escape back into the character.
func escapeUnprintable(encoded []byte) []byte {
	return unprintable.ReplaceAllFunc(encoded, func(character []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
	})
}

// dropJSONStyle removes JSON's brackets and braces, and the quotes of strings that every parser reads correctly
// without them.
func dropJSONStyle(node *yaml.Node) {
	isCollection := node.Kind != yaml.ScalarNode
	if isCollection || isSafeUnquoted(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		dropJSONStyle(child)
	}
}

func isSafeUnquoted(value string) bool {
	return simpleText.MatchString(value) && !yaml11Boolean.MatchString(value)
}
