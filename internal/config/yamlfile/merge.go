package yamlfile

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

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

	ownKeys := map[string]bool{}
	var merged map[string]yaml.Node
	err := eachRawPair(mapping, func(key, value *yaml.Node) error {
		ownKeys[key.Value] = true
		if key.Tag != "!!merge" {
			return visit(key, Resolve(value))
		}
		// Decoding a mapping of this pair alone lets the YAML library do the merge,
		// which may involve a list of mappings and further merges inside them.
		onlyMerge := yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
		return onlyMerge.Decode(&merged)
	})
	if err != nil {
		return err
	}

	for _, name := range slices.Sorted(maps.Keys(merged)) {
		if ownKeys[name] {
			continue
		}
		value := merged[name]
		if err := visit(&yaml.Node{Value: name}, Resolve(&value)); err != nil {
			return locate(&value, err)
		}
	}
	return nil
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
