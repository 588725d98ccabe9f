// Package rules reads the rules file and applies it to events. The file has three
// lists: rules say which events are trouble, sinks are the places that alerts can
// be sent to, and routes say which alerts go to which sinks. docs/rules.md and
// docs/sinks.md describe it for users, and builtin.yaml is a good example.
//
// The package keeps no state between events. Turning matches into alerts that open
// and resolve is the job of package alerting.
//
// Read [Set] and [Rule] first, then [Set.Match] and [Set.Route]. The parse*.go files
// read the file. Conditions are written in CEL, the Common Expression Language:
// expr.go runs them, compile.go and typos.go check them, and input.go and the
// cel_*.go files show them an event.
package rules

import (
	_ "embed"
	"slices"
	"sync"

	"github.com/taskwire/taskwire/pkg/events"
)

// The annotations that a workload or its namespace may carry.
const (
	// RouteAnnotation names a route of the rules file.
	RouteAnnotation = events.AnnotationPrefix + "route"
	// OwnerAnnotation names someone to mention.
	OwnerAnnotation = events.AnnotationPrefix + "owner"
	// OptOutAnnotation turns a task's alerts off when it is "off".
	OptOutAnnotation = events.AnnotationPrefix + "alerts"
)

// Set is the built-in rules together with one rules file. It never changes, and is
// safe for concurrent use.
type Set struct {
	// Rules are in the order in which they are tried: the file's new rules, and then
	// the built-in ones. An earlier rule also counts as the more serious. Disabled
	// rules are left out.
	Rules []*Rule
	// Routes and Sinks are in the order of the file.
	Routes []*Route
	Sinks  []*Sink
	// Fingerprint is a hash of the file's content.
	Fingerprint string
}

// BuiltinText is the built-in rules, in the form of a rules file.
//
//go:embed builtin.yaml
var BuiltinText string

// Builtin returns the set that applies when there is no rules file.
func Builtin() *Set { return builtin() }

var builtin = sync.OnceValue(func() *Set {
	set, err := newParser("builtin.yaml", fromBuiltin, nil).parse([]byte(BuiltinText))
	if err != nil {
		panic(err) // Every test of this package would show it.
	}
	return set
})

// Rank returns the index in s.Rules of the rule with this name, or -1.
func (s *Set) Rank(name string) int {
	return slices.IndexFunc(s.Rules, func(rule *Rule) bool { return rule.Name == name })
}

// Rule returns the rule with this name, or nil if none is in force.
func (s *Set) Rule(name string) *Rule {
	if i := s.Rank(name); i >= 0 {
		return s.Rules[i]
	}
	return nil
}

// Sink returns the sink with this name, or nil if the file has none.
func (s *Set) Sink(name string) *Sink {
	for _, sink := range s.Sinks {
		if sink.Name == name {
			return sink
		}
	}
	return nil
}

// SinkNames returns the names of the file's sinks, in its order.
func (s *Set) SinkNames() []string {
	var names []string
	for _, sink := range s.Sinks {
		names = append(names, sink.Name)
	}
	return names
}

// UsesLabels reports whether the condition of a route or a rule reads labels, which
// events carry only if the watcher is told to include them.
func (s *Set) UsesLabels() bool {
	inRoute := slices.ContainsFunc(s.Routes, func(route *Route) bool { return route.match.uses("labels") })
	inRule := slices.ContainsFunc(s.Rules, func(rule *Rule) bool { return rule.match.uses("labels") })
	return inRoute || inRule
}
