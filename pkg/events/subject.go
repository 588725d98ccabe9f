package events

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events/internal/wildcard"
)

const (
	// Stream is the JetStream stream that holds every event.
	Stream = "TASKWIRE"
	// AllSubjects matches every event.
	AllSubjects = "taskwire.>"
	// ClusterWide stands in a subject for the namespace of things that have none.
	ClusterWide = "_"
)

// NATSSubject is where the event is published:
// taskwire.<cluster>.<namespace>.<kind>.<verb>.
func (e *Event) NATSSubject() string {
	return Filter{
		Cluster:   e.Data.Cluster,
		Namespace: cmp.Or(e.Data.Namespace, ClusterWide),
		Kind:      e.Type.Kind(),
		Verb:      e.Type.Verb(),
	}.Subject()
}

// Filter chooses events by subject. An empty field matches everything.
type Filter struct {
	Cluster string
	// Namespace is [ClusterWide] for nodes and the watcher's own events.
	Namespace string
	Kind      Kind
	Verb      string
}

// Of is the filter for one type of event, in every cluster and namespace.
func Of(t Type) Filter {
	return Filter{Kind: t.Kind(), Verb: t.Verb()}
}

// In is the filter narrowed to one namespace.
func (f Filter) In(namespace string) Filter {
	f.Namespace = namespace
	return f
}

// Subject is the filter as a NATS subject. No value can act as a wildcard or
// add a token.
func (f Filter) Subject() string {
	return "taskwire." + token(f.Cluster) + "." + token(f.Namespace) + "." + token(string(f.Kind)) + "." + token(f.Verb)
}

// subjects leaves out a filter that another covers, which the server would refuse.
func subjects(filters []Filter) []string {
	if len(filters) == 0 {
		return []string{AllSubjects}
	}
	var kept []string
	for _, f := range filters {
		subject := f.Subject()
		if !slices.ContainsFunc(kept, func(k string) bool { return wildcard.Covers(k, subject) }) {
			kept = append(slices.DeleteFunc(kept, func(k string) bool { return wildcard.Covers(subject, k) }), subject)
		}
	}
	return kept
}

func token(value string) string {
	if value == "" {
		return "*"
	}
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || r == '.' || r == '*' || r == '>' {
			return '_'
		}
		return r
	}, value)
}
