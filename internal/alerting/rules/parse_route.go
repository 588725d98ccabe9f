package rules

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// readRoute reads one entry of the file's "routes".
func (p *parser) readRoute(node *yaml.Node) error {
	route := &Route{}
	if err := p.routeFields(route).Read(node); err != nil {
		return err
	}
	if route.Sinks == nil {
		return errors.New(`a route needs sinks: write "sinks: []" if its alerts are to go nowhere`)
	}
	if err := p.define("route", route.Name, node.Line); err != nil {
		return err
	}

	p.set.Routes = append(p.set.Routes, route)
	return nil
}

// routeFields returns the keys that a route may have.
func (p *parser) routeFields(route *Route) yamlfile.Fields {
	return yamlfile.Fields{
		"name":     yamlfile.String(&route.Name),
		"match":    p.readRouteMatch(route),
		"sinks":    p.readSinkNames(&route.Sinks),
		"continue": yamlfile.Bool(&route.continues),
	}
}

// readRouteMatch reads a route's condition. Since all rules have been read by then, it
// can also catch a typo such as alert.rule == "crashloop".
func (p *parser) readRouteMatch(route *Route) yamlfile.Reader {
	return p.readCompiled(&route.match, nil, func(source string) (*Expr, error) {
		match, err := Condition(source)
		if err != nil {
			return nil, err
		}
		allowed := map[string][]string{"alert.rule": ruleNames(p.allRules())}
		for _, node := range nodesOf(match.tree) {
			if err := checkComparison(node, allowed); err != nil {
				return nil, err
			}
		}
		return match, nil
	})
}
