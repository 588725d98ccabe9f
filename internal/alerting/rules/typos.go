package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// checkTypos looks for a misspelled field, as in cause.cod, or a misspelled value, as
// in cause.code == "oomkilled", and suggests the right one. CEL's own check would
// refuse the first with no suggestion, and accept the second.
func checkTypos(tree ast.Expr) error {
	checker := newTypoChecker()
	nodes := nodesOf(tree)

	// A loop's body comes before the loop itself, and so before the type of its
	// variable is known. The first pass only learns those types.
	for _, node := range nodes {
		checker.inferType(node)
	}

	for _, node := range nodes {
		checker.inferType(node)
		if err := checker.checkField(node); err != nil {
			return err
		}
		if err := checkComparison(node, enumValues); err != nil {
			return err
		}
	}
	return nil
}

// typoChecker works out just enough types to know which struct a field is read from.
// It runs on an expression that CEL has parsed, but not yet checked.
type typoChecker struct {
	provider types.Provider
	// variableTypes has the variables of the environment, by name.
	variableTypes map[string]*types.Type
	// loopVariableTypes has variables such as the c in pod.containers.exists(c, ...).
	loopVariableTypes map[string]*types.Type
	// nodeTypes has the types that are known so far, by the ID of the node.
	nodeTypes map[int64]*types.Type
}

func newTypoChecker() *typoChecker {
	env := environment()
	checker := &typoChecker{
		provider:          env.CELTypeProvider(),
		variableTypes:     map[string]*types.Type{},
		loopVariableTypes: map[string]*types.Type{},
		nodeTypes:         map[int64]*types.Type{},
	}
	for _, variable := range env.Variables() {
		checker.variableTypes[variable.Name()] = variable.Type()
	}
	return checker
}

// inferType records the type of a variable or field, or that of a loop's variable.
func (c *typoChecker) inferType(node ast.Expr) {
	switch node.Kind() {
	case ast.IdentKind:
		name := node.AsIdent()
		c.nodeTypes[node.ID()] = cmp.Or(c.loopVariableTypes[name], c.variableTypes[name])

	case ast.SelectKind:
		selection := node.AsSelect()
		structType := c.typeIfKind(selection.Operand(), types.StructKind)
		if structType == nil {
			return
		}
		if field, found := c.provider.FindStructFieldType(structType.TypeName(), selection.FieldName()); found {
			c.nodeTypes[node.ID()] = field.Type
		}

	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		if listType := c.typeIfKind(loop.IterRange(), types.ListKind); listType != nil {
			itemType := listType.Parameters()[0]
			c.loopVariableTypes[loop.IterVar()] = itemType
		}
	}
}

// typeIfKind returns a node's type if that is known and of the given kind, or else nil.
func (c *typoChecker) typeIfKind(node ast.Expr, kind types.Kind) *types.Type {
	nodeType := c.nodeTypes[node.ID()]
	if nodeType == nil || nodeType.Kind() != kind {
		return nil
	}
	return nodeType
}

// checkField checks a node of the form operand.field, and accepts any other.
func (c *typoChecker) checkField(node ast.Expr) error {
	if node.Kind() != ast.SelectKind {
		return nil
	}
	selection := node.AsSelect()
	operand, field := selection.Operand(), selection.FieldName()

	// has(labels.team) would always be true, since a lenientMap finds every key.
	insideHas := selection.IsTestOnly()
	if insideHas && c.typeIfKind(operand, types.MapKind) != nil {
		return fmt.Errorf("has() cannot test a map's keys: write %q in %s", field, pathOf(operand))
	}

	structType := c.typeIfKind(operand, types.StructKind)
	if structType == nil || c.isOneOfSeveralLoopVariables(operand) {
		return nil
	}
	fields, _ := c.provider.FindStructFieldNames(structType.TypeName())
	return yamlfile.OneOf("field", field, fields)
}

// isOneOfSeveralLoopVariables reports whether a node's recorded type may be wrong. Loop
// variables are recorded by name, with no regard to scope, so where there are several
// their fields are left to CEL's own check.
func (c *typoChecker) isOneOfSeveralLoopVariables(node ast.Expr) bool {
	isLoopVariable := node.Kind() == ast.IdentKind && c.variableTypes[node.AsIdent()] == nil
	return isLoopVariable && len(c.loopVariableTypes) > 1
}

// equalityOperators compare a field with one value, or with a list of values.
var equalityOperators = []string{operators.Equals, operators.NotEquals, operators.In}

// checkComparison checks a node such as cause.fault == "user" or kind in ["pod", "task"],
// and accepts any other. The values must not be null. If the field on the left has an
// entry in allowedByPath, they must be among those, or empty.
func checkComparison(node ast.Expr, allowedByPath map[string][]string) error {
	if node.Kind() != ast.CallKind || !slices.Contains(equalityOperators, node.AsCall().FunctionName()) {
		return nil
	}
	left, right := node.AsCall().Args()[0], node.AsCall().Args()[1]
	values := []ast.Expr{right}
	if right.Kind() == ast.ListKind {
		values = right.AsList().Elements()
	}

	isNull := func(value ast.Expr) bool { return value.AsLiteral() == types.NullValue }
	if slices.ContainsFunc(values, isNull) {
		return errors.New("nothing is ever null, and what is absent is empty: write has(task.name), or the like")
	}

	path := pathOf(left)
	allowed := allowedByPath[path]
	if allowed == nil {
		return nil
	}
	for _, value := range values {
		word, isString := value.AsLiteral().(types.String)
		if !isString || word == "" {
			continue
		}
		if err := yamlfile.OneOf(path, string(word), allowed); err != nil {
			return err
		}
	}
	return nil
}

// pathOf returns a variable and the fields read from it as text, such as "cause.code".
func pathOf(node ast.Expr) string {
	if node.Kind() == ast.SelectKind {
		selection := node.AsSelect()
		return pathOf(selection.Operand()) + "." + selection.FieldName()
	}
	return node.AsIdent()
}
