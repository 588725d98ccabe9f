package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// tokensFile is what a valid tokens file allows.
type tokensFile struct {
	// tokens has the token of --api-token, followed by the file's.
	tokens []token
	groups groupNamespaces
}

// parseTokensFile reads a file such as this, which may leave out one of its two lists:
//
//	tokens:
//	  - name: ops
//	    secret: 4f1c...
//	  - name: ml-team
//	    sha256: 9b7e...
//	    namespaces: [ml, batch]
//	groups:
//	  - name: ml
//	    namespaces: [ml]
//
// No error may quote the file, because a mistake can put a secret anywhere in it, even in
// the place of a key. That is why this code does not use yamlfile.Fields.
func parseTokensFile(path string, content []byte, flagTokens []token) (*tokensFile, error) {
	document, err := onlyDocument(content)
	if syntaxErr, ok := errors.AsType[*yamlfile.SyntaxError](err); ok {
		return nil, invalidYAMLError(path, syntaxErr.Line)
	}
	if err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	if document == nil {
		return nil, fmt.Errorf(`%s is empty, as a failed copy leaves it: write "tokens: []" for no tokens`, path)
	}

	parsed, err := readDocument(document, flagTokens)
	if err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	return parsed, nil
}

// onlyDocument returns the one document that is not empty, or nil if there is none.
func onlyDocument(content []byte) (*yaml.Node, error) {
	var only *yaml.Node
	for document, err := range yamlfile.Documents(content) {
		if err != nil {
			return nil, err
		}
		if yamlfile.IsNull(document) {
			continue
		}
		if only != nil {
			return nil, yamlfile.At(document.Line, "a second document begins: put every token in one list")
		}
		only = document
	}
	return only, nil
}

// invalidYAMLError stands in for the YAML library's message, which may quote the file. The
// line is 0 if it is not known.
func invalidYAMLError(path string, line int) error {
	err := errors.New("this is not valid YAML: " +
		"indent with spaces, and put a secret that has punctuation in single quotes")
	if line != 0 {
		err = &yamlfile.LineError{Line: line, Err: err}
	}
	return yamlfile.InFile(path, err)
}

// readDocument reads the file's two lists.
func readDocument(document *yaml.Node, flagTokens []token) (*tokensFile, error) {
	values, err := readMapping(document, "tokens", "groups")
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, yamlfile.At(document.Line, `there is no list of tokens or groups: write "tokens: []" for none`)
	}

	tokens, err := readTokens(values["tokens"], flagTokens)
	if err != nil {
		return nil, err
	}
	groups, err := readGroups(values["groups"])
	if err != nil {
		return nil, err
	}
	return &tokensFile{tokens: tokens, groups: groups}, nil
}

// readTokens reads the file's list of tokens, which is nil if it has none, and returns them
// after flagTokens. No two tokens may share a name or a secret.
func readTokens(list *yaml.Node, flagTokens []token) ([]token, error) {
	if list == nil {
		return flagTokens, nil
	}
	if list.Kind != yaml.SequenceNode {
		return nil, yamlfile.At(list.Line,
			`tokens must be a list, each entry starting with a dash; write "tokens: []" for none`)
	}

	// fileTokens[i] is read from list.Content[i].
	var fileTokens []token
	for _, entry := range list.Content {
		next, err := readToken(entry)
		if err != nil {
			return nil, err
		}
		clashes := func(other token) bool { return other.digest == next.digest || other.name == next.name }
		if slices.ContainsFunc(flagTokens, clashes) {
			return nil, yamlfile.At(entry.Line, "--api-token has the same secret: give each its own")
		}
		if i := slices.IndexFunc(fileTokens, clashes); i >= 0 {
			return nil, yamlfile.At(entry.Line,
				"the token on line %d has the same name or secret: give each its own", list.Content[i].Line)
		}
		fileTokens = append(fileTokens, next)
	}
	return slices.Concat(flagTokens, fileTokens), nil
}

// readToken reads one entry of the list.
func readToken(entry *yaml.Node) (token, error) {
	values, err := readMapping(entry, "name", "secret", "sha256", "namespaces")
	if err != nil {
		return token{}, err
	}
	name := scalarText(values["name"])
	if name == "" {
		return token{}, yamlfile.At(entry.Line, "the token has no name: add one that says whose it is")
	}

	var sum digest
	switch secret, hexSum := values["secret"], values["sha256"]; {
	case secret != nil && hexSum == nil:
		sum, err = readSecret(secret)
	case secret == nil && hexSum != nil:
		sum, err = readSHA256(hexSum)
	default:
		err = yamlfile.At(entry.Line, "give the token either a secret or its sha256")
	}
	if err != nil {
		return token{}, err
	}

	namespaces, err := readNamespaces(values["namespaces"])
	if err != nil {
		return token{}, err
	}
	return token{caller: caller{name: name, namespaces: namespaces}, digest: sum}, nil
}

func readSecret(node *yaml.Node) (digest, error) {
	sum, err := digestOfSecret(scalarText(node))
	if err != nil {
		return digest{}, yamlfile.At(node.Line, "the secret %w", err)
	}
	return sum, nil
}

func readSHA256(node *yaml.Node) (digest, error) {
	const command = `printf %s "$TOKEN" | sha256sum`
	decoded, err := hex.DecodeString(scalarText(node))
	if err != nil || len(decoded) != sha256.Size {
		return digest{}, yamlfile.At(node.Line, "sha256 must be the 64 hexadecimal digits that `%s` prints", command)
	}

	// The digest of an empty secret would admit every request that has no token.
	sum := digest(decoded)
	if sum == sha256.Sum256(nil) {
		return digest{}, yamlfile.At(node.Line,
			"this is the sha256 of nothing, as an unset variable gives: work it out again")
	}
	return sum, nil
}

// readNamespaces returns a token's or a group's namespaces, sorted and without repeats. If the
// key was left out it returns nil, which allows all. It refuses an empty list, which could have
// been meant as none or as all.
func readNamespaces(list *yaml.Node) ([]string, error) {
	if list == nil {
		return nil, nil
	}
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, yamlfile.At(list.Line,
			"namespaces must be a list of at least one, like [ml, batch]; leave the key out to allow all")
	}

	var names []string
	for _, item := range list.Content {
		name := scalarText(yamlfile.Resolve(item))
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			return nil, yamlfile.At(item.Line,
				"a namespace's name has only lower-case letters, digits and dashes; there are no wildcards")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// readMapping returns a mapping's values by key. It refuses keys that are not known: were a
// misspelled "namespaces" ignored, its token could read everything.
func readMapping(node *yaml.Node, knownKeys ...string) (map[string]*yaml.Node, error) {
	keyList := strings.Join(knownKeys, ", ")
	node = yamlfile.Resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, yamlfile.At(node.Line, "expected keys and values (the keys here: %s)", keyList)
	}

	values := map[string]*yaml.Node{}
	err := yamlfile.EachPair(node, func(key, value *yaml.Node) error {
		if !slices.Contains(knownKeys, key.Value) {
			return yamlfile.At(key.Line, "there is no such key (the keys here: %s)", keyList)
		}
		values[key.Value] = value
		return nil
	})
	if repeated, ok := errors.AsType[*yamlfile.DuplicateKeyError](err); ok {
		// This key is no secret: its first occurrence was found among knownKeys.
		key := repeated.Key
		return nil, yamlfile.At(key.Line,
			"%s is given twice: remove one, or start the next entry with a dash", key.Value)
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}

// scalarText returns a single value as it is written, so that a secret of digits is not
// read as a number. It returns "" for anything else, and for a key that was left out.
func scalarText(node *yaml.Node) string {
	if node == nil || node.Kind != yaml.ScalarNode || yamlfile.IsNull(node) {
		return ""
	}
	return strings.TrimSpace(node.Value)
}
