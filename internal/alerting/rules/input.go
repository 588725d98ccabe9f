package rules

import (
	"maps"
	"reflect"
	"time"

	"github.com/google/cel-go/interpreter"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/pkg/events"
)

// Input is an event that expressions are evaluated on, with what else they need.
type Input struct {
	Event *events.Event
	// ShortGap is the --short-gap setting.
	ShortGap time.Duration
	// RecentInterruptions is set for a task.interrupted event.
	RecentInterruptions *RecentInterruptions
	// Failed, if set, is called for each expression that could not be evaluated, with
	// the name of its rule or route. Such a condition counts as false.
	Failed func(name string, err error)

	// variableCache holds the CEL value of each variable that has been read, so that
	// the rules share the work. It is nil outside of [Set.Match], since the caller may
	// change the event between calls.
	variableCache map[string]any
}

// RecentInterruptions sums up a task's interruptions in the hour that ends with its latest.
// Expressions read its fields under their JSON names.
type RecentInterruptions struct {
	Count int `json:"count"`
	// Minutes is the time from the first to the last, and at least 1.
	Minutes int `json:"minutes"`
	// Causes lists their cause codes, as in "oom_killed (2), node_lost".
	Causes string `json:"causes"`
	// Node is set if they all happened on the same node.
	Node string `json:"node"`
}

// namespaceVariable is CEL's name for the variable that users write as "namespace",
// which is a reserved word there. See renameNamespace.
const namespaceVariable = "nameSpace"

// variables are the names that an expression may use, each with the function that
// reads its value. A variable's CEL type follows from the Go type of that value.
var variables = map[string]func(*Input) any{
	"kind":            func(in *Input) any { return in.Event.Type.Kind() },
	"verb":            func(in *Input) any { return in.Event.Type.Verb() },
	"time":            func(in *Input) any { return in.Event.Time },
	"cluster":         func(in *Input) any { return in.Event.Data.Cluster },
	namespaceVariable: func(in *Input) any { return in.Event.Data.Namespace },
	"initial":         func(in *Input) any { return in.Event.Data.Initial },
	"task":            func(in *Input) any { return in.Event.Data.Task },
	"pod":             func(in *Input) any { return in.Event.Data.Pod },
	"node":            func(in *Input) any { return in.Event.Data.Node },
	"event":           func(in *Input) any { return in.Event.Data.Event },
	"service":         func(in *Input) any { return in.Event.Data.Service },
	"resource":        func(in *Input) any { return in.Event.Data.Resource },
	"watcher":         func(in *Input) any { return in.Event.Data.Watcher },
	"alert":           func(in *Input) any { return in.Event.Data.Alert },
	"cause":           func(in *Input) any { return in.Event.Data.Cause },
	"shortGap":        func(in *Input) any { return in.ShortGap.Seconds() },
	"ended":           func(in *Input) any { return hasEnded(&in.Event.Data) },
	"evidence":        func(in *Input) any { return evidence.OfFailure(in.Event.Data.Cause) },
	"labels":          func(in *Input) any { return Labels(&in.Event.Data) },
	"annotations":     func(in *Input) any { return Annotations(&in.Event.Data) },

	"interruption":        func(in *Input) any { return in.Event.Data.Interruption },
	"recentInterruptions": func(in *Input) any { return in.RecentInterruptions },
}

// activation is CEL's [interpreter.Activation] for an input: it supplies the values of
// the variables, converting each only when an expression asks for it.
type activation struct{ in *Input }

func (a activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	if value, cached := a.in.variableCache[name]; cached {
		return value, true
	}
	read, declared := variables[name]
	if !declared {
		return nil, false
	}

	value := celValue(reflect.ValueOf(read(a.in)))
	if a.in.variableCache != nil {
		a.in.variableCache[name] = value
	}
	return value, true
}

// hasEnded reports whether the event's pod has ended, or its task if it has no pod.
func hasEnded(data *events.Data) bool {
	if data.Pod != nil {
		return data.Pod.State.Ended()
	}
	return data.Task != nil && data.Task.State.Ended()
}

// Labels returns the labels of an event's pod and task together. Where both have a
// key, the task's value wins. The caller must not change the result.
func Labels(data *events.Data) map[string]string {
	return mergeMaps(orEmpty(data.Pod).Labels, orEmpty(data.Task).Labels)
}

// Annotations is [Labels] for annotations.
func Annotations(data *events.Data) map[string]string {
	return mergeMaps(orEmpty(data.Pod).Annotations, orEmpty(data.Task).Annotations)
}

// mergeMaps returns the entries of both maps, and changes neither. To save a copy, the
// result may be overrides itself.
func mergeMaps(base, overrides map[string]string) map[string]string {
	if len(base) == 0 {
		return overrides
	}
	merged := maps.Clone(base)
	maps.Copy(merged, overrides)
	return merged
}

// orEmpty lets a field be read through a pointer that may be nil. Unlike ptr.Deref, it
// does not copy the struct.
func orEmpty[T any](pointer *T) *T {
	if pointer == nil {
		return new(T)
	}
	return pointer
}
