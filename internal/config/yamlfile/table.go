// Package yamlfile reads the tables that users extend in their settings,
// strictly, with the line of whatever is wrong.
package yamlfile

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Row is a table's row, which can say what it lacks.
type Row interface{ Check() error }

// Parse reads a YAML list of rows. Empty text has none.
func Parse[T Row](text string) ([]T, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || len(doc.Content) == 0 {
		return nil, err
	}
	return Decode[T](doc.Content[0])
}

// Must is Parse for a built-in table.
func Must[T Row](text string) []T {
	rows, err := Parse[T](text)
	if err != nil {
		panic(err)
	}
	return rows
}

// Decode reads the rows of a list.
func Decode[T Row](list *yaml.Node) ([]T, error) {
	if list.Kind != yaml.SequenceNode {
		return nil, At(list.Line, "expected a list, each entry starting with a dash")
	}
	rows := make([]T, len(list.Content))
	for i, node := range list.Content {
		if err := checkShape(node, reflect.TypeFor[T]()); err != nil {
			return nil, err
		}
		if err := node.Decode(&rows[i]); err != nil {
			return nil, err
		}
		if err := rows[i].Check(); err != nil {
			return nil, At(node.Line, "%v", err)
		}
	}
	return rows, nil
}

// checkShape refuses unknown keys, and values of the wrong form.
func checkShape(node *yaml.Node, t reflect.Type) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	_, readsItself := reflect.New(t).Interface().(yaml.Unmarshaler)
	switch {
	case readsItself:
		return node.Decode(reflect.New(t).Interface())
	case t.Kind() == reflect.Slice && node.Kind != yaml.SequenceNode:
		return At(node.Line, "expected a list, like [a, b]")
	case t.Kind() == reflect.Slice:
		for _, each := range node.Content {
			if err := checkShape(each, t.Elem()); err != nil {
				return err
			}
		}
		return nil
	case t.Kind() != reflect.Struct:
		err := node.Decode(reflect.New(t).Interface())
		if _, mistyped := err.(*yaml.TypeError); mistyped { //nolint:errorlint // Decode returns it bare.
			return At(node.Line, "%.60q is not a valid %s", node.Value, strings.ToLower(cmp.Or(t.Name(), t.Kind().String())))
		}
		return err
	}
	var keys []string
	for field := range t.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	if node.Kind != yaml.MappingNode {
		return At(node.Line, "expected keys and values; the keys are %s", strings.Join(keys, ", "))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		i := slices.Index(keys, pair[0].Value)
		if i < 0 {
			return At(pair[0].Line, "there is no key %.60q: did you mean %q?", pair[0].Value, Nearest(pair[0].Value, keys))
		}
		if err := checkShape(pair[1], t.Field(i).Type); err != nil {
			return err
		}
	}
	return nil
}

// Pattern is a regular expression in Go's syntax. It is nil inside if left out.
type Pattern struct{ *regexp.Regexp }

// UnmarshalYAML compiles the pattern.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind != yaml.ScalarNode {
		return At(node.Line, "expected a regular expression: put it in single quotes")
	}
	if p.Regexp, err = regexp.Compile(node.Value); err != nil {
		return At(node.Line, "%.80q is not a regular expression: %s", node.Value, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return nil
}
