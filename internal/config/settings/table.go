package settings

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// At forwards to [yamlfile.At].
func At(line int, format string, args ...any) error { return yamlfile.At(line, format, args...) }

// Table is a flag whose value is YAML. In the settings file it is written out
// in place, and checked there so that an error has the file's own line.
type Table struct {
	Text  *string
	Check func(*yaml.Node) error
}

// String implements pflag.Value.
func (t Table) String() string { return *t.Text }

// Type implements pflag.Value.
func (Table) Type() string { return "yaml" }

// Set implements pflag.Value. Whoever uses the text checks it.
func (t Table) Set(text string) error {
	*t.Text = text
	return nil
}

func (t Table) setNode(node *yaml.Node) error {
	var plain any // Anchors may be elsewhere in the file.
	if err := errors.Join(t.Check(node), node.Decode(&plain)); err != nil {
		return err
	}
	text, err := yaml.Marshal(plain)
	*t.Text = string(text)
	return err
}
