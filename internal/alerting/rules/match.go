package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// Limits on the length of the text that a rule's expressions produce.
const (
	maxSummaryLength  = 600
	maxGroupKeyLength = 300
)

// Finding is one rule's match on one event.
type Finding struct {
	Rule *Rule
	// Key tells the rule's alerts apart within a cluster. It is a task's ID for a rule
	// that groups by task, a node's name for one that groups by node, and so on.
	Key string
	// Cause is the event's cause, with the rule's replacements.
	Cause *events.Cause
	// Count is the value of the rule's "count" expression, or 0 if it has none.
	Count int
}

// Match tries the rules on an event, in order. It stops after the first rule that
// matches and does not say "continue".
func (s *Set) Match(in *Input) []Finding {
	kind, verb := string(in.Event.Type.Kind()), in.Event.Type.Verb()
	if verb == heartbeatVerb || OptedOut(&in.Event.Data) {
		return nil
	}
	kindAndVerb := kind + "." + verb

	in.variableCache = map[string]any{}
	defer func() { in.variableCache = nil }()

	var findings []Finding
	for _, rule := range s.Rules {
		applies := slices.Contains(rule.on, kind) || slices.Contains(rule.on, kindAndVerb)
		if !applies {
			continue
		}
		finding, matched := rule.try(in)
		if !matched {
			continue
		}
		findings = append(findings, finding)
		if !rule.continues {
			break
		}
	}
	return findings
}

// optOutValues are the values of OptOutAnnotation that turn alerts off.
var optOutValues = []string{"off", "false", "no", "none", "disabled"}

// OptedOut reports whether the event's task has asked for no alerts.
func OptedOut(data *events.Data) bool {
	value := Annotations(data)[OptOutAnnotation]
	if value == "" {
		return false
	}
	return slices.Contains(optOutValues, strings.ToLower(strings.TrimSpace(value)))
}

// try evaluates the rule on an event of a type that it is on.
func (r *Rule) try(in *Input) (finding Finding, matched bool) {
	// An initial event comes from the watcher's first list of the cluster, and may
	// tell of something that happened last week. It counts only for a rule about a
	// state that still holds.
	if in.Event.Data.Initial && r.Until != Cleared {
		return Finding{}, false
	}
	if !r.match.Holds(r.Name, in) {
		return Finding{}, false
	}
	key := r.keyOf(in)
	if key == "" {
		return Finding{}, false
	}

	finding = Finding{Rule: r, Key: key, Cause: r.causeOf(in)}
	if r.count != nil {
		count, _ := r.count.eval(r.Name, in).(int64)
		finding.Count = int(count)
	}
	return finding, true
}

// keyOf returns the [Finding.Key] for an event. It is empty if the event lacks what
// the rule groups by, as a pod that was never scheduled lacks a node.
func (r *Rule) keyOf(in *Input) string {
	data := &in.Event.Data
	switch {
	case r.Group == ByTask:
		return orEmpty(data.Task).ID
	case r.Group == ByNode:
		return nodeOf(data, r.OwnCause(in.Event))
	case r.Group == ByCluster:
		return data.Cluster
	case r.groupKey != nil:
		key, _ := r.groupKey.eval(r.Name, in).(string)
		return text.Line(key, maxGroupKeyLength)
	default:
		return in.Event.Subject
	}
}

// nodeOf returns the name of the node that an event concerns, if there is one.
func nodeOf(data *events.Data, cause *events.Cause) string {
	return cmp.Or(
		orEmpty(data.Node).Name,
		orEmpty(cause).Node,
		orEmpty(data.Pod).Node,
		orEmpty(data.Event).Node,
	)
}

// causeOf returns the [Finding.Cause] for an event.
func (r *Rule) causeOf(in *Input) *events.Cause {
	cause := r.baseCause(in.Event)
	cause.Code = cmp.Or(r.cause, cause.Code)
	cause.Fault = cmp.Or(r.fault, cause.Fault)
	cause.Advice = cmp.Or(r.advice, cause.Advice)
	if r.summary != nil {
		summary, _ := r.summary.eval(r.Name, in).(string)
		cause.Summary = cmp.Or(text.Line(summary, maxSummaryLength), cause.Summary)
	}
	return &cause
}

// FindsInterruption reports whether the event announces an interruption, and the rule asks for
// just that. A rule that is on every event of a task is about the task's state instead.
func (r *Rule) FindsInterruption(event *events.Event) bool {
	return event.Type == events.TaskInterrupted && slices.Contains(r.on, interruptedEvent)
}

// OwnCause returns the cause in an event that the rule is about, or nil if there is none. By
// the time that an interruption is announced, the task may have another cause or none at all.
func (r *Rule) OwnCause(event *events.Event) *events.Cause {
	if r.FindsInterruption(event) {
		return orEmpty(event.Data.Interruption).Cause
	}
	return event.Data.Cause
}

// baseCause returns a copy of the event's own cause. If the event has none, or the
// rule names a different cause, it returns a placeholder.
func (r *Rule) baseCause(event *events.Event) events.Cause {
	if own := r.OwnCause(event); own != nil {
		if r.cause == "" || r.cause == own.Code {
			return *own
		}
	}

	summary := "It failed."
	if event.Type.Verb() != failedVerb {
		summary = "Rule " + r.Name + " matches " + string(event.Type.Kind()) + " " + event.Name() + "."
		summary = text.Line(summary, maxSummaryLength)
	}
	return events.Cause{Code: events.CauseUnknown, Fault: events.FaultUnknown, Summary: summary, At: event.Time}
}
