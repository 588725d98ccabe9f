package show

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

var (
	// unprintable matches what JSON lets stand but a terminal may act on, or YAML refuses.
	unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{2028}-\x{202e}\x{2066}-\x{2069}\x{feff}\x{fffe}\x{ffff}]`)
	word        = regexp.MustCompile(`^[A-Za-z][ -~]*$`)
	oldBoolean  = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// escape suits JSON and YAML's double quotes, whose readers get the same text back.
func escape(encoded []byte) []byte {
	return unprintable.ReplaceAllFunc(encoded, func(found []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(found)[0]) })
}

// JSON writes a value on one line.
func JSON(w io.Writer, value any) error {
	var line bytes.Buffer
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(escape(line.Bytes()))
	return err
}

// YAML writes a value as a document of its own, with the fields of its JSON.
func YAML(w io.Writer, value any) error {
	var buffer bytes.Buffer
	var doc yaml.Node
	if err := JSON(&buffer, value); err != nil {
		return err
	}
	if err := yaml.Unmarshal(buffer.Bytes(), &doc); err != nil {
		return err
	}
	relax(&doc)
	out := bytes.NewBufferString("---\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	if err := enc.Encode(&doc); err != nil {
		return err
	}
	if err := enc.Close(); err != nil {
		return err
	}
	_, err := w.Write(escape(out.Bytes()))
	return err
}

// relax drops JSON's brackets, and the quotes of strings that every reader takes rightly without.
func relax(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || word.MatchString(node.Value) && !oldBoolean.MatchString(node.Value) {
		node.Style = 0
	}
	for _, inner := range node.Content {
		relax(inner)
	}
}
