// Package workloads reads the status of custom resources from one small table,
// with no import of the projects that define them.
package workloads

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

//go:embed builtin.yaml
var builtinText string

var builtin = yamlfile.Must[Entry](builtinText)

const anyKind = "*"

// Table is the users' entries. The built-in ones follow them.
type Table []Entry

// Entry says how to read some kinds. A path is keys joined by dots; * stands
// for any characters of a key, or for every item of a list.
type Entry struct {
	// Kinds are written Kind.group.
	Kinds  []string `yaml:"kinds"`
	States []State  `yaml:"states"`
	// Reason, Message and Time are the paths of an outcome's details, for a
	// state that is not a condition.
	Reason  string `yaml:"reason"`
	Message string `yaml:"message"`
	Time    string `yaml:"time"`
	// Replicas are added up to give the pods wanted.
	Replicas []Replicas `yaml:"replicas"`
	// Retries is "always", or the path of a number that is above 0 if failed pods are replaced.
	Retries string `yaml:"retries"`
}

// State holds if its condition is true and each path has a value that matches.
type State struct {
	Phase     Phase                       `yaml:"is"`
	Condition string                      `yaml:"condition"`
	When      map[string]yamlfile.Pattern `yaml:"when"`
	// OrFailed turns stopped into failed if a pod has failed.
	OrFailed bool `yaml:"orFailed"`
}

// Phase is what a status means.
type Phase string

// The meanings. Serving is active for a workload that is not meant to finish.
const (
	Active    Phase = "active"
	Serving   Phase = "serving"
	Suspended Phase = "suspended"
	Succeeded Phase = "succeeded"
	Failed    Phase = "failed"
	Stopped   Phase = "stopped"
)

// Replicas counts, for each thing at a path, the product of some numbers in it.
// A number that is missing counts as 1, and "." is the thing itself.
type Replicas struct {
	Each  string   `yaml:"each"`
	Count []string `yaml:"count"`
}

// Check implements yamlfile.Row.
func (e Entry) Check() error {
	kindName := regexp.MustCompile(`^[A-Z]\w*\.[a-z0-9.-]+$`)
	if len(e.Kinds) == 0 || slices.ContainsFunc(e.Kinds, func(kind string) bool { return kind != anyKind && !kindName.MatchString(kind) }) {
		return errors.New("kinds must name each kind, with its capitals and its group but no version, like kinds: [AppService.example.com]")
	}
	for i, s := range e.States {
		if !slices.Contains([]Phase{Active, Serving, Suspended, Succeeded, Failed, Stopped}, s.Phase) {
			return fmt.Errorf("state %d: is must be active, serving, suspended, succeeded, failed or stopped, not %.40q", i+1, s.Phase)
		}
		if s.Condition == "" && len(s.When) == 0 {
			return fmt.Errorf("state %d needs a condition or a when, like when: {status.phase: ^Done$}", i+1)
		}
		for path, pattern := range s.When {
			if pattern.Regexp == nil {
				return fmt.Errorf("state %d: %.80s needs a regular expression", i+1, path)
			}
		}
	}
	return nil
}

// Kinds are those that the table names: they are tasks even before they have pods.
func (t Table) Kinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, e := range slices.Concat(t, builtin) {
		for _, name := range e.Kinds {
			if kind := schema.ParseGroupKind(name); name != anyKind && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func (t Table) entry(kind string) (e Entry, named bool) {
	all := slices.Concat(t, builtin)
	if i := slices.IndexFunc(all, func(e Entry) bool { return slices.Contains(e.Kinds, kind) }); i >= 0 {
		return all[i], true
	}
	return all[slices.IndexFunc(all, func(e Entry) bool { return slices.Contains(e.Kinds, anyKind) })], false
}
