// Package workloads reads the status of custom resources, such as a PyTorchJob or
// a RayJob, without importing the projects that define them. A table says for each
// kind which fields mean that it is running, has failed, and so on.
//
// Read builtin.yaml first: it is the built-in table, and users add entries of the
// same form under the setting "workloads". table.go defines that form, status.go
// applies an entry to an object, and path.go looks up the fields. argo.go reads the
// steps of an Argo Workflow.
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

const (
	// anyKind, among an entry's kinds, makes it apply to the kinds that no entry lists.
	anyKind = "*"
	// retriesAlways is the value of Entry.Retries for a kind that always replaces failed pods.
	retriesAlways = "always"
)

// Table holds the user's entries. The built-in ones are tried after them, so the
// zero Table is ready to use.
type Table []Entry

// Entry says how to read the status of some kinds. It refers to an object's fields
// by paths such as "status.phase"; see valuesAt for their syntax.
type Entry struct {
	// Kinds are written Kind.group.
	Kinds []string `yaml:"kinds"`
	// States are tried in order, and the first that matches gives the phase.
	States []State `yaml:"states"`
	// Reason, Message and Time are the paths of an outcome's details. They are used if
	// the matching state has no condition that gives them.
	Reason  string `yaml:"reason"`
	Message string `yaml:"message"`
	Time    string `yaml:"time"`
	// Replicas are added up to give the number of pods that the object wants.
	Replicas []Replicas `yaml:"replicas"`
	// Retries is "always", or the path of a number that is above 0 if failed pods are replaced.
	Retries string `yaml:"retries"`
	// RetriesWhen are further ways in which the spec can ask for that. The first that matches counts.
	RetriesWhen []RetryRule `yaml:"retriesWhen"`
	// RestartLimit is the path of the number of container restarts, over all pods, at which
	// the owner gives up.
	RestartLimit string `yaml:"restartLimit"`
}

// RetryRule recognizes a spec that has failed pods replaced.
type RetryRule struct {
	// When is like a [State]'s.
	When map[string]yamlfile.Pattern `yaml:"when"`
	// FromExitCode, if set, is the lowest exit code that is retried.
	FromExitCode int `yaml:"fromExitCode"`
}

// State is one way to recognize a phase. It matches if both Condition and When do.
type State struct {
	Phase Phase `yaml:"is"`
	// Condition, if given, is the type of a condition in status.conditions that must be true.
	Condition string `yaml:"condition"`
	// When maps paths to patterns. Each path must have a value that matches its pattern.
	When map[string]yamlfile.Pattern `yaml:"when"`
	// OrFailed turns the phase stopped into failed if a pod has failed.
	OrFailed bool `yaml:"orFailed"`
}

// Phase is what an object's status means.
type Phase string

// The phases. Serving is Active for a workload that is not meant to finish.
const (
	Active    Phase = "active"
	Serving   Phase = "serving"
	Suspended Phase = "suspended"
	Succeeded Phase = "succeeded"
	Failed    Phase = "failed"
	Stopped   Phase = "stopped"
)

// Replicas counts the pods that one part of a spec asks for. For example, a JobSet
// wants replicas times parallelism pods for each of its replicated jobs:
//
//	{each: spec.replicatedJobs.*, count: [replicas, template.spec.parallelism]}
type Replicas struct {
	// Each is the path of the values to add up over.
	Each string `yaml:"each"`
	// Count are the paths, within each value, of numbers to multiply. A number that is
	// missing counts as 1, and "." is the value itself.
	Count []string `yaml:"count"`
}

// Check implements yamlfile.Row.
func (e Entry) Check() error {
	// This cannot be a package variable: Check runs while the variable builtin is initialized.
	kindPattern := regexp.MustCompile(`^[A-Z]\w*\.[a-z0-9.-]+$`) // As in PyTorchJob.kubeflow.org.
	isMalformed := func(kind string) bool { return kind != anyKind && !kindPattern.MatchString(kind) }
	if len(e.Kinds) == 0 || slices.ContainsFunc(e.Kinds, isMalformed) {
		return errors.New("kinds must name each kind, with its capitals and its group but no version, " +
			"like kinds: [AppService.example.com]")
	}

	for i, state := range e.States {
		if err := state.check(i + 1); err != nil {
			return err
		}
	}
	for i, rule := range e.RetriesWhen {
		if len(rule.When) == 0 {
			return fmt.Errorf("retriesWhen %d needs a when, like when: {spec.restartPolicy: ^OnFailure$}", i+1)
		}
		if err := checkPatterns(rule.When); err != nil {
			return fmt.Errorf("retriesWhen %d: %w", i+1, err)
		}
	}
	return nil
}

// check validates a state. Its errors give position, the state's number in its entry.
func (s State) check(position int) error {
	switch s.Phase {
	case Active, Serving, Suspended, Succeeded, Failed, Stopped:
	default:
		return fmt.Errorf("state %d: is must be active, serving, suspended, succeeded, failed or stopped, not %.40q",
			position, s.Phase)
	}

	if s.Condition == "" && len(s.When) == 0 {
		return fmt.Errorf("state %d needs a condition or a when, like when: {status.phase: ^Done$}", position)
	}
	if err := checkPatterns(s.When); err != nil {
		return fmt.Errorf("state %d: %w", position, err)
	}
	return nil
}

func checkPatterns(when map[string]yamlfile.Pattern) error {
	for path, pattern := range when {
		if pattern.Regexp == nil {
			return fmt.Errorf("%.80s needs a regular expression", path)
		}
	}
	return nil
}

// Kinds returns the kinds that the user's and the built-in entries list. Their
// objects are tasks even before they have pods.
func (t Table) Kinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, entry := range slices.Concat(t, builtin) {
		for _, name := range entry.Kinds {
			kind := schema.ParseGroupKind(name)
			if name != anyKind && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// find returns the first entry that lists a kind, which is written Kind.group.
func (t Table) find(kind string) (Entry, bool) {
	for _, entries := range [][]Entry{t, builtin} {
		for _, entry := range entries {
			if slices.Contains(entry.Kinds, kind) {
				return entry, true
			}
		}
	}
	return Entry{}, false
}
