package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// verbs are the events that a rule can be on. Logs are left out, so that no
// rule can copy their lines into an alert.
var verbs = map[string][]string{
	"pod":      strings.Fields("created unschedulable scheduled stuck running restarted terminating succeeded failed stopped deleted updated"),
	"task":     strings.Fields("created running suspended succeeded failed stopped deleted updated"),
	"node":     strings.Fields("added ready notready cordoned uncordoned updated deleted"),
	"event":    {"warning", "normal"},
	"service":  {"available", "unavailable", "updated", "deleted"},
	"resource": {"created", "updated", "deleted"},
	"watcher":  {"elected", "gap", "silent"},
}

// words are the values of the fields that have a fixed vocabulary. A slip in
// one would make a condition that is silently never true.
var words = map[string][]string{
	"kind":           strings.Fields("pod task node event service resource watcher alert"),
	"alert.severity": {"info", "warning", "critical"},
	"cause.fault":    {"user", "infrastructure", "unknown"},
	"pod.state":      strings.Fields("pending unschedulable scheduled stuck running terminating succeeded failed stopped unknown"),
	"task.state":     strings.Fields("pending running suspended succeeded failed stopped unknown"),
	"cause.code": strings.Fields(`oom_killed exit_code start_error probe_failed image_pull config_error volume sandbox evicted preempted
		node_lost node_shutdown node_pressure device_lost admission_rejected deadline_exceeded backoff_limit unschedulable
		create_failed duplicate_run unknown`),
}

// oneOf refuses a word that is not known, and names the nearest that is.
func oneOf(what, word string, known []string) error {
	switch {
	case slices.Contains(known, word):
		return nil
	case len(known) == 0:
		return fmt.Errorf("there is no %s %.80q: define it first", what, word)
	}
	return fmt.Errorf("there is no %s %.80q: did you mean %q?", what, word, yamlfile.Nearest(word, known))
}

// checkNames finds slips in fields and words. CEL's own check knows nothing of
// the words, and suggests no fields.
func checkNames(root ast.Expr) (err error) {
	known := map[int64]*types.Type{}
	items := map[string]*types.Type{}
	provider := environment().CELTypeProvider()
	declared := map[string]*types.Type{}
	for _, v := range environment().Variables() {
		declared[v.Name()] = v.Type()
	}
	for range 2 { // The first pass learns the types of loop variables.
		err = nil
		walk(root, func(e ast.Expr) {
			switch e.Kind() {
			case ast.IdentKind:
				known[e.ID()] = cmp.Or(items[e.AsIdent()], declared[e.AsIdent()])
			case ast.ComprehensionKind:
				if list := known[e.AsComprehension().IterRange().ID()]; list != nil && list.Kind() == types.ListKind {
					items[e.AsComprehension().IterVar()] = list.Parameters()[0]
				}
			case ast.SelectKind:
				field, of := e.AsSelect().FieldName(), known[e.AsSelect().Operand().ID()]
				if of != nil && of.Kind() == types.MapKind && e.AsSelect().IsTestOnly() {
					err = cmp.Or(err, fmt.Errorf("has() cannot test a map's keys: write %q in %s", field, pathOf(e.AsSelect().Operand())))
				}
				if of == nil || of.Kind() != types.StructKind {
					return
				}
				if f, ok := provider.FindStructFieldType(of.TypeName(), field); ok {
					known[e.ID()] = f.Type
				} else if e.AsSelect().Operand().Kind() != ast.IdentKind || declared[e.AsSelect().Operand().AsIdent()] != nil || len(items) == 1 {
					names, _ := provider.FindStructFieldNames(of.TypeName())
					err = cmp.Or(err, oneOf("field", field, names))
				}
			case ast.CallKind:
				err = cmp.Or(err, checkWords(e.AsCall(), words))
			}
		})
	}
	return err
}

func checkWords(call ast.CallExpr, words map[string][]string) (err error) {
	if !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.FunctionName()) {
		return nil
	}
	path, values := pathOf(call.Args()[0]), call.Args()[1:]
	if values[0].Kind() == ast.ListKind {
		values = values[0].AsList().Elements()
	}
	for _, value := range values {
		if value.AsLiteral() == types.NullValue {
			return errors.New("nothing is ever null, and what is absent is empty: write has(task.name), or the like")
		}
		if word, ok := value.AsLiteral().(types.String); ok && word != "" && words[path] != nil {
			err = cmp.Or(err, oneOf(path, string(word), words[path]))
		}
	}
	return err
}

func pathOf(e ast.Expr) string {
	if e.Kind() == ast.SelectKind {
		return pathOf(e.AsSelect().Operand()) + "." + e.AsSelect().FieldName()
	}
	return e.AsIdent()
}
