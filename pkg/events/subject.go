package events

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events/internal/wildcard"
)

const (
	// Stream is the name of the JetStream stream that holds every event.
	Stream = "TASKWIRE"
	// AllSubjects is the NATS subject that matches every event.
	AllSubjects = "taskwire.>"
	// ClusterWide takes the place of the namespace in the NATS subject of an object
	// that has none, such as a node.
	ClusterWide = "_"
)

// NATSSubject returns the subject on which the event is published:
// taskwire.<cluster>.<namespace>.<kind>.<verb>.
func (e *Event) NATSSubject() string {
	return Filter{
		Cluster:   e.Data.Cluster,
		Namespace: cmp.Or(e.Data.Namespace, ClusterWide),
		Kind:      e.Type.Kind(),
		Verb:      e.Type.Verb(),
	}.Subject()
}

// Filter selects events by the parts of their NATS subject. An event must match
// every field, and an empty field matches everything.
type Filter struct {
	Cluster string
	// Namespace is [ClusterWide] for nodes and for the watcher's own events.
	Namespace string
	Kind      Kind
	Verb      string
}

// Of returns the filter for one type of event, in every cluster and namespace.
func Of(t Type) Filter {
	return Filter{Kind: t.Kind(), Verb: t.Verb()}
}

// In returns a copy of the filter that matches only the given namespace.
func (f Filter) In(namespace string) Filter {
	f.Namespace = namespace
	return f
}

// Subject returns the filter as a NATS subject, with "*" for each empty field.
// Characters that are special in a subject become "_", so no value can act as a
// wildcard or add a token.
func (f Filter) Subject() string {
	return "taskwire." + subjectToken(f.Cluster) +
		"." + subjectToken(f.Namespace) +
		"." + subjectToken(string(f.Kind)) +
		"." + subjectToken(f.Verb)
}

// subjectToken turns one field of a filter into exactly one token of a subject.
func subjectToken(value string) string {
	if value == "" {
		return "*"
	}
	return strings.Map(func(r rune) rune {
		isVisibleASCII := r > ' ' && r <= '~'
		isSubjectSyntax := r == '.' || r == '*' || r == '>'
		if !isVisibleASCII || isSubjectSyntax {
			return '_'
		}
		return r
	}, value)
}

// filterSubjects returns the filter subjects for a consumer. The server refuses a
// consumer if one of its filters covers another, so only the wider one is kept.
func filterSubjects(filters []Filter) []string {
	if len(filters) == 0 {
		return []string{AllSubjects}
	}

	var subjects []string
	for _, filter := range filters {
		subject := filter.Subject()
		isWider := func(other string) bool { return wildcard.Covers(other, subject) }
		isNarrower := func(other string) bool { return wildcard.Covers(subject, other) }
		if slices.ContainsFunc(subjects, isWider) {
			continue
		}
		subjects = slices.DeleteFunc(subjects, isNarrower)
		subjects = append(subjects, subject)
	}
	return subjects
}
