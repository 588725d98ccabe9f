package yamlfile

import "go.yaml.in/yaml/v3"

const (
	// maxAliasedBytes is how much all the aliases in a file of settings may stand for.
	maxAliasedBytes = 2 << 20
	// bytesPerNode is what each key, value and list counts for, besides its text.
	bytesPerNode = 16
	// maxDepth also stops an alias that is inside its own anchor.
	maxDepth = 1000
)

// AliasBudget is how many more bytes aliases may stand for. A few lines of aliases can stand for gigabytes, and the
// YAML library limits only their number.
type AliasBudget int

// Spend takes what a document's aliases stand for from the budget. After it has returned nil, the document can be
// walked through its aliases. Its errors are of type [*LineError], and do not quote the document.
func (b *AliasBudget) Spend(document *yaml.Node) error {
	return b.spend(document, nil, 0)
}

// spend walks a node. via is the outermost alias that has led to it, or nil.
func (b *AliasBudget) spend(node, via *yaml.Node, depth int) error {
	if depth > maxDepth {
		return At(node.Line, "this is nested more than %d deep, or contains itself: look for a stray alias", maxDepth)
	}
	if via == nil && node.Kind == yaml.AliasNode {
		via = node
	}
	node = Resolve(node)
	if via != nil {
		*b -= AliasBudget(bytesPerNode + len(node.Value))
		if *b < 0 {
			return At(via.Line, "the aliases stand for too much text: use fewer, or shorten their anchors")
		}
	}

	for _, child := range node.Content {
		if err := b.spend(child, via, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Expand returns a copy of a node that stands by itself: it has no aliases, merge keys, comments or styles.
func Expand(node *yaml.Node) (*yaml.Node, error) {
	node = Resolve(node)
	expanded := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value}
	add := func(children ...*yaml.Node) error {
		for _, child := range children {
			child, err := Expand(child)
			if err != nil {
				return err
			}
			expanded.Content = append(expanded.Content, child)
		}
		return nil
	}

	if node.Kind == yaml.MappingNode {
		return expanded, EachMergedPair(node, func(key, value *yaml.Node) error { return add(key, value) })
	}
	return expanded, add(node.Content...)
}
