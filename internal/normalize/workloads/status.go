package workloads

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// Status is what a custom resource says about itself.
type Status struct {
	// KindListed says that an entry lists the kind. If not, the entry for "*" was used.
	KindListed bool
	// Phase is empty if no state matches.
	Phase Phase
	// OrFailed says that the phase Stopped means Failed if a pod has failed.
	OrFailed bool
	// Unreadable says that no state matches, although the object has a status that should.
	Unreadable bool
	// Reason, Message and At are the details of the phase, where the object gives them.
	Reason  string
	Message string
	At      time.Time
	// Wanted is how many pods the spec asks for, or nil if it does not say.
	Wanted *int
	// Retries says that this object's failed pods are replaced.
	Retries bool
	// AlwaysRetries says that they are for every object of its kind.
	AlwaysRetries bool
	// RetriesFromExitCode, if above 0, says that they are replaced only for that exit code or a higher one.
	RetriesFromExitCode int
	// RestartLimit is the number of container restarts at which it gives up, or nil.
	RestartLimit *int
	// FailedStep is the step that has failed a workflow, if the status shows one. See [ArgoStep].
	FailedStep string
}

// Read interprets an unstructured object. It never fails: a value that is missing
// or of the wrong type matches nothing.
func (t Table) Read(kind schema.GroupKind, object map[string]any) Status {
	entry, listed := t.find(kind.String())
	if !listed {
		entry, _ = t.find(anyKind) // builtin.yaml has one.
	}

	alwaysRetries := entry.Retries == retriesAlways
	status := Status{
		KindListed:    listed,
		Wanted:        entry.wantedPods(object),
		Retries:       alwaysRetries || numberAt(object, entry.Retries, 0) > 0,
		AlwaysRetries: alwaysRetries,
	}
	for _, rule := range entry.RetriesWhen {
		if allMatch(object, rule.When) {
			status.Retries = true
			status.RetriesFromExitCode = rule.FromExitCode
			break
		}
	}
	if limit := numberAt(object, entry.RestartLimit, -1); limit >= 0 {
		status.RestartLimit = new(int(min(limit, math.MaxInt32)))
	}

	for _, state := range entry.States {
		condition, matches := state.match(object)
		if !matches {
			continue
		}
		status.Phase = state.Phase
		status.OrFailed = state.OrFailed
		status.Reason = cmp.Or(Text(condition, "reason"), Text(object, entry.Reason))
		status.Message = cmp.Or(Text(condition, "message"), Text(object, entry.Message))

		timestamp := cmp.Or(Text(condition, "lastTransitionTime"), Text(object, entry.Time))
		status.At, _ = time.Parse(time.RFC3339, timestamp) // A bad time stays zero.
		if status.Phase == Failed && kind == argoWorkflow {
			status.FailedStep = failedArgoStep(object)
		}
		return status
	}

	status.Unreadable = hasUnreadableStatus(object, listed)
	return status
}

// match reports whether an object is in the state. It also returns the state's
// condition as the object has it, or nil if the state names none.
func (s State) match(object map[string]any) (condition any, matches bool) {
	condition, isTrue := Condition(object, s.Condition)
	if s.Condition != "" && !isTrue {
		return nil, false
	}
	if !allMatch(object, s.When) {
		return nil, false
	}
	return condition, true
}

// allMatch reports whether each path has a value that matches its pattern.
func allMatch(object map[string]any, patterns map[string]yamlfile.Pattern) bool {
	for path, pattern := range patterns {
		if !anyValueMatches(object, path, pattern) {
			return false
		}
	}
	return true
}

func anyValueMatches(object map[string]any, path string, pattern yamlfile.Pattern) bool {
	return slices.ContainsFunc(valuesAt(object, path), func(value any) bool {
		text, isScalar := scalarText(value)
		return isScalar && pattern.MatchString(text)
	})
}

// hasUnreadableStatus is asked of an object that matches no state. It tells a status
// that was not understood from one that has not been written yet.
func hasUnreadableStatus(object map[string]any, kindListed bool) bool {
	if object["status"] == nil {
		return false
	}
	status, isMap := object["status"].(map[string]any)
	if !isMap {
		return true
	}

	_, conditionsAreList := status["conditions"].([]any)
	if status["conditions"] != nil && !conditionsAreList {
		return true
	}
	// An entry should cover every status of the kinds that it lists. Of any other kind
	// nothing can be expected.
	return kindListed && len(status) > 0
}

// wantedPods adds up the entry's Replicas. It returns nil if the object has none
// of their paths.
func (e Entry) wantedPods(object map[string]any) *int {
	total := 0
	found := false
	for _, replicas := range e.Replicas {
		for _, part := range valuesAt(object, replicas.Each) {
			total += replicas.podsIn(part)
			found = true
		}
	}
	if !found {
		return nil
	}
	return new(total)
}

func (r Replicas) podsIn(part any) int {
	product := 1.0
	for _, path := range r.Count {
		product *= numberAt(part, path, 1)
	}
	return int(min(product, math.MaxInt32)) // A spec can hold any number, such as 1e300.
}

// Condition finds a condition in status.conditions by its type, and reports whether
// it is true. If the type occurs several times, the last one counts.
func Condition(object map[string]any, conditionType string) (condition any, isTrue bool) {
	if conditionType == "" {
		return nil, false
	}
	for _, candidate := range valuesAt(object, "status.conditions.*") {
		if Text(candidate, "type") == conditionType {
			condition = candidate
			isTrue = strings.EqualFold(Text(candidate, "status"), "true")
		}
	}
	return condition, isTrue
}
