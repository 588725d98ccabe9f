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

// costLimit stops a user's expression after about that many steps. It is a count and
// not a time, so that the same event always gets the same result.
const costLimit = 20_000

// origin says who wrote an expression. Counting steps slows evaluation down, so the
// built-in rules, which are known to be short, run without costLimit.
type origin int

const (
	fromUser origin = iota
	fromBuiltin
)

// environment holds the variables, types and functions that every expression may use.
// Building it depends on no input, so a failure is a bug.
var environment = sync.OnceValue(func() *cel.Env {
	registry, err := types.NewRegistry()
	if err != nil {
		panic(err)
	}
	eventSchema := &schema{Provider: registry, structs: map[string]map[string]*types.FieldType{}}

	options := []cel.EnvOption{
		cel.CustomTypeProvider(eventSchema),
		ext.Strings(),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	emptyInput := &Input{Event: &events.Event{}}
	for name, read := range variables {
		goType := reflect.TypeOf(read(emptyInput))
		options = append(options, cel.Variable(name, eventSchema.declare(goType)))
	}

	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err)
	}
	return env
})

// absentFromAlerts are the variables for which an alert event has no data.
var absentFromAlerts = []string{
	"pod", "node", "event", "service", "resource", "watcher", "interruption", "recentInterruptions",
}

// Condition compiles a condition on alerts, such as a silence's or a route's. It
// refuses the variables that an alert never has, since they would just read as empty.
func Condition(source string) (*Expr, error) {
	condition, err := compile(source, cel.BoolType, fromUser)
	if err != nil {
		return nil, err
	}
	for _, variable := range absentFromAlerts {
		if condition.uses(variable) {
			return nil, fmt.Errorf("an alert has no %s: use cause.pod, cause.node or task.name", variable)
		}
	}
	return condition, nil
}

// compile parses and checks an expression that must give a value of resultType.
func compile(source string, resultType *cel.Type, from origin) (*Expr, error) {
	env := environment()
	parsed, issues := env.Parse(renameNamespace(source))
	if issues.Err() != nil {
		return nil, explainFirstIssue(issues)
	}
	tree := parsed.NativeRep().Expr()

	// This comes before CEL's own check, whose messages for typos help less.
	if err := checkTypos(tree); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, explainFirstIssue(issues)
	}
	if got := checked.OutputType(); !got.IsExactType(resultType) {
		return nil, fmt.Errorf("the expression gives %s, where %s is needed", got, resultType)
	}

	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if from == fromUser && !onlyCompares(tree) {
		options = append(options, cel.CostLimit(costLimit))
	}
	program, err := env.Program(checked, options...)
	if err != nil {
		return nil, err
	}
	return &Expr{Source: strings.TrimSpace(source), program: program, tree: tree}, nil
}

// stringOrWord matches a quoted string, or a word with the dot before it if it has one.
var stringOrWord = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\.?\w+`)

// renameNamespace replaces the variable "namespace", which CEL would refuse as a
// reserved word, by namespaceVariable. It leaves the word alone inside a string, and
// as the name of a field.
func renameNamespace(source string) string {
	return stringOrWord.ReplaceAllStringFunc(source, func(token string) string {
		if token == "namespace" {
			return namespaceVariable
		}
		return token
	})
}

// comparisons are the functions that take no more steps than their operands have bytes.
var comparisons = []string{
	operators.Equals, operators.NotEquals,
	operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot,
	operators.In, operators.Index,
	"startsWith", "endsWith",
}

// onlyCompares reports whether an expression has no loops, and calls nothing but
// comparisons. Counting its steps would cost more than taking them.
func onlyCompares(tree ast.Expr) bool {
	for _, node := range nodesOf(tree) {
		if node.Kind() == ast.ComprehensionKind {
			return false
		}
		if node.Kind() == ast.CallKind && !slices.Contains(comparisons, node.AsCall().FunctionName()) {
			return false
		}
	}
	return true
}

// undeclaredName finds the name in CEL's message for an unknown variable or function.
var undeclaredName = regexp.MustCompile(`^undeclared reference to '(\w+)'`)

// explainFirstIssue turns the first of CEL's complaints into an error for the user.
func explainFirstIssue(issues *cel.Issues) error {
	message := issues.Errors()[0].Message
	if match := undeclaredName.FindStringSubmatch(message); match != nil {
		name := match[1]
		message = fmt.Sprintf("there is nothing named %q: did you mean %q? Text needs quotes", name, suggestName(name))
	}
	return errors.New(strings.ReplaceAll(message, namespaceVariable, "namespace"))
}

// suggestName guesses what an undeclared name was meant to be. It may be a field
// without its variable, as "user" is for task.user, or else a typo.
func suggestName(name string) string {
	env := environment()
	for _, variable := range []string{"task", "alert", "cause", "pod"} {
		path := variable + "." + name
		if _, issues := env.Compile(path); issues.Err() == nil {
			return path
		}
	}

	variableNames := slices.Sorted(maps.Keys(variables))
	functionNames := slices.Sorted(maps.Keys(env.Functions()))
	return yamlfile.Nearest(name, slices.Concat(variableNames, functionNames))
}
