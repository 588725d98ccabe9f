package vocabulary

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestTheListsHoldEveryConstant(t *testing.T) {
	declared := declaredConstants(t)
	for typeName, listed := range map[string][]string{
		"CauseCode": Strings(Causes),
		"Fault":     Strings(Faults),
		"Severity":  Strings(Severities),
		"State":     Strings(slices.Concat(PodStates, TaskStates)),
		"Kind":      Strings(Kinds),
		"Type":      Strings(Types),
	} {
		if len(declared[typeName]) == 0 {
			t.Errorf("found no constants of type events.%s", typeName)
		}
		for _, value := range declared[typeName] {
			if !slices.Contains(listed, value) {
				t.Errorf("the events.%s %q is not listed: add it to vocabulary.go", typeName, value)
			}
		}
	}
}

func TestVerbsAreThoseOfOneKind(t *testing.T) {
	if got, want := Verbs(events.KindAlert), []string{"opened", "updated", "resolved"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// declaredConstants reads the source of pkg/events, and returns the values of its
// string constants by the name of their type.
func declaredConstants(t *testing.T) map[string][]string {
	t.Helper()
	paths, err := filepath.Glob("../../../pkg/events/*.go")
	if err != nil {
		t.Fatal(err)
	}
	values := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue || len(spec.Values) != 1 {
				continue
			}
			typeName, hasType := spec.Type.(*ast.Ident)
			literal, isLiteral := spec.Values[0].(*ast.BasicLit)
			if !hasType || !isLiteral {
				continue
			}
			if value, err := strconv.Unquote(literal.Value); err == nil {
				values[typeName.Name] = append(values[typeName.Name], value)
			}
		}
	}
	return values
}
