package api

import "strings"

// Match holds every way to read the text by which a person names a task. "ml/train" could be the task train in the
// namespace ml, a task train of the kind ML, or an external id. Whoever searches tries all of them.
type Match struct {
	// Text is the text as given. It may be a task's id, external id or name, or the name of one of its pods.
	Text string

	// The other fields are set only if Text has a slash.

	// Name is the part after the slash.
	Name string
	// Namespace is the part before the slash, read as a namespace.
	Namespace string
	// Kinds is the part before the slash, read as a kind: in lower case, with and without a plural's "s".
	Kinds []string
	// Pod is true if that kind is Pod, so that Name may be the name of one of the task's pods.
	Pod bool
}

// ParseMatch reads NAME, KIND/NAME as kubectl takes and prints it (jobs/train, job.batch/train), and NAMESPACE/NAME
// as alerts print it.
func ParseMatch(text string) Match {
	prefix, name, hasSlash := strings.Cut(text, "/")
	if !hasSlash {
		return Match{Text: text}
	}

	kind, _, _ := strings.Cut(strings.ToLower(prefix), ".") // Drop the API group.
	singular := strings.TrimSuffix(kind, "s")
	return Match{
		Text:      text,
		Name:      name,
		Namespace: prefix,
		Kinds:     []string{kind, singular},
		Pod:       singular == "pod",
	}
}
