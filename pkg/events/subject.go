package events

import (
	"cmp"
	"strings"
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

// Subject is the filter as a NATS subject. No value can act as a wildcard or
// add a token.
func (f Filter) Subject() string {
	return "taskwire." + token(f.Cluster) + "." + token(f.Namespace) + "." + token(string(f.Kind)) + "." + token(f.Verb)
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
