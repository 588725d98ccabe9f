package rules

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/configfile"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Load reads a rules file. An empty path gives the built-in rules alone.
func Load(path string) (*Set, error) {
	if path == "" {
		return Builtin(), nil
	}
	content, err := configfile.Read(path)
	if err != nil {
		return nil, usage.Errorf("%w: give the path of a rules file, in YAML", err)
	}
	return Parse(path, content)
}

// Parse reads the content of a rules file, and adds the built-in rules to it. Its errors
// are usage errors that name the file and the line.
func Parse(path string, content []byte) (*Set, error) {
	set, err := newParser(path, fromUser, Builtin().Rules).parse(content)
	if err != nil {
		return nil, usage.Errorf("%w", yamlfile.InFile(path, err))
	}
	return set, nil
}

// parser reads one rules file. parse_sink.go, parse_rule.go and parse_route.go have its
// methods for the file's three lists.
type parser struct {
	path   string
	origin origin

	// set holds what has been read so far. Until the end, its rules are only the new ones.
	set Set
	// builtinRules is the parser's own list of the built-in rules. Where the file changes
	// one, the changed copy takes its place here.
	builtinRules []*Rule
	// definedOnLine finds a name that is used twice.
	definedOnLine map[definition]int
	// compiled holds the expressions so far. An alias can repeat a long one very often.
	compiled map[expression]*Expr
}

// expression is the text of one, with the type that it must give. A route's condition has
// checks of its own, and no type here.
type expression struct {
	source     string
	resultType *cel.Type
}

// definition identifies a sink, rule or route. A sink and a route may share a name.
type definition struct {
	noun string
	name string
}

func newParser(path string, from origin, builtinRules []*Rule) *parser {
	return &parser{
		path:          path,
		origin:        from,
		builtinRules:  slices.Clone(builtinRules),
		definedOnLine: map[definition]int{},
		compiled:      map[expression]*Expr{},
	}
}

func (p *parser) parse(content []byte) (*Set, error) {
	var documents []*yaml.Node
	for document, err := range yamlfile.Documents(content) {
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}

	// Rules refer to sinks, and routes to both. Each list is read in a pass of its own, so
	// that the file may have them in any order.
	passes := []yamlfile.Fields{
		{"sinks": yamlfile.Each(p.readSink), "rules": yamlfile.Skip, "routes": yamlfile.Skip},
		{"sinks": yamlfile.Skip, "rules": yamlfile.Each(p.readRule), "routes": yamlfile.Skip},
		{"sinks": yamlfile.Skip, "rules": yamlfile.Skip, "routes": yamlfile.Each(p.readRoute)},
	}
	for _, pass := range passes {
		for _, document := range documents {
			if err := pass.Read(document); err != nil {
				return nil, err
			}
		}
	}

	p.set.Rules = slices.DeleteFunc(p.allRules(), func(rule *Rule) bool { return rule.disabled })
	p.set.Fingerprint = record.ID(string(content))
	return &p.set, nil
}

// readCompiled reads an expression, and calls build only the first time that the file has it.
func (p *parser) readCompiled(target **Expr, resultType *cel.Type, build func(string) (*Expr, error)) yamlfile.Reader {
	return yamlfile.Scalar(func(source string) error {
		key := expression{source: source, resultType: resultType}
		if p.compiled[key] == nil {
			expr, err := build(source)
			if err != nil {
				return err
			}
			p.compiled[key] = expr
		}
		*target = p.compiled[key]
		return nil
	})
}

// allRules returns the file's new rules and then the built-in ones, disabled or not.
func (p *parser) allRules() []*Rule {
	return slices.Concat(p.set.Rules, p.builtinRules)
}

// define checks that the name of a sink, rule or route is valid and not yet taken. The
// noun says which of the three it is.
func (p *parser) define(noun, name string, line int) error {
	if !validName(name) {
		return fmt.Errorf(`a %s needs a name of letters, digits and dashes, like "name: team-a", and has %.80q`,
			noun, name)
	}
	key := definition{noun: noun, name: name}
	if firstLine, taken := p.definedOnLine[key]; taken {
		return fmt.Errorf("%s %s is already defined on line %d: rename one", noun, name, firstLine)
	}
	p.definedOnLine[key] = line
	return nil
}

// maxNameLength is in characters. It is not part of namePattern, because with a count in
// it the compiled pattern would take 3 MB.
const maxNameLength = 63

// namePattern allows the letters and digits of any script, and "_", "." and "-" after the first.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM_.-]*$`)

func validName(name string) bool {
	return namePattern.MatchString(name) && utf8.RuneCountInString(name) <= maxNameLength
}

// readSinkNames reads the "sinks" of a rule or a route, which the file must define.
func (p *parser) readSinkNames(target *[]string) yamlfile.Reader {
	return yamlfile.Strings(target, func(name string) error {
		if _, isDefined := p.definedOnLine[definition{noun: "sink", name: name}]; isDefined {
			return nil
		}
		return yamlfile.OneOf("sink", name, p.set.SinkNames())
	})
}

func ruleNames(rules []*Rule) []string {
	var names []string
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	return names
}
