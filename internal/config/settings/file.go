package settings

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/configfile"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// applyFile sets the flags that are still unset from the settings file.
func applyFile(flags *pflag.FlagSet, knownKeys []string, path string) error {
	content, err := configfile.Read(path)
	if err != nil {
		return usage.Errorf("--config: %w: give the path of a YAML file", err)
	}
	if err := applyYAML(flags, knownKeys, content); err != nil {
		return usage.Errorf("--config: %w", yamlfile.InFile(path, err))
	}
	return nil
}

func applyYAML(flags *pflag.FlagSet, knownKeys []string, content []byte) error {
	mapping, err := joinDocuments(content)
	if err != nil {
		return err
	}
	return yamlfile.EachPair(mapping, func(key, value *yaml.Node) error {
		name := key.Value
		// One settings file cannot name another.
		if name == FileFlag || !slices.Contains(knownKeys, name) {
			return fmt.Errorf("there is no setting %.80q: did you mean %q?", name, yamlfile.Nearest(name, knownKeys))
		}

		flag := flags.Lookup(name)
		forAnotherCommand := flag == nil
		if forAnotherCommand || flag.Changed || yamlfile.IsNull(value) {
			return nil
		}
		return setFlag(flags, flag, value)
	})
}

// joinDocuments returns the keys of all the file's documents as one mapping, so that
// a key that is set in two documents is refused like any other repeated key.
func joinDocuments(content []byte) (*yaml.Node, error) {
	joined := &yaml.Node{Kind: yaml.MappingNode}
	for top, err := range yamlfile.Documents(content) {
		if err != nil {
			return nil, err
		}
		if top.Kind != yaml.MappingNode && !yamlfile.IsNull(top) {
			return nil, yamlfile.At(top.Line, `expected settings like "cluster: prod"`)
		}
		err := yamlfile.EachMergedPair(top, func(key, value *yaml.Node) error {
			joined.Content = append(joined.Content, key, value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return joined, nil
}

// setFlag sets a flag to a value of the file: a table, a list or a single value.
func setFlag(flags *pflag.FlagSet, flag *pflag.Flag, value *yaml.Node) error {
	if table, isTable := flag.Value.(Table); isTable {
		return table.setFromFile(flag.Name, value)
	}
	list, takesList := flag.Value.(pflag.SliceValue)
	if !takesList || value.Kind != yaml.SequenceNode {
		return setScalar(flags, flag, value)
	}

	// The file's list replaces the flag's default, even if it is empty.
	_ = list.Replace(nil) // It cannot fail with nothing to parse.
	flag.Changed = true
	for _, item := range value.Content {
		if err := setScalar(flags, flag, yamlfile.Resolve(item)); err != nil {
			return err
		}
	}
	return nil
}

// setScalar gives a flag one value, as naming it once on the command line does.
func setScalar(flags *pflag.FlagSet, flag *pflag.Flag, value *yaml.Node) error {
	if value.Kind != yaml.ScalarNode {
		return fmt.Errorf("%s takes one value: %s", flag.Name, flag.Usage)
	}
	text := value.Value
	if flag.Value.Type() == "bool" {
		text = boolText(value)
	}
	if err := flags.Set(flag.Name, text); err != nil {
		return fmt.Errorf("%s: %s", flag.Name, Expected(flag, text))
	}
	return nil
}

// boolText turns YAML's words for true and false, such as yes and on, into those
// that pflag knows. Any other text is left for pflag to accept or refuse.
func boolText(value *yaml.Node) string {
	var parsed bool
	if err := value.Decode(&parsed); err != nil {
		return value.Value
	}
	return strconv.FormatBool(parsed)
}
