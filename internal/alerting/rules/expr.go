package rules

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
)

// Expr is a compiled CEL expression.
type Expr struct {
	// Source is the expression as the user wrote it.
	Source  string
	program cel.Program
	// tree is kept for finding out which names the expression uses.
	tree ast.Expr
}

// Holds reports whether a condition is true of the input. A nil condition always is,
// and one that cannot be evaluated is not. The name is passed to [Input.Failed].
func (x *Expr) Holds(name string, in *Input) bool {
	if x == nil {
		return true
	}
	holds, _ := x.eval(name, in).(bool)
	return holds
}

// eval returns the expression's value. If evaluating it fails, as by dividing by zero
// or passing costLimit, eval tells [Input.Failed] and returns nil.
func (x *Expr) eval(name string, in *Input) any {
	result, _, err := x.program.Eval(activation{in})
	if err != nil {
		if in.Failed != nil {
			in.Failed(name, err)
		}
		return nil
	}
	return result.Value()
}

// uses reports whether the expression names a variable. A nil expression names none.
func (x *Expr) uses(variable string) bool {
	if x == nil {
		return false
	}
	for _, node := range nodesOf(x.tree) {
		if node.Kind() == ast.IdentKind && node.AsIdent() == variable {
			return true
		}
	}
	return false
}

// nodesOf returns every node of a syntax tree, each after its operands.
func nodesOf(tree ast.Expr) []ast.Expr {
	var nodes []ast.Expr
	ast.PostOrderVisit(tree, ast.NewExprVisitor(func(node ast.Expr) { nodes = append(nodes, node) }))
	return nodes
}
