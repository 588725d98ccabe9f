package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// lineError is a fault at a known line of the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

// at gives an error its line, unless it has a more exact one.
func at(n *yaml.Node, err error) error {
	if located := new(lineError); err == nil || errors.As(err, &located) {
		return err
	}
	return &lineError{n.Line, err}
}

// reader reads one value of the file into its place.
type reader func(*yaml.Node) error

// keys are what a mapping may hold.
type keys map[string]reader

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// pairs visits a mapping's entries, those that "<<" merges in included.
func pairs(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n = resolve(n); n.Kind != yaml.MappingNode && n.Tag != "!!null" {
		return at(n, errors.New(`expected keys and values, like "name: x"`))
	}
	var merged map[string]yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if line := seen[key.Value]; line != 0 {
			return at(key, fmt.Errorf("%.80s is already set on line %d: remove one", key.Value, line))
		}
		var err error
		if seen[key.Value] = key.Line; key.Tag == "!!merge" {
			err = (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(&merged)
		} else {
			err = visit(key, resolve(pair[1]))
		}
		if err != nil {
			return at(key, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		if value := merged[name]; seen[name] == 0 {
			if err := visit(&yaml.Node{Value: name}, resolve(&value)); err != nil {
				return at(&value, err)
			}
		}
	}
	return nil
}

func (k keys) read(n *yaml.Node) error {
	return pairs(n, func(key, value *yaml.Node) error {
		if err := oneOf("key", key.Value, slices.Sorted(maps.Keys(k))); err != nil {
			return err
		}
		return k[key.Value](value)
	})
}

// peek returns the text under one key of a mapping, or nothing.
func peek(n *yaml.Node, name string) (found string) {
	_ = pairs(n, func(key, value *yaml.Node) error { // Whoever reads it all reports its faults.
		if key.Value == name {
			found = value.Value
		}
		return nil
	})
	return found
}

// each reads a list, or one item that stands for a list of one.
func each(item reader) reader {
	return func(n *yaml.Node) error {
		items := n.Content
		if n.Kind != yaml.SequenceNode && n.Tag != "!!null" {
			items = []*yaml.Node{n}
		}
		for _, one := range items {
			if err := item(resolve(one)); err != nil {
				return at(one, err)
			}
		}
		return nil
	}
}

func scalar(take func(string) error) reader {
	return func(n *yaml.Node) error {
		switch {
		case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
			return errors.New(`YAML reads a leading "!" as a tag: put the value in quotes`)
		case n.Kind != yaml.ScalarNode:
			return errors.New("expected one value, not a list or a mapping: put it in quotes if it is text")
		case n.Tag == "!!null":
			return errors.New("the value is missing: give one, or remove the key")
		}
		return take(n.Value)
	}
}

func word[T ~string](to *T, what string, allowed ...string) reader {
	return scalar(func(s string) error {
		if *to = T(s); allowed == nil {
			return nil
		}
		return oneOf(what, s, allowed)
	})
}

// list reads words, each of which must pass the check.
func list(to *[]string, check func(string) error) reader {
	return func(n *yaml.Node) error {
		*to = []string{}
		return each(scalar(func(s string) error {
			*to = append(*to, s)
			return check(s)
		}))(n)
	}
}

func flag(to *bool) reader {
	return func(n *yaml.Node) error {
		if (&yaml.Node{Kind: n.Kind, Value: n.Value}).Decode(to) != nil { // Without its quotes, if it has any.
			return fmt.Errorf("%.80q is not true or false", n.Value)
		}
		return nil
	}
}

func number(to *int) reader {
	return func(n *yaml.Node) error {
		if (&yaml.Node{Kind: n.Kind, Value: n.Value}).Decode(to) != nil || *to < 0 {
			return fmt.Errorf("%.80q is not a whole number, 0 or more", n.Value)
		}
		return nil
	}
}

func duration(to *time.Duration) reader {
	return scalar(func(s string) (err error) {
		*to, err = ParseDuration(s)
		return err
	})
}

// ParseDuration reads what time.ParseDuration does, and days, as in 7d or 1d12h.
func ParseDuration(s string) (time.Duration, error) {
	days, rest, ok := strings.Cut(s, "d")
	if !ok {
		days, rest = "0", s
	} else if rest == "" {
		rest = "0"
	}
	whole, err1 := time.ParseDuration(days + "h")
	part, err2 := time.ParseDuration(rest)
	if err1 != nil || err2 != nil || whole < 0 || part < 0 || whole > 3650*time.Hour {
		return 0, fmt.Errorf("%.80q is not a duration: write it like 90s, 2m or 7d", s)
	}
	return 24*whole + part, nil
}
