package settings

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// Table is a flag whose value is YAML, such as --workloads. On the command line and
// in the environment the value is a string. In the settings file it is written out
// in place, as part of that file's own YAML.
type Table struct {
	// Text receives the value.
	Text *string
	// Check validates a value from the settings file before it is turned into text,
	// so that an error has a line of that file.
	Check func(*yaml.Node) error
}

// String implements pflag.Value.
func (t Table) String() string { return *t.Text }

// Type implements pflag.Value.
func (Table) Type() string { return "yaml" }

// Set implements pflag.Value. It leaves checking the text to the code that uses it.
func (t Table) Set(text string) error {
	*t.Text = text
	return nil
}

// setFromFile sets the table to the value that the settings file has under key.
func (t Table) setFromFile(key string, value *yaml.Node) error {
	err := t.Check(value)
	if lineErr, ok := errors.AsType[*yamlfile.LineError](err); ok {
		return yamlfile.At(lineErr.Line, "%s: %w", key, lineErr.Err)
	}
	if err != nil {
		return err
	}

	// The anchors of the table's aliases may be outside it.
	expanded, err := yamlfile.Expand(value)
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(expanded)
	if err != nil {
		return err
	}
	return t.Set(string(text))
}
