package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxSummary = 600

// Finding is what one rule makes of an event.
type Finding struct {
	Rule *Rule
	// Key tells the rule's alerts apart within a cluster.
	Key   string
	Cause *events.Cause
	Count int
}

// Match returns what the rules find in an event: that of the first rule to
// match, and of those before it that say continue.
func (s *Set) Match(in *Input) (found []Finding) {
	if OptedOut(&in.Event.Data) {
		return nil
	}
	kind, verb := string(in.Event.Type.Kind()), in.Event.Type.Verb()
	kindVerb := kind + "." + verb
	in.resolved = map[string]any{}
	defer func() { in.resolved = nil }()
	for _, r := range s.Rules {
		if !slices.Contains(r.on, kind) && !slices.Contains(r.on, kindVerb) || verb == "heartbeat" {
			continue
		}
		// What a first list finds may have happened last week, so it counts only if it goes on.
		if in.Event.Data.Initial && r.Until != Cleared || !r.match.Holds(r.Name, in) {
			continue
		}
		key := r.keyOf(in)
		if key == "" {
			continue
		}
		f := Finding{Rule: r, Key: key, Cause: r.causeOf(in)}
		if r.count != nil {
			count, _ := r.count.eval(r.Name, in).(int64)
			f.Count = int(count)
		}
		if found = append(found, f); !r.goesOn {
			break
		}
	}
	return found
}

// OptedOut reports whether the event's task has asked for no alerts.
func OptedOut(d *events.Data) bool {
	value := Annotations(d)[OptOutAnnotation]
	return value != "" && slices.Contains([]string{"off", "false", "no", "none", "disabled"}, strings.ToLower(strings.TrimSpace(value)))
}

// keyOf is empty if the event has nothing to be grouped by.
func (r *Rule) keyOf(in *Input) string {
	d := &in.Event.Data
	switch r.Group {
	case ByTask:
		return orEmpty(d.Task).ID
	case ByNode:
		return cmp.Or(orEmpty(d.Node).Name, orEmpty(d.Cause).Node, orEmpty(d.Pod).Node, orEmpty(d.Event).Node)
	case ByCluster:
		return d.Cluster
	}
	if r.key == nil {
		return in.Event.Subject
	}
	key, _ := r.key.eval(r.Name, in).(string)
	return text.Line(key, 300)
}

// causeOf is the event's own cause, with what the rule says in its place.
func (r *Rule) causeOf(in *Input) *events.Cause {
	e := in.Event
	cause := events.Cause{Code: events.CauseUnknown, Fault: events.FaultUnknown, Summary: "It failed.", At: e.Time}
	if own := e.Data.Cause; own != nil && (r.cause == "" || r.cause == own.Code) {
		cause = *own
	} else if e.Type.Verb() != "failed" {
		cause.Summary = text.Line("Rule "+r.Name+" matches "+string(e.Type.Kind())+" "+e.Name()+".", maxSummary)
	}
	cause.Code, cause.Fault, cause.Advice = cmp.Or(r.cause, cause.Code), cmp.Or(r.fault, cause.Fault), cmp.Or(r.advice, cause.Advice)
	if r.summary != nil {
		summary, _ := r.summary.eval(r.Name, in).(string)
		cause.Summary = cmp.Or(text.Line(summary, maxSummary), cause.Summary)
	}
	return &cause
}
