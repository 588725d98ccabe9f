package yamlfile

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// topNode returns the top node of the last document in text.
func topNode(t *testing.T, text string) *yaml.Node {
	t.Helper()
	var last *yaml.Node
	for top, err := range Documents([]byte(text)) {
		if err != nil {
			t.Fatal(err)
		}
		last = top
	}
	return last
}

func wantError(t *testing.T, text string, err error, want string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("%q: got %v, want %s", text, err, want)
	}
}

func TestDocumentsEndsAtASyntaxError(t *testing.T) {
	var values []string
	var errs []error
	for top, err := range Documents([]byte("one\n---\n---\nthree\n---\nkey: @\n---\nfive")) {
		if err != nil {
			errs = append(errs, err)
			continue
		}
		values = append(values, top.Value)
	}

	if want := []string{"one", "", "three"}; !slices.Equal(values, want) {
		t.Errorf("got the documents %q, want %q", values, want)
	}
	if len(errs) != 1 {
		t.Fatalf("got the errors %v, want one", errs)
	}
	if syntaxErr, ok := errors.AsType[*SyntaxError](errs[0]); !ok || syntaxErr.Line != 6 {
		t.Errorf("got %#v, want a syntax error on line 6", errs[0])
	}
}

func TestOnlyEachMergedPairExpandsTheMergeKey(t *testing.T) {
	list := topNode(t, "- &base {z: base, b: base, a: &value base}\n- {b: own, <<: *base, c: *value}")
	mapping := list.Content[1]
	var visited []string
	record := func(key, value *yaml.Node) error {
		visited = append(visited, key.Value+"="+value.Value)
		return nil
	}

	err := EachPair(mapping, record)
	if want := []string{"b=own", "<<=", "c=base"}; err != nil || !slices.Equal(visited, want) {
		t.Errorf("EachPair: got %q, %v; want %q", visited, err, want)
	}

	visited = nil
	err = EachMergedPair(mapping, record)
	if want := []string{"b=own", "c=base", "a=base", "z=base"}; err != nil || !slices.Equal(visited, want) {
		t.Errorf("EachMergedPair: got %q, %v; want %q", visited, err, want)
	}

	if text, found := Lookup(mapping, "z"); !found || text != "base" {
		t.Errorf("Lookup of a merged key: got %q, %v", text, found)
	}
	if text, found := Lookup(mapping, "absent"); found {
		t.Errorf("Lookup of an absent key: got %q", text)
	}
}

func TestARepeatedKeyIsRefusedWithBothLines(t *testing.T) {
	const text = "a: 1\nb: 2\na: 3"
	err := EachPair(topNode(t, text), func(_, _ *yaml.Node) error { return nil })

	wantError(t, text, err, "line 3: a is already set on line 1")
	if _, ok := errors.AsType[*DuplicateKeyError](err); !ok {
		t.Errorf("got %#v, want a DuplicateKeyError", err)
	}
}

func TestInFile(t *testing.T) {
	tests := []struct {
		err  error
		want string
	}{
		{err: At(3, "it is %s", "wrong"), want: "f.yaml:3: it is wrong"},
		{err: newSyntaxError(errors.New("yaml: line 2: a tab")), want: "f.yaml is not valid YAML: line 2: a tab"},
		{err: errors.New("it is wrong"), want: "f.yaml: it is wrong"},
	}
	for _, test := range tests {
		if got := InFile("f.yaml", test.err).Error(); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestNearest(t *testing.T) {
	candidates := []string{"user", "infrastructure", "unknown", "cat", "car"}
	tests := []struct{ why, word, want string }{
		{why: "a letter is missing", word: "unknwn", want: "unknown"},
		{why: "case is ignored", word: "USER", want: "user"},
		{why: "the word is cut short", word: "infra", want: "infrastructure"},
		{why: "the first wins a tie", word: "cab", want: "cat"},
	}
	for _, test := range tests {
		if got := Nearest(test.word, candidates); got != test.want {
			t.Errorf("%s: %q gave %q, want %q", test.why, test.word, got, test.want)
		}
	}
}
