package yamlfile

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// mergeTag is the tag of the key "<<".
const mergeTag = "!!merge"

// EachMergedPair is [EachPair] for a mapping that may take keys from others, as
// {<<: *defaults, name: b} does. It visits the mapping's own keys first, and then,
// in alphabetical order, the merged keys that those do not override.
//
// Null counts as an empty mapping, and any other kind of node is refused.
func EachMergedPair(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	mapping = Resolve(mapping)
	if mapping.Kind != yaml.MappingNode && !IsNull(mapping) {
		return At(mapping.Line, `expected keys and values, like "name: x"`)
	}

	var merge *yaml.Node
	err := EachPair(mapping, func(key, value *yaml.Node) error {
		if key.Tag == mergeTag {
			merge = value
			return nil
		}
		return visit(key, value)
	})
	if err != nil || merge == nil {
		return err
	}

	merged, err := mergedPairs(merge)
	if err != nil {
		return err
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		delete(merged, Resolve(mapping.Content[i]).Value)
	}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		pair := merged[name]
		if err := visit(pair.key, pair.value); err != nil {
			return locate(pair.key, err)
		}
	}
	return nil
}

type pair struct{ key, value *yaml.Node }

// mergedPairs returns, by name, the keys that the value of a "<<" brings in. That value is a mapping, or a list of
// mappings of which the earlier win. The YAML library could do this, but takes time by the square of their number.
func mergedPairs(merge *yaml.Node) (map[string]pair, error) {
	sources := []*yaml.Node{merge}
	if merge.Kind == yaml.SequenceNode {
		sources = merge.Content
	}

	merged := map[string]pair{}
	for _, source := range slices.Backward(sources) {
		if Resolve(source).Kind != yaml.MappingNode {
			return nil, At(source.Line, `"<<" takes a mapping or a list of mappings, like "<<: *defaults"`)
		}
		err := EachMergedPair(source, func(key, value *yaml.Node) error {
			merged[key.Value] = pair{key: key, value: value}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// Lookup returns the text under one key of a mapping, merged keys included. It is
// for a key that decides how the others are read, such as a sink's type. It ignores
// mistakes in the mapping, which reading the whole of it reports.
func Lookup(mapping *yaml.Node, name string) (text string, found bool) {
	_ = EachMergedPair(mapping, func(key, value *yaml.Node) error {
		if key.Value == name {
			text = value.Value
			found = true
		}
		return nil
	})
	return text, found
}
