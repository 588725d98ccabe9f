// Package settings fills in the flags that the command line left unset: from
// the environment, and then from a YAML file whose keys are the flags' names.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// FileFlag is the flag that names the settings file.
const FileFlag = "config"

// Variable is the environment variable of a flag.
func Variable(flag string) string {
	return "TASKWIRE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Apply completes flags. One file can serve every command, so it may hold any
// of the known keys, whether or not this command has such a flag.
func Apply(flags *pflag.FlagSet, known []string) error {
	var err error
	flags.VisitAll(func(f *pflag.Flag) {
		if value := os.Getenv(Variable(f.Name)); value != "" && !f.Changed && err == nil {
			if flags.Set(f.Name, value) != nil {
				err = usage.Errorf("%s: %s", Variable(f.Name), Expected(f, value))
			}
		}
	})
	if path, _ := flags.GetString(FileFlag); err == nil && path != "" {
		return applyFile(flags, known, path)
	}
	return err
}

// Expected says what a flag takes in place of a value that it refused.
func Expected(f *pflag.Flag, value string) string {
	want := map[string]string{
		"duration": "a duration: write it like 90s or 2m",
		"length":   "a length of time above zero: write it like 36h or 90d",
		"time":     "a time: write it like 2h, 7d, 2026-12-25, '2026-12-25 03:12' or 2026-12-25T03:12:00Z",
		"bool":     "true or false",
		"int":      "a whole number",
		"int64":    "a whole number",
	}[f.Value.Type()]
	if want == "" {
		want = "valid: " + f.Usage
	}
	return fmt.Sprintf("%.80q is not %s", value, want)
}

func applyFile(flags *pflag.FlagSet, known []string, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return usage.Errorf("--config: %w: give the path of a YAML file", err)
	}
	seen := map[string]int{}
	for dec := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return usage.Errorf("--config: %s is not valid YAML: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		top := doc.Content[0]
		if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
			return usage.Errorf("--config: %s:%d: expected settings like \"cluster: prod\"", path, top.Line)
		}
		for pair := range slices.Chunk(top.Content, 2) {
			key, value := pair[0], pair[1]
			err := set(flags, known, key.Value, value)
			if line := seen[key.Value]; line != 0 {
				err = fmt.Errorf("%s is already set on line %d: remove one", key.Value, line)
			}
			if inside := new(yamlfile.LineError); errors.As(err, &inside) {
				return usage.Errorf("--config: %s:%d: %s: %s", path, inside.Line, key.Value, inside.Err)
			}
			if seen[key.Value] = key.Line; err != nil {
				return usage.Errorf("--config: %s:%d: %w", path, key.Line, err)
			}
		}
	}
}

func set(flags *pflag.FlagSet, known []string, key string, value *yaml.Node) error {
	if !slices.Contains(known, key) || key == FileFlag {
		return fmt.Errorf("there is no setting %.80q: did you mean %q?", key, Nearest(key, known))
	}
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	f := flags.Lookup(key)
	if f == nil || f.Changed || value.Tag == "!!null" {
		return nil
	}
	if table, ok := f.Value.(Table); ok {
		return table.setNode(value)
	}
	values := []*yaml.Node{value}
	list, isList := f.Value.(pflag.SliceValue)
	if isList && value.Kind == yaml.SequenceNode {
		values, f.Changed = value.Content, true
		_ = list.Replace(nil) // It cannot fail with nothing to parse.
	}
	for _, each := range values {
		text := each.Value
		if flag := false; f.Value.Type() == "bool" && each.Decode(&flag) == nil {
			text = fmt.Sprint(flag) // YAML also has yes and on.
		}
		if each.Kind != yaml.ScalarNode {
			return fmt.Errorf("%s takes one value: %s", key, f.Usage)
		}
		if flags.Set(key, text) != nil {
			return fmt.Errorf("%s: %s", key, Expected(f, text))
		}
	}
	return nil
}

// Nearest forwards to [yamlfile.Nearest].
func Nearest(word string, candidates []string) string { return yamlfile.Nearest(word, candidates) }
