package rules

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// costLimit stops an expression after about that many steps. It is a count
	// and not a time, so that the same event always gets the same verdict.
	costLimit = 20_000
	// namespaceName stands for "namespace", which CEL reserves.
	namespaceName = "nameSpace"
)

// Expr is a checked CEL expression.
type Expr struct {
	Source  string
	program cel.Program
	tree    ast.Expr
}

var environment = sync.OnceValue(func() *cel.Env {
	registry, err := types.NewRegistry()
	if err != nil {
		panic(err)
	}
	s := &schema{Provider: registry, structs: map[string]map[string]*types.FieldType{}}
	options := []cel.EnvOption{
		cel.CustomTypeProvider(s), ext.Strings(), cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for name, read := range variables {
		options = append(options, cel.Variable(name, s.declare(reflect.TypeOf(read(&Input{Event: &events.Event{}})))))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // It depends on no input.
	}
	return env
})

// Condition compiles a silence's expression, which is true or false of an alert.
func Condition(source string) (*Expr, error) {
	x, err := compile(source, cel.BoolType, false)
	if err == nil {
		err = x.fitsAlerts()
	}
	if err != nil {
		return nil, err
	}
	return x, nil
}

// fitsAlerts refuses the names that an alert never has, which would read as empty.
func (x *Expr) fitsAlerts() error {
	for _, name := range []string{"pod", "node", "event", "service", "resource", "watcher"} {
		if x.uses(name) {
			return fmt.Errorf("an alert has no %s: use cause.pod, cause.node or task.name", name)
		}
	}
	return nil
}

func (x *Expr) uses(name string) (found bool) {
	if x != nil {
		walk(x.tree, func(e ast.Expr) { found = found || e.Kind() == ast.IdentKind && e.AsIdent() == name })
	}
	return found
}

// stringOrWord matches what must be stepped over to find the bare word "namespace".
var stringOrWord = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\.?\w+`)

func compile(source string, want *cel.Type, trusted bool) (*Expr, error) {
	env := environment()
	parsed, issues := env.Parse(stringOrWord.ReplaceAllStringFunc(source, func(word string) string {
		if word == "namespace" {
			return namespaceName
		}
		return word
	}))
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if err := checkNames(parsed.NativeRep().Expr()); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if got := checked.OutputType(); !got.IsExactType(want) {
		return nil, fmt.Errorf("the expression gives %s, where %s is needed", got, want)
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if !trusted && !cheap(parsed.NativeRep().Expr()) {
		options = append(options, cel.CostLimit(costLimit))
	}
	program, err := env.Program(checked, options...)
	return &Expr{Source: strings.TrimSpace(source), program: program, tree: parsed.NativeRep().Expr()}, err
}

// comparisons take no more steps than their operands have bytes.
var comparisons = []string{
	operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.In, operators.Index, "startsWith", "endsWith",
}

// cheap reports an expression that only compares. Counting its steps would cost more than taking them.
func cheap(tree ast.Expr) bool {
	only := true
	walk(tree, func(e ast.Expr) {
		only = only && e.Kind() != ast.ComprehensionKind && (e.Kind() != ast.CallKind || slices.Contains(comparisons, e.AsCall().FunctionName()))
	})
	return only
}

var undeclared = regexp.MustCompile(`^undeclared reference to '(\w+)'`)

func firstIssue(issues *cel.Issues) error {
	message := issues.Errors()[0].Message
	if name := undeclared.FindStringSubmatch(message); name != nil {
		known := slices.AppendSeq(slices.Sorted(maps.Keys(variables)), slices.Values(slices.Sorted(maps.Keys(environment().Functions()))))
		nearest := yamlfile.Nearest(name[1], known)
		for _, holder := range []string{"pod", "cause", "alert", "task"} { // The last that has such a field wins.
			if _, issues := environment().Compile(holder + "." + name[1]); issues.Err() == nil {
				nearest = holder + "." + name[1]
			}
		}
		message = fmt.Sprintf("there is nothing named %q: did you mean %q? Text needs quotes", name[1], nearest)
	}
	return errors.New(strings.ReplaceAll(message, namespaceName, "namespace"))
}

// eval returns nil, and says why, if the expression fails on this input.
func (x *Expr) eval(name string, in *Input) any {
	out, _, err := x.program.Eval(activation{in})
	if err == nil {
		return out.Value()
	}
	if in.Failed != nil {
		in.Failed(name, err)
	}
	return nil
}

// Holds reports whether a condition is true of the input. A nil one always is.
// The name is for [Input.Failed].
func (x *Expr) Holds(name string, in *Input) bool { return x == nil || x.eval(name, in) == true }

// walk visits every node of an expression, operands first.
func walk(e ast.Expr, visit func(ast.Expr)) { ast.PostOrderVisit(e, ast.NewExprVisitor(visit)) }
