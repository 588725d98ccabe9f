package settings

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// lineError is a fault at a line of some YAML.
type lineError struct {
	line    int
	problem string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.problem) }

// At returns an error about a line of YAML.
func At(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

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
