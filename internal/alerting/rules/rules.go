// Package rules reads the file that says which events are trouble and who hears
// of it, and judges events by it. It keeps no state between events.
package rules

import (
	_ "embed"
	"slices"
	"sync"
	"time"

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

// Set is the built-in rules together with one file. It never changes, and is
// safe for concurrent use.
type Set struct {
	// Rules are in the order in which they are tried, which is also gravest first.
	Rules  []*Rule
	Routes []*Route
	Sinks  []*Sink
	// Fingerprint changes with the file.
	Fingerprint string
}

// Until says what ends the trouble that a rule finds.
type Until string

// The ways in which trouble ends.
const (
	// Cleared trouble ends with the first event of its object that does not match.
	Cleared Until = "cleared"
	// Recovered trouble is a failure: it ends when its task has run well for a while.
	Recovered Until = "recovered"
	// Expired trouble ends when nothing has matched for a while.
	Expired Until = "expired"
)

// The groups that are not expressions.
const (
	ByTask    = "task"
	ByNode    = "node"
	ByCluster = "cluster"
)

// Rule finds one kind of trouble. docs/rules.md describes the fields.
type Rule struct {
	Name     string
	Severity events.Severity
	// Group is ByTask, ByNode, ByCluster, or empty if an expression gives the key.
	Group string
	Until Until
	Wait  Wait

	WaitWhileScaling, Expire, Settle time.Duration

	ReplacesTaskAlert bool
	OutlierThreshold  int
	Says              string
	Sinks             []string

	on                         []string
	match, key, summary, count *Expr
	cause                      events.CauseCode
	fault                      events.Fault
	advice                     string
	goesOn, disabled           bool
}

// Wait is a duration, or the name of the flag that gives one.
type Wait struct {
	For  time.Duration
	Flag string
}

// The flags that a wait may name.
const (
	SchedulingGrace = "--scheduling-grace"
	StuckGrace      = "--stuck-grace"
)

// BuiltinText is the built-in rules, in the form of a rules file.
//
//go:embed builtin.yaml
var BuiltinText string

// Builtin is the set that applies when there is no file.
func Builtin() *Set { return builtin() }

var builtin = sync.OnceValue(func() *Set {
	set, err := (&parser{path: "builtin.yaml", trusted: true}).parse([]byte(BuiltinText), &Set{})
	if err != nil {
		panic(err) // Every test of this package would show it.
	}
	return set
})

// Rank is a rule's place in the set, or -1.
func (s *Set) Rank(name string) int {
	return slices.IndexFunc(s.Rules, func(r *Rule) bool { return r.Name == name })
}

// Rule returns nil if no rule of that name is in force.
func (s *Set) Rule(name string) *Rule {
	if i := s.Rank(name); i >= 0 {
		return s.Rules[i]
	}
	return nil
}

// Sink returns nil if there is no sink of that name.
func (s *Set) Sink(name string) *Sink {
	if i := slices.IndexFunc(s.Sinks, func(k *Sink) bool { return k.Name == name }); i >= 0 {
		return s.Sinks[i]
	}
	return nil
}
