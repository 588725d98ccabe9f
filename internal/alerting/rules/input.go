package rules

import (
	"maps"
	"reflect"
	"time"

	"github.com/google/cel-go/interpreter"

	"github.com/taskwire/taskwire/pkg/events"
)

// Input is an event to judge.
type Input struct {
	Event *events.Event
	// ShortGap is the --short-gap setting.
	ShortGap time.Duration
	// Failed, if set, is told of each expression that could not be evaluated.
	// Such an expression counts as false.
	Failed func(name string, err error)

	// resolved holds the variables that have been read, while many rules are tried.
	resolved map[string]any
}

// variables are what an expression may name.
var variables = map[string]func(*Input) any{
	"kind":        func(in *Input) any { return in.Event.Type.Kind() },
	"verb":        func(in *Input) any { return in.Event.Type.Verb() },
	"time":        func(in *Input) any { return in.Event.Time },
	"cluster":     func(in *Input) any { return in.Event.Data.Cluster },
	namespaceName: func(in *Input) any { return in.Event.Data.Namespace },
	"initial":     func(in *Input) any { return in.Event.Data.Initial },
	"task":        func(in *Input) any { return in.Event.Data.Task },
	"pod":         func(in *Input) any { return in.Event.Data.Pod },
	"node":        func(in *Input) any { return in.Event.Data.Node },
	"event":       func(in *Input) any { return in.Event.Data.Event },
	"service":     func(in *Input) any { return in.Event.Data.Service },
	"resource":    func(in *Input) any { return in.Event.Data.Resource },
	"watcher":     func(in *Input) any { return in.Event.Data.Watcher },
	"alert":       func(in *Input) any { return in.Event.Data.Alert },
	"cause":       func(in *Input) any { return in.Event.Data.Cause },
	"shortGap":    func(in *Input) any { return in.ShortGap.Seconds() },
	"ended":       func(in *Input) any { return ended(&in.Event.Data) },
	"labels":      func(in *Input) any { return Labels(&in.Event.Data) },
	"annotations": func(in *Input) any { return Annotations(&in.Event.Data) },
}

// activation hands an input's variables to CEL.
type activation struct{ in *Input }

func (a activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	if value, ok := a.in.resolved[name]; ok {
		return value, true
	}
	read, ok := variables[name]
	if !ok {
		return nil, false
	}
	value := valueOf(reflect.ValueOf(read(a.in)))
	if a.in.resolved != nil {
		a.in.resolved[name] = value
	}
	return value, true
}

func ended(d *events.Data) bool {
	if d.Pod != nil {
		return d.Pod.State.Ended()
	}
	return d.Task != nil && d.Task.State.Ended()
}

// Labels are the pod's and the task's together. The task's win.
func Labels(d *events.Data) map[string]string {
	return overlay(orEmpty(d.Pod).Labels, orEmpty(d.Task).Labels)
}

// Annotations are the pod's and the task's together. The task's win.
func Annotations(d *events.Data) map[string]string {
	return overlay(orEmpty(d.Pod).Annotations, orEmpty(d.Task).Annotations)
}

func overlay(under, over map[string]string) map[string]string {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

func orEmpty[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
