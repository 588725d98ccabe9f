// Package yamlfile reads the YAML that people write to configure Taskwire: the
// --config file, the tables inside it, the rules file and the tokens file. It is
// strict, so that a typo is an error and not a setting that is silently ignored,
// and its errors give the line.
//
// This file has what every reader starts from: [Documents], and [EachPair] to walk
// a mapping. Two styles of reading are built on them:
//
//   - table.go decodes a list into structs by their yaml tags. See [Parse].
//   - reader.go calls a function for each key, for files in which the allowed keys
//     or their defaults depend on other keys. See [Fields].
//
// Many errors quote the file. The reader of a file that holds secrets must keep to
// this file's functions, and reword [SyntaxError] and [DuplicateKeyError].
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
)

// Documents yields the top node of each document in content. Documents are
// separated by "---". The sequence ends at the first error: a [*SyntaxError], or one
// from [AliasBudget.Spend].
func Documents(content []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		decoder := yaml.NewDecoder(bytes.NewReader(content))
		aliases := AliasBudget(maxAliasedBytes)
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, newSyntaxError(err))
				return
			}
			if err := aliases.Spend(&document); err != nil {
				yield(nil, err)
				return
			}
			if !yield(document.Content[0], nil) {
				return
			}
		}
	}
}

// EachPair calls visit with each key of a mapping and its value, in the file's
// order, and with an alias replaced by the value that it stands for. The merge key
// "<<" is a key like any other here; [EachMergedPair] expands it.
//
// It stops at the first error, and gives it the key's line unless it has its own.
// A key that is repeated is a [*DuplicateKeyError]. The caller checks that the node
// is a mapping, since it can best say what was expected.
func EachPair(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	lineOfKey := map[string]int{}
	// A mapping's content alternates between keys and values.
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := Resolve(mapping.Content[i]), Resolve(mapping.Content[i+1])
		if firstLine, repeated := lineOfKey[key.Value]; repeated {
			return locate(key, &DuplicateKeyError{Key: key, FirstLine: firstLine})
		}
		lineOfKey[key.Value] = key.Line

		if err := visit(key, value); err != nil {
			return locate(key, err)
		}
	}
	return nil
}

// Resolve returns the node that an alias such as *defaults stands for, or the node
// itself if it is no alias.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a node is YAML's null, as an empty document is, or the
// value of a key with nothing after its colon.
func IsNull(node *yaml.Node) bool {
	return node.Tag == "!!null"
}
