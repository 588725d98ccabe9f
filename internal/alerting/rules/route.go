package rules

import (
	"slices"
	"strings"
)

// Route sends the alerts that it matches to some sinks.
type Route struct {
	Name   string
	Sinks  []string
	match  *Expr
	goesOn bool
}

// Choice is one step on an alert's way: some sinks, and the reason for them.
type Choice struct {
	Why   string   `json:"why"`
	Sinks []string `json:"sinks"`
}

// Route says where an alert event goes, and why.
func (s *Set) Route(in *Input) (choices []Choice) {
	if r := s.Rule(in.Event.Data.Alert.Rule); r != nil && r.Sinks != nil {
		return []Choice{{"rule " + r.Name + " names its own sinks", r.Sinks}}
	}
	if len(s.Routes) == 0 {
		return []Choice{{"there are no routes, so every sink hears of every alert", s.SinkNames()}}
	}
	name := strings.TrimSpace(Annotations(&in.Event.Data)[RouteAnnotation])
	named := slices.IndexFunc(s.Routes, func(r *Route) bool { return r.Name == name })
	if name != "" && named < 0 {
		choices = append(choices, Choice{Why: "annotation " + RouteAnnotation + " names no route of the file, and is ignored"})
	}
	for i, r := range s.Routes {
		switch {
		case i == named:
			choices = append(choices, Choice{"annotation " + RouteAnnotation + " names route " + r.Name, r.Sinks})
		case i < named && !r.goesOn, !r.match.Holds("route "+r.Name, in):
			continue
		case r.match == nil:
			choices = append(choices, Choice{"route " + r.Name + " takes everything", r.Sinks})
		default:
			choices = append(choices, Choice{"route " + r.Name + " matches: " + r.match.Source, r.Sinks})
		}
		if !r.goesOn {
			break
		}
	}
	return choices
}

// SinkNames are in the order of the file.
func (s *Set) SinkNames() (names []string) {
	for _, sink := range s.Sinks {
		names = append(names, sink.Name)
	}
	return names
}

// UsesLabels reports whether a route or a rule reads labels, which events carry
// only if the watcher is told to.
func (s *Set) UsesLabels() bool {
	return slices.ContainsFunc(s.Routes, func(r *Route) bool { return r.match.uses("labels") }) ||
		slices.ContainsFunc(s.Rules, func(r *Rule) bool { return r.match.uses("labels") })
}
