package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// Load reads a rules file. An empty path gives the built-in rules alone.
func Load(path string) (*Set, error) {
	if path == "" {
		return Builtin(), nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("%w: give the path of a rules file, in YAML", err)
	}
	return Parse(path, content)
}

// Parse reads the content of a rules file. An error names the file and the line.
func Parse(path string, content []byte) (*Set, error) {
	return (&parser{path: path}).parse(content, Builtin())
}

type parser struct {
	path string
	// trusted spares the built-in rules the cost of counting their steps.
	trusted bool
	set     Set
	base    []*Rule
	lines   map[string]int // where each name was defined
}

func (p *parser) parse(content []byte, base *Set) (*Set, error) {
	p.base, p.lines = slices.Clone(base.Rules), map[string]int{}
	var docs []*yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, usage.Errorf("%s is not valid YAML: %s", p.path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		docs = append(docs, doc.Content[0])
	}
	later := func(*yaml.Node) error { return nil }
	for _, pass := range []keys{ // So that sinks and rules may be named before they are defined.
		{"sinks": each(p.sink), "rules": later, "routes": later},
		{"sinks": later, "rules": each(p.rule), "routes": later},
		{"sinks": later, "rules": later, "routes": each(p.route)},
	} {
		for _, doc := range docs {
			if located := new(lineError); errors.As(pass.read(doc), &located) {
				return nil, usage.Errorf("%s:%d: %w", p.path, located.line, located.err)
			}
		}
	}
	p.set.Rules = slices.DeleteFunc(append(p.set.Rules, p.base...), func(r *Rule) bool { return r.disabled })
	p.set.Fingerprint = record.ID(string(content))
	return &p.set, nil
}

var nameForm = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM_.-]*$`) // With a count in it, it would take 3 MB.

func validName(name string) bool {
	return nameForm.MatchString(name) && utf8.RuneCountInString(name) <= 63
}

func (p *parser) define(what, name string, n *yaml.Node) error {
	if !validName(name) {
		return fmt.Errorf(`a %s needs a name of letters, digits and dashes, like "name: team-a", and has %.80q`, what, name)
	}
	if line := p.lines[what+" "+name]; line != 0 {
		return fmt.Errorf("%s %s is already defined on line %d: rename one", what, name, line)
	}
	p.lines[what+" "+name] = n.Line
	return nil
}

func (p *parser) expr(to **Expr, want *cel.Type) reader {
	return scalar(func(source string) (err error) {
		*to, err = compile(source, want, p.trusted)
		return err
	})
}

func (p *parser) sinkNames(to *[]string) reader {
	return list(to, func(name string) error { return oneOf("sink", name, p.set.SinkNames()) })
}

func (p *parser) routeMatch(r *Route) reader {
	return scalar(func(source string) (err error) {
		if r.match, err = Condition(source); err != nil {
			return err
		}
		var names []string
		for _, rule := range slices.Concat(p.set.Rules, p.base) {
			names = append(names, rule.Name)
		}
		walk(r.match.tree, func(e ast.Expr) {
			if e.Kind() == ast.CallKind {
				err = cmp.Or(err, checkWords(e.AsCall(), map[string][]string{"alert.rule": names}))
			}
		})
		return err
	})
}

func (p *parser) route(n *yaml.Node) error {
	r := &Route{}
	err := keys{"name": word(&r.Name, ""), "match": p.routeMatch(r), "sinks": p.sinkNames(&r.Sinks), "continue": flag(&r.goesOn)}.read(n)
	if err == nil && r.Sinks == nil {
		err = errors.New(`a route needs sinks: write "sinks: []" if its alerts are to go nowhere`)
	}
	p.set.Routes = append(p.set.Routes, r)
	return cmp.Or(err, p.define("route", r.Name, n))
}

// rule reads a new rule, or changes to the built-in one of the same name.
func (p *parser) rule(n *yaml.Node) error {
	r, grouped := &Rule{Severity: events.SeverityWarning}, false
	if i := slices.IndexFunc(p.base, func(b *Rule) bool { return b.Name == peek(n, "name") }); i >= 0 {
		*r, p.base[i], grouped = *p.base[i], r, true
	} else {
		p.set.Rules = append(p.set.Rules, r)
	}
	err := keys{
		"name": word(&r.Name, ""), "on": list(&r.on, checkOn), "match": p.expr(&r.match, cel.BoolType),
		"group": func(n *yaml.Node) error {
			if r.Group, r.key, grouped = n.Value, nil, true; slices.Contains([]string{ByTask, ByNode, ByCluster}, n.Value) {
				return nil
			}
			r.Group = ""
			return p.expr(&r.key, cel.StringType)(n)
		},
		"wait": func(n *yaml.Node) error {
			if r.Wait = (Wait{}); strings.HasPrefix(n.Value, "--") {
				return word(&r.Wait.Flag, "flag", SchedulingGrace, StuckGrace)(n)
			}
			return duration(&r.Wait.For)(n)
		},
		"waitWhileScaling": duration(&r.WaitWhileScaling), "expire": duration(&r.Expire), "settle": duration(&r.Settle),
		"until":    word(&r.Until, "ending", string(Cleared), string(Recovered), string(Expired)),
		"severity": word(&r.Severity, "severity", words["alert.severity"]...),
		"cause":    word(&r.cause, "cause", words["cause.code"]...), "fault": word(&r.fault, "fault", words["cause.fault"]...),
		"summary": p.expr(&r.summary, cel.StringType), "count": p.expr(&r.count, cel.IntType),
		"says": word(&r.Says, ""), "advice": word(&r.advice, ""), "sinks": p.sinkNames(&r.Sinks),
		"covers": flag(&r.ReplacesTaskAlert), "standsOut": number(&r.OutlierThreshold), "continue": flag(&r.goesOn), "disabled": flag(&r.disabled),
	}.read(n)
	if err = cmp.Or(err, p.define("rule", r.Name, n)); err != nil {
		return err
	}
	return p.complete(r, grouped)
}

// complete fills in what follows from a rule's events, and checks the whole.
func (p *parser) complete(r *Rule, grouped bool) error {
	if len(r.on) == 0 {
		names := []string{"failed"}
		for _, b := range p.base {
			names = append(names, b.Name)
		}
		return fmt.Errorf(`a new rule needs its events, like "on: [pod.failed]"; and %w`, oneOf("built-in rule", r.Name, names))
	}
	kind, _, _ := strings.Cut(r.on[0], ".")
	if !grouped {
		r.Group = map[string]string{"pod": ByTask, "task": ByTask, "event": ByTask, "node": ByNode, "watcher": ByCluster}[kind]
	}
	happens := slices.ContainsFunc(r.on, func(on string) bool { return strings.Contains(on, ".") || on == "event" || on == "watcher" })
	if r.Until == "" && (happens || r.Expire > 0) {
		r.Until = Expired
	}
	if r.Until = cmp.Or(r.Until, Cleared); r.Until == Expired {
		r.Expire = cmp.Or(r.Expire, time.Hour)
	}
	switch {
	case r.Until == Recovered && (r.Group != ByTask || r.Wait != Wait{}):
		return errors.New(`"until: recovered" follows a task and tells at once: remove group and wait`)
	case (r.ReplacesTaskAlert || r.OutlierThreshold > 0) && (r.Group != ByNode || r.Until != Expired):
		return errors.New(`covers and standsOut need "group: node" and an expire`)
	case r.Until == Expired && r.Wait.For >= r.Expire:
		return fmt.Errorf("what matches expires after %s, before its wait is over: give a longer expire", r.Expire)
	}
	return nil
}

func checkOn(on string) error {
	var known []string
	for _, kind := range slices.Sorted(maps.Keys(verbs)) {
		known = append(known, kind)
		for _, verb := range verbs[kind] {
			known = append(known, kind+"."+verb)
		}
	}
	return oneOf("event", on, known)
}
