package yamlfile

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Pattern is a field of a [Row] that holds a regular expression in Go's syntax. Its
// Regexp is nil if the key is left out.
type Pattern struct{ *regexp.Regexp }

// UnmarshalYAML compiles the pattern.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) error {
	// Without quotes, YAML reads a pattern such as [a-z] as a list.
	if node.Kind != yaml.ScalarNode {
		return At(node.Line, "expected a regular expression: put it in single quotes")
	}
	compiled, err := regexp.Compile(node.Value)
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), "error parsing regexp: ")
		return At(node.Line, "%.80q is not a regular expression: %s", node.Value, reason)
	}
	p.Regexp = compiled
	return nil
}
