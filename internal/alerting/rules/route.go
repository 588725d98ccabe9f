package rules

import (
	"slices"
	"strings"
)

// Route sends the alerts that it matches to some sinks.
type Route struct {
	Name  string
	Sinks []string
	// match is the route's condition. Nil matches every alert.
	match *Expr
	// continues ("continue") lets later routes be tried after this one has matched.
	continues bool
}

// Choice is some sinks that an alert goes to, with the reason in words. A choice with
// no sinks may only be a remark, such as that an annotation was ignored.
type Choice struct {
	Why   string   `json:"why"`
	Sinks []string `json:"sinks"`
}

// Route says which sinks an alert event goes to, and why.
func (s *Set) Route(in *Input) []Choice {
	rule := s.Rule(in.Event.Data.Alert.Rule)
	if rule != nil && rule.Sinks != nil {
		return []Choice{{Why: "rule " + rule.Name + " names its own sinks", Sinks: rule.Sinks}}
	}
	if len(s.Routes) == 0 {
		return []Choice{{Why: "there are no routes, so every sink hears of every alert", Sinks: s.SinkNames()}}
	}
	return s.tryRoutes(in)
}

// tryRoutes tries the routes in order, and stops after the first that takes the alert
// and does not say "continue".
//
// A task can ask for a route with RouteAnnotation. That route takes the alert whatever
// its condition, and no earlier route may keep the alert from reaching it. Earlier
// routes that say "continue", such as one that pages on-call, still apply.
func (s *Set) tryRoutes(in *Input) []Choice {
	var choices []Choice

	requestedName := strings.TrimSpace(Annotations(&in.Event.Data)[RouteAnnotation])
	requested := slices.IndexFunc(s.Routes, func(route *Route) bool { return route.Name == requestedName })
	if requestedName != "" && requested < 0 {
		why := "annotation " + RouteAnnotation + " names no route of the file, and is ignored"
		choices = append(choices, Choice{Why: why})
	}

	for i, route := range s.Routes {
		if i < requested && !route.continues {
			continue
		}

		var why string
		switch {
		case i == requested:
			why = "annotation " + RouteAnnotation + " names route " + route.Name
		case route.match == nil:
			why = "route " + route.Name + " takes everything"
		case route.match.Holds("route "+route.Name, in):
			why = "route " + route.Name + " matches: " + route.match.Source
		default:
			continue
		}
		choices = append(choices, Choice{Why: why, Sinks: route.Sinks})
		if !route.continues {
			break
		}
	}
	return choices
}
