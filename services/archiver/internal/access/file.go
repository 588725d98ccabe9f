package access

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// fault is what is wrong at a line of the tokens file. It never quotes the
// file, where a slip can put a secret in any place.
type fault struct {
	line    int
	problem string
}

func at(node *yaml.Node, format string, args ...any) *fault {
	return &fault{node.Line, fmt.Sprintf(format, args...)}
}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+):`)

// parseTokens returns the tokens that are given and those of the file.
func parseTokens(path string, content []byte, given []token) ([]token, error) {
	var top *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
				path += ":" + line[1]
			}
			return nil, fmt.Errorf("%s: this is not valid YAML: indent with spaces, and put a secret that has punctuation in single quotes", path)
		}
		if node := doc.Content[0]; node.Tag != "!!null" && top != nil {
			return nil, fmt.Errorf("%s:%d: a second document begins: put every token in one list", path, node.Line)
		} else if node.Tag != "!!null" {
			top = node
		}
	}
	if top == nil {
		return nil, fmt.Errorf(`%s is empty, as a failed copy leaves it: write "tokens: []" for no tokens`, path)
	}
	tokens, bad := readTokens(top, given)
	if bad != nil {
		return nil, fmt.Errorf("%s:%d: %s", path, bad.line, bad.problem)
	}
	return tokens, nil
}

func readTokens(top *yaml.Node, given []token) ([]token, *fault) {
	keys, bad := mapping(top, "tokens")
	if bad != nil {
		return nil, bad
	}
	list := keys["tokens"]
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, at(top, `tokens must be a list, each entry starting with a dash; write "tokens: []" for none`)
	}
	tokens := slices.Clone(given)
	for _, entry := range list.Content {
		t, bad := readToken(entry)
		if bad != nil {
			return nil, bad
		}
		switch i := slices.IndexFunc(tokens, func(other token) bool { return other.digest == t.digest || other.name == t.name }); {
		case i >= len(given):
			return nil, at(entry, "the token on line %d has the same name or secret: give each its own", list.Content[i-len(given)].Line)
		case i >= 0:
			return nil, at(entry, "--api-token has the same secret: give each its own")
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

func readToken(entry *yaml.Node) (t token, bad *fault) {
	keys, bad := mapping(entry, "name", "secret", "sha256", "namespaces")
	if bad != nil {
		return t, bad
	}
	if t.name = scalar(keys["name"]); t.name == "" {
		return t, at(entry, "the token has no name: add one that says whose it is")
	}
	switch secret, sum := keys["secret"], keys["sha256"]; {
	case (secret == nil) == (sum == nil):
		return t, at(entry, "give the token either a secret or its sha256")
	case secret != nil:
		var err error
		if t.digest, err = digestOf(scalar(secret)); err != nil {
			return t, at(secret, "the secret %v", err)
		}
	default:
		raw, err := hex.DecodeString(scalar(sum))
		if err != nil || len(raw) != sha256.Size {
			return t, at(sum, "sha256 must be the 64 hexadecimal digits that `printf %%s \"$TOKEN\" | sha256sum` prints")
		}
		if t.digest = digest(raw); t.digest == sha256.Sum256(nil) {
			return t, at(sum, "this is the sha256 of nothing, as an unset variable gives: work it out again")
		}
	}
	if list := keys["namespaces"]; list != nil {
		t.namespaces, bad = readNamespaces(list)
	}
	return t, bad
}

// readNamespaces refuses an empty list, which could mean none or all.
func readNamespaces(list *yaml.Node) ([]string, *fault) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, at(list, "namespaces must be a list of at least one, like [ml, batch]; leave the key out to allow all")
	}
	var names []string
	for _, node := range list.Content {
		name := scalar(resolve(node))
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, at(node, "a namespace's name has only lower-case letters, digits and dashes; there are no wildcards")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// mapping refuses unknown keys: a misspelt "namespaces" would lift a token's limit.
func mapping(node *yaml.Node, known ...string) (map[string]*yaml.Node, *fault) {
	if node = resolve(node); node.Kind != yaml.MappingNode {
		return nil, at(node, "expected keys and values (the keys here: %s)", strings.Join(known, ", "))
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if !slices.Contains(known, key.Value) {
			return nil, at(key, "there is no such key (the keys here: %s)", strings.Join(known, ", "))
		}
		if values[key.Value] != nil {
			return nil, at(key, "%s is given twice: remove one, or start the next token with a dash", key.Value)
		}
		values[key.Value] = resolve(pair[1])
	}
	return values, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// scalar is the text as written, so that a secret of digits is not read as a number.
func scalar(node *yaml.Node) string {
	if node == nil || node.Kind != yaml.ScalarNode || node.Tag == "!!null" {
		return ""
	}
	return strings.TrimSpace(node.Value)
}
