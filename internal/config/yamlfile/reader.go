package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Reader reads one value of a file, usually into a variable that it was made with.
// Its error needs no line: [Fields.Read] and [Each] add that.
type Reader func(*yaml.Node) error

// Fields are the keys that a mapping may have, each with the reader of its value:
//
//	err := yamlfile.Fields{
//		"name":     yamlfile.String(&route.Name),
//		"continue": yamlfile.Bool(&route.Continue),
//	}.Read(node)
//
// The reader of a key that is left out is not called, so its variable keeps whatever
// default it had.
type Fields map[string]Reader

// Read reads a mapping, merged keys included, and refuses any key that is not among
// the fields. Its error is a [*LineError].
func (f Fields) Read(mapping *yaml.Node) error {
	return EachMergedPair(mapping, func(key, value *yaml.Node) error {
		read, known := f[key.Value]
		if !known {
			return OneOf("key", key.Value, slices.Sorted(maps.Keys(f)))
		}
		return read(value)
	})
}

// Skip is a [Reader] that accepts any value and does nothing with it.
func Skip(*yaml.Node) error { return nil }

// Each reads every item of a list with readItem. A single value counts as a list of
// one, and null as an empty list.
func Each(readItem Reader) Reader {
	return func(node *yaml.Node) error {
		items := node.Content
		if node.Kind != yaml.SequenceNode && !IsNull(node) {
			items = []*yaml.Node{node}
		}
		for _, item := range items {
			if err := readItem(Resolve(item)); err != nil {
				return locate(item, err)
			}
		}
		return nil
	}
}

// Scalar passes a single value to parse as it is written, even if it looks like a
// number. It refuses a list, a mapping and null.
func Scalar(parse func(text string) error) Reader {
	return func(node *yaml.Node) error {
		// YAML's own tags start with "!!". Any other is most likely an expression
		// such as !initial that was left without quotes.
		hasCustomTag := strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!")
		switch {
		case hasCustomTag:
			return errors.New(`YAML reads a leading "!" as a tag: put the value in quotes`)
		case node.Kind != yaml.ScalarNode:
			return errors.New("expected one value, not a list or a mapping: put it in quotes if it is text")
		case IsNull(node):
			return errors.New("the value is missing: give one, or remove the key")
		}
		return parse(node.Value)
	}
}

// String reads any single value as text.
func String(target *string) Reader {
	return Scalar(func(text string) error {
		*target = text
		return nil
	})
}

// Enum reads one of the allowed words. The noun is for the error, as in [OneOf].
func Enum[T ~string](target *T, noun string, allowed ...string) Reader {
	return Scalar(func(word string) error {
		*target = T(word)
		return OneOf(noun, word, allowed)
	})
}

// Strings reads a list in place of the target's old content. Each item must pass
// check, unless that is nil. An empty list leaves the target empty but not nil, so
// that it can be told from a key that was left out.
func Strings(target *[]string, check func(item string) error) Reader {
	readItems := Each(Scalar(func(item string) error {
		*target = append(*target, item)
		if check == nil {
			return nil
		}
		return check(item)
	}))
	return func(node *yaml.Node) error {
		*target = []string{}
		return readItems(node)
	}
}

// Bool reads true or false, or one of YAML's other words for them, such as yes.
func Bool(target *bool) Reader {
	return func(node *yaml.Node) error {
		if err := unquoted(node).Decode(target); err != nil {
			return fmt.Errorf("%.80q is not true or false", node.Value)
		}
		return nil
	}
}

// Count reads a whole number that is not negative.
func Count(target *int) Reader {
	return func(node *yaml.Node) error {
		err := unquoted(node).Decode(target)
		if err != nil || *target < 0 {
			return fmt.Errorf("%.80q is not a whole number, 0 or more", node.Value)
		}
		return nil
	}
}

// unquoted returns a node as if it had no quotes, so that "3" decodes as 3 does.
func unquoted(node *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: node.Kind, Value: node.Value}
}
